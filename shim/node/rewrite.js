// Turns a cell into scripts whose top-level names are global properties (see bindings.js).
// Every line keeps its number, and no function's text changes but for `import.meta`.
//
//     const a = 1, { b } = f();      0,    a = 1, { b } = f();    between open(n) and seal(n)
//     class C {}                     C=class C {}                 likewise
//     import x from "y"              blanked; the shim imports it first
//     await p                        await $cell$.hold($cell$.mark(), p), inside an async function
"use strict";

const { RUNTIME } = require("./bindings.js");
const { parseOrExplain } = require("./parse.js");

/** @typedef {import("./parse.js").Node} Node */
/** @typedef {{ line: number, column: number, by: number }} Shift `by` characters were inserted at this place in the source. */
/**
 * @typedef {object} Import
 * @property {string} specifier
 * @property {Record<string, string>} attributes
 * @property {{ local: string, exported?: string }[]} names without `exported` for the namespace
 * @property {number} line
 * @property {number} column
 */
/**
 * @typedef {object} Plan Both scripts start with one extra line.
 * @property {string} body if `isAsync`, a function from the guard to a promise of `{ value }`
 * @property {string} hoisted an async cell's function declarations, or ""
 * @property {boolean} isAsync
 * @property {boolean} hasValue whether the cell ends in an expression
 * @property {Import[]} imports
 * @property {import("./bindings.js").Declaration[]} declarations by `let`, `const` and `class`
 * @property {string[]} variables declared by `var` and `function`
 * @property {string[]} assigned
 * @property {Shift[]} shifts
 * @property {string} [hint] see Parsed
 */

const GUARD = "$cell$";
const OWN_SCOPE = new Set([
  "FunctionDeclaration",
  "FunctionExpression",
  "ArrowFunctionExpression",
  "StaticBlock",
]);
const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/g;

/** @param {string} text */
const blank = (text) => text.replace(/[^\n\r\u2028\u2029]/g, " ");

/**
 * @param {Node | null} pattern
 * @returns {string[]} the names that it binds or assigns to
 */
function namesIn(pattern) {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap((/** @type {Node} */ property) =>
        namesIn(property.value ?? property),
      );
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn);
    case "VariableDeclaration":
      return pattern.declarations.flatMap((/** @type {Node} */ declarator) => namesIn(declarator.id));
    case "AssignmentPattern":
    case "RestElement":
    case "ParenthesizedExpression":
      return namesIn(pattern.left ?? pattern.argument ?? pattern.expression);
    default:
      return [];
  }
}

/** Changes to a text, given in any order. Insertions at one place keep the order in which they were made. */
class Edits {
  /** @type {{ start: number, end: number, text: string }[]} */
  #list = [];
  /** @type {number[] | undefined} */
  #lineStarts;

  /** @param {string} code */
  constructor(code) {
    this.code = code;
  }

  /**
   * @param {number} at
   * @param {string} text
   */
  insert(at, text) {
    this.#list.push({ start: at, end: at, text });
  }

  /**
   * Replaces a range with `text` and as much white space as keeps all else in place.
   * @param {number} start
   * @param {number} end
   */
  overwrite(start, end, text = "") {
    this.#list.push({ start, end, text: text + blank(this.code.slice(start + text.length, end)) });
  }

  /** @param {number} offset */
  position(offset) {
    const starts = (this.#lineStarts ??= [
      0,
      ...Array.from(this.code.matchAll(LINE_BREAK), (m) => m.index + m[0].length),
    ]);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (starts[middle] <= offset) low = middle;
      else high = middle;
    }
    return { line: low + 1, column: offset - starts[low] + 1 };
  }

  apply() {
    /** @type {Shift[]} */
    const shifts = [];
    let text = "";
    let at = 0;
    for (const edit of this.#list.sort((a, b) => a.start - b.start || a.end - b.end)) {
      if (edit.start < at) continue;
      text += this.code.slice(at, edit.start) + edit.text;
      at = edit.end;
      if (edit.start === at && (this.code[at] ?? "\n") !== "\n")
        shifts.push({ ...this.position(at), by: edit.text.length });
    }
    return { text: text + this.code.slice(at), shifts };
  }
}

class Rewriter {
  /** @type {Plan} */
  #plan = {
    body: "",
    hoisted: "",
    isAsync: false,
    hasValue: false,
    imports: [],
    declarations: [],
    variables: [],
    assigned: [],
    shifts: [],
  };
  #edits;
  /** What goes on the extra first line. */
  #prefix = "";
  /** @type {number | undefined} where the previous top-level statement ends */
  #previousEnd;
  /** @type {{ node: Node, parent: Node }[]} `var` declarations outside functions */
  #vars = [];
  /** @type {Node[]} */
  #functions = [];
  /** @type {Node[]} */
  #metas = [];

  /** @param {string} code */
  constructor(code) {
    this.#edits = new Edits(code);
  }

  /** @param {Node} program */
  plan(program) {
    const plan = this.#plan;
    const edits = this.#edits;
    /** @type {Node[]} */
    const statements = program.body.filter((/** @type {Node} */ node) => node.type !== "EmptyStatement");
    if (edits.code.startsWith("#!")) edits.overwrite(0, 2, "//");
    this.#visit(program, program, true);
    if (plan.isAsync) for (const { node, parent } of this.#vars) this.#hoistVar(node, parent);
    for (const statement of statements) {
      this.#rewrite(statement, statement === statements.at(-1));
      this.#previousEnd = statement.end;
    }
    const strict = statements.some((node) => node.directive === "use strict") ? '"use strict";' : "";
    if (plan.isAsync && this.#functions.length) plan.hoisted = `${strict}\n${this.#extractFunctions()}`;
    const { text, shifts } = edits.apply();
    const body = `${strict}${this.#prefix}\n${text}`;
    plan.body = plan.isAsync ? `(async (${GUARD}) => {${body}\n})` : body;
    plan.shifts = shifts;
    return plan;
  }

  /**
   * Notes assignments and `var`, and guards each top-level `await`.
   * @param {Node} node
   * @param {Node} parent
   * @param {boolean} top whether the node is outside every function
   */
  #visit(node, parent, top) {
    const { type } = node;
    const isLoop = type === "ForOfStatement" || type === "ForInStatement";
    if (type === "AssignmentExpression" || type === "UpdateExpression" || (isLoop && !node.left.kind)) {
      this.#plan.assigned.push(...namesIn(node.left ?? node.argument));
    } else if (type === "MetaProperty" && node.meta.name === "import") {
      this.#metas.push(node.meta);
      this.#edits.overwrite(node.meta.start, node.meta.end, RUNTIME);
    } else if (top && type === "VariableDeclaration") {
      if (node.kind === "await using") this.#plan.isAsync = true;
      if (node.kind === "var") {
        this.#vars.push({ node, parent });
        this.#plan.variables.push(...namesIn(node));
      }
    }
    const awaited = top && (type === "AwaitExpression" ? node.argument : isLoop && node.await && node.right);
    if (awaited) {
      this.#plan.isAsync = true;
      this.#edits.insert(awaited.start, ` ${GUARD}.${isLoop ? "each" : "hold"}(${GUARD}.mark(),`);
    }
    const inner = top && !OWN_SCOPE.has(type);
    for (const key in node) {
      const child = node[key];
      if (typeof child !== "object" || !child) continue;
      if (child.type) this.#visit(child, node, inner);
      else if (Array.isArray(child)) for (const item of child) if (item) this.#visit(item, node, inner);
    }
    if (awaited) this.#edits.insert(awaited.end, ")");
  }

  /**
   * @param {Node} node a top-level statement
   * @param {boolean} isLast
   */
  #rewrite(node, isLast) {
    const edits = this.#edits;
    switch (node.type) {
      case "ImportDeclaration":
        this.#plan.imports.push(this.#describeImport(node));
        return edits.overwrite(node.start, node.end, ";");
      case "ExportNamedDeclaration":
      case "ExportAllDeclaration":
      case "ExportDefaultDeclaration":
        return this.#unexport(node);
      case "FunctionDeclaration":
        this.#plan.variables.push(node.id.name);
        return void this.#functions.push(node);
      case "ClassDeclaration":
        this.#declare(node, [node.id.name]);
        return edits.insert(node.start, `${node.id.name}=`);
      case "VariableDeclaration":
        if (node.kind !== "let" && node.kind !== "const") return;
        edits.overwrite(node.start, node.start + node.kind.length, "0,");
        for (const { init, end } of node.declarations) if (!init) edits.insert(end, "=void 0");
        return this.#declare(node, namesIn(node));
      case "ExpressionStatement":
        if (!isLast) return;
        this.#plan.hasValue = true;
        if (!this.#plan.isAsync) return;
        // Boxed, so that a thenable is shown as in any other cell.
        this.#before(";return{__proto__:null,value:(");
        edits.overwrite(this.#previousEnd ?? 0, node.start);
        edits.insert(node.expression.end, ")}");
    }
  }

  /**
   * Puts code before the current statement, but where it moves none of its columns.
   * @param {string} text
   */
  #before(text) {
    if (this.#previousEnd === undefined) this.#prefix += text;
    else this.#edits.insert(this.#previousEnd, text);
  }

  /**
   * @param {Node} node
   * @param {string[]} names
   */
  #declare(node, names) {
    const index = this.#plan.declarations.push({ names, constant: node.kind === "const" }) - 1;
    this.#before(`;${RUNTIME}.open(${index});`);
    this.#edits.insert(node.end, `;${RUNTIME}.seal(${index});`);
  }

  /**
   * Nothing imports a cell, so `export` is dropped, and code pasted from a module runs.
   * @param {Node} node
   */
  #unexport(node) {
    const { declaration } = node;
    if (!declaration) return this.#edits.overwrite(node.start, node.end, ";");
    const declares =
      declaration.type === "VariableDeclaration" ||
      (declaration.id && declaration.type.endsWith("Declaration"));
    this.#edits.overwrite(node.start, declaration.start, declares ? ";" : ";0,");
    if (declares) this.#rewrite(declaration, false);
    else this.#edits.insert(node.end, ";");
  }

  /**
   * Turns `var` into assignments, since it would be local to the async function.
   * @param {Node} node
   * @param {Node} parent
   */
  #hoistVar(node, parent) {
    this.#edits.overwrite(node.start, node.start + "var".length, parent.left === node ? "" : "0,");
    if (parent.left !== node && parent.init !== node && this.#edits.code[node.end - 1] !== ";")
      this.#edits.insert(node.end, ";");
  }

  /** Moves the function declarations to a script of their own, where they are global, and keeps their places. */
  #extractFunctions() {
    const { code } = this.#edits;
    const hoisted = new Edits(code);
    let at = 0;
    for (const { start, end } of this.#functions) {
      hoisted.overwrite(at, start);
      this.#edits.overwrite(start, end, ";");
      at = end;
    }
    hoisted.overwrite(at, code.length);
    for (const { start, end } of this.#metas) hoisted.overwrite(start, end, RUNTIME);
    return hoisted.apply().text;
  }

  /**
   * @param {Node} node
   * @returns {Import}
   */
  #describeImport(node) {
    const text = (/** @type {Node} */ name) => name.name ?? name.value;
    return {
      specifier: node.source.value,
      attributes: Object.fromEntries(
        (node.attributes ?? []).map((/** @type {Node} */ a) => [text(a.key), a.value.value]),
      ),
      names: node.specifiers.map((/** @type {Node} */ { type, local, imported }) => ({
        local: local.name,
        exported: type === "ImportDefaultSpecifier" ? "default" : imported && text(imported),
      })),
      ...this.#edits.position(node.start),
    };
  }
}

/**
 * @param {string} source a cell, in JavaScript or TypeScript
 * @param {string} name the cell's, for a syntax error
 * @returns {Plan}
 */
function planCell(source, name) {
  const { code, program, hint } = parseOrExplain(source, name);
  const plan = new Rewriter(code).plan(program);
  plan.hint = hint;
  return plan;
}

module.exports = { planCell };
