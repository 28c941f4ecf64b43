// Reads a cell as JavaScript or, failing that, as TypeScript, with our copy of acorn.
"use strict";

const Module = require("node:module");
const acorn = require("./acorn/acorn.js");
const world = require("./world.js");

/** @typedef {{ type: string, start: number, end: number, [key: string]: any }} Node an ESTree node */
/**
 * @typedef {object} Parsed
 * @property {string} code the JavaScript that `program` describes
 * @property {Node} program
 * @property {string} [hint] to add to a ReferenceError, if the cell may have been misread
 */

const OPTIONS = {
  ecmaVersion: "latest",
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
  allowHashBang: true,
  preserveParens: true,
};
const NO_TYPESCRIPT =
  `If this is TypeScript: Node ${process.versions.node} cannot strip types. ` +
  "Use Node 22.13 or newer (--node PATH), or remove the types.";
const LOOKS_TYPED =
  /\b(?:interface|enum|namespace)\s+\w+[^\n]*\{|\btype\s+\w+[^\n]*=|\b(?:import|export)\s+type\b|[\w)?]\s*:\s*(?:string|number|boolean|any|unknown|void|[A-Z]\w*)\b|\b(?:as|satisfies|implements)\s+(?:const|string|number|any|[A-Z]\w*)\b|\w<[\w, [\]]+>\(/;

const DECLARES_OR_TESTS = /^(?:as|const|function|import|let|typeof|var)$/;

class CellParser extends acorn.Parser {
  /** Whether the text holds `f<T>(x)`, which JavaScript reads as two comparisons. */
  sawTypeArguments = false;

  /** @param {string} code */
  constructor(code) {
    super(OPTIONS, code);
  }

  /**
   * Top-level names may be declared again.
   * @param {unknown[]} args
   */
  declareName(...args) {
    if (/** @type {any} */ (this).scopeStack.length > 1) super.declareName(...args);
  }

  /** @param {unknown[]} args */
  buildBinary(...args) {
    const node = super.buildBinary(...args);
    if (
      node.operator === ">" &&
      node.left.operator === "<" &&
      /** @type {any} */ (this).input[node.right.start] === "("
    ) {
      this.sawTypeArguments = true;
    }
    return node;
  }

  /** @returns {Node} */
  read() {
    return super.parse();
  }
}

/**
 * @param {string} code
 * @returns {string | Error | undefined} undefined where Node cannot strip types
 */
function stripTypes(code) {
  const strip = /** @type {any} */ (Module).stripTypeScriptTypes;
  if (!strip) return undefined;
  // Node warns that the function is experimental, which is not the user's doing.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return strip(code);
  } catch (error) {
    try {
      // Enums and the like need more than stripping, and lose their line numbers to it.
      return strip(code, { mode: "transform" });
    } catch {
      return /** @type {Error} */ (error);
    }
  } finally {
    process.emitWarning = emitWarning;
  }
}

/**
 * Reads `{ a: 1 }` as an object, as every JavaScript console does.
 * @param {string} code
 * @returns {Parsed | undefined}
 */
function parseObject(code) {
  if (!/^\s*\{/.test(code) || !code.trimEnd().endsWith("}")) return undefined;
  try {
    const wrapped = `(${code})`;
    return { code: wrapped, program: new CellParser(wrapped).read() };
  } catch {
    return undefined;
  }
}

/**
 * @param {string} code
 * @returns {Parsed}
 * @throws {SyntaxError & { pos: number, raisedAt: number, loc: { line: number, column: number } }}
 */
function parseCell(code) {
  const object = parseObject(code);
  if (object) return object;
  const parser = new CellParser(code);
  /** @type {Parsed | undefined} */
  let parsed;
  /** @type {any} */
  let failure;
  try {
    parsed = { code, program: parser.read() };
    if (!parser.sawTypeArguments) return parsed;
  } catch (error) {
    failure = error;
  }
  // Loading the type stripper costs much time and memory, and no type can be written without one of these.
  const mayBeTyped =
    /[:<!?]|\b(?:abstract|as|declare|enum|implements|interface|namespace|private|protected|public|readonly|satisfies|type)\b/;
  const stripped = mayBeTyped.test(code) ? stripTypes(code) : code;
  if (typeof stripped === "string" && stripped !== code)
    return { code: stripped, program: new CellParser(stripped).read() };
  if (parsed) return stripped === undefined ? { ...parsed, hint: NO_TYPESCRIPT } : parsed;
  if (stripped === undefined && LOOKS_TYPED.test(code)) {
    failure.hint = NO_TYPESCRIPT;
  } else if (typeof stripped === "object" && LOOKS_TYPED.test(code)) {
    // The JavaScript parser stopped at the first type, which may be far from the mistake.
    const line = /^[^\n]*:(\d+)\n/.exec(stripped.stack ?? "")?.[1];
    if (line && Number(line) !== failure.loc?.line) failure.loc = { line: Number(line), column: 0 };
    failure.message = stripped.message;
  }
  throw failure;
}

/**
 * Like parseCell, but throws an error fit for the user.
 * @param {string} code
 * @param {string} name the cell's, as stack traces give it
 */
function parseOrExplain(code, name) {
  try {
    return parseCell(code);
  } catch (/** @type {any} */ failure) {
    if (!failure.loc) throw failure;
    const message = failure.message.replace(/ \(\d+:\d+\)$/, "");
    const error = new world.SyntaxError(failure.hint ? `${message}. ${failure.hint}` : message);
    throw require("./traceback.js").locate(error, name, failure.loc.line, failure.loc.column + 1);
  }
}

/**
 * Answers `is_complete`.
 * @param {string} code
 * @returns {{ status: "complete" | "incomplete" | "invalid", indent?: string }}
 */
function completeness(code) {
  try {
    parseCell(code);
    return { status: "complete" };
  } catch (/** @type {any} */ failure) {
    const open =
      failure.pos >= code.trimEnd().length || /^Unterminated (?:template|comment)/.test(failure.message);
    const { depth, unterminated } = scan(code);
    const typedAndOpen =
      (depth > 0 || unterminated) && LOOKS_TYPED.test(code) && "stripTypeScriptTypes" in Module;
    if (!open && !typedAndOpen && !(unterminated && code.endsWith("\\"))) return { status: "invalid" };
    return { status: "incomplete", indent: unterminated ? "" : "  ".repeat(Math.max(depth, 0)) };
  }
}

/**
 * Counts the brackets left open, and says whether the text ends inside a token.
 * @param {string} code
 */
function scan(code) {
  let depth = 0;
  try {
    for (const { type } of acorn.tokenizer(code, OPTIONS)) {
      if (["(", "[", "{", "${"].includes(type.label)) depth++;
      else if ([")", "]", "}"].includes(type.label)) depth--;
    }
    return { depth, unterminated: false };
  } catch (/** @type {any} */ failure) {
    return { depth, unterminated: /^Unterminated/.test(failure.message) };
  }
}

/**
 * @param {string} code
 * @param {string[]} names
 * @returns {string[] | undefined} those that it uses and neither declares nor tests for, or undefined if it is no ES module
 */
function freeNamesOfModule(code, names) {
  const [used, known] = [new Set(), new Set()];
  /** @type {{ value: unknown, type: { label: string } }[]} */
  const tokens = [];
  try {
    new acorn.Parser({ ecmaVersion: "latest", sourceType: "module", onToken: tokens }, code).parse();
  } catch {
    return undefined;
  }
  for (const [index, { type, value }] of tokens.entries()) {
    if (type.label !== "name" || !names.includes(String(value))) continue;
    const [before, after] = [tokens[index - 1], tokens[index + 1].type.label];
    if (before?.type.label === "." || before?.type.label === "?.") continue;
    if (DECLARES_OR_TESTS.test(String(before?.value)) || ["=", "=>"].includes(after)) known.add(value);
    else if (String(value).startsWith("__") ? after !== ":" : after === (value === "require" ? "(" : ".")) used.add(value);
  }
  return names.filter((name) => used.has(name) && !known.has(name));
}

/**
 * Passes the value of a file's final expression to a function. No line moves, and columns rarely do.
 * @param {string} code
 * @param {string} callee
 */
function passLastValue(code, callee) {
  /** @type {Node[]} */
  let body;
  try {
    body = new acorn.Parser({ ...OPTIONS, allowReturnOutsideFunction: true }, code).parse().body;
  } catch {
    return code;
  }
  const last = body.at(-1);
  if (last?.type !== "ExpressionStatement") return code;
  const [from, to] = [body.at(-2)?.end ?? last.start, last.expression.end];
  return `${code.slice(0, from)};${callee}((${code.slice(from, to)}))${code.slice(to)}`;
}

module.exports = { completeness, freeNamesOfModule, passLastValue, parseOrExplain, stripTypes };
