// Finds the value of the expression before the cursor, and runs none of a cell's side effects to do so.
"use strict";

const fs = require("node:fs");
const { isProxy } = require("node:util").types;
const { watchProbes } = require("./interrupt.js");
const { builtinNames, global } = require("./world.js");

/** @typedef {InstanceType<typeof import("./bindings.js").Bindings>} Bindings */
/** @typedef {{ value: any } | undefined} Found */

const NAME_PART = /[\p{ID_Continue}$\u200c\u200d]/u;
const IDENTIFIER = /^[\p{ID_Start}$_][\p{ID_Continue}$\u200c\u200d]*$/u;
const STEP = /\s*\??\.\s*([\p{ID_Continue}$]+)|(?:\?\.)?\[(?:(\d+)|"([^"\\]*)"|'([^'\\]*)')\]/uy;
const OPENERS = /** @type {Record<string, string>} */ ({ ")": "(", "]": "[", "}": "{" });
const MAX_EXPRESSION = 2000;
// V8 gives up by the clock. On a busy machine it is asked again, until it has had half as much CPU time.
const EVALUATION_MS = 1000;
const HANDOVER = "kern-kernel:found";

/**
 * @param {string} code
 * @param {number} points a position in code points, as Jupyter counts
 * @returns {number} the same in UTF-16 units
 */
function toOffset(code, points) {
  let offset = 0;
  for (; points > 0 && offset < code.length; points--)
    offset += Number(code.codePointAt(offset)) > 0xffff ? 2 : 1;
  return offset;
}

/**
 * @param {string} text
 * @param {number} end
 * @returns {number} where the name that ends at `end` starts
 */
function nameStart(text, end) {
  for (;;) {
    const width = Number(text.codePointAt(end - 2)) > 0xffff ? 2 : 1;
    if (!end || !NAME_PART.test(text.slice(end - width, end))) return end;
    end -= width;
  }
}

/**
 * @param {string} text
 * @param {number} end just after a closing bracket or quote
 * @returns {number} where its partner is, or -1
 */
function groupStart(text, end) {
  /** @type {string[]} */
  const expected = [];
  for (let at = end - 1; at >= 0; at--) {
    const character = text[at];
    if ("\"'`".includes(character)) {
      do at = at > 0 ? text.lastIndexOf(character, at - 1) : -1;
      while (at > 0 && text[at - 1] === "\\");
    } else if (character in OPENERS) expected.push(OPENERS[character]);
    else if (character === expected.at(-1)) expected.pop();
    if (!expected.length) return at;
  }
  return -1;
}

/**
 * @param {string} code
 * @returns {string} the chain of names, calls and subscripts that `code` ends with, or ""
 */
function trailingExpression(code) {
  const text = code.slice(-MAX_EXPRESSION).trimEnd();
  let start = text.length;
  while (start > 0) {
    const last = text[start - 1];
    if (")]\"'`".includes(last)) {
      start = groupStart(text, start);
      if (start < 0) return "";
      if (last !== ")" && last !== "]") break;
      if (text.endsWith("?.", start)) start -= 2;
      continue;
    }
    start = nameStart(text, start);
    const before = text.slice(0, start).trimEnd();
    if (!before.endsWith(".") || before.endsWith("...")) {
      if (/\bnew$/.test(before) && text.includes("(", start)) start = before.length - "new".length;
      break;
    }
    start = before.slice(0, before.endsWith("?.") ? -2 : -1).trimEnd().length;
  }
  return text.slice(start);
}

/**
 * Reads a property unless that would run a cell's getter or proxy trap.
 * @param {Bindings} bindings
 * @param {unknown} holder
 * @param {string} key
 * @returns {Found}
 */
function readProperty(bindings, holder, key) {
  for (
    let object = holder == null ? null : Object(holder);
    object && !isProxy(object);
    object = Object.getPrototypeOf(object)
  ) {
    const property = Object.getOwnPropertyDescriptor(object, key);
    if (!property) continue;
    if (!property.get) return { value: property.value };
    // Node loads these on first use.
    const isLazy = object === global ? builtinNames.includes(key) : object === process || object === fs;
    return isLazy || bindings.owns(property.get) ? { value: object[key] } : undefined;
  }
  return undefined;
}

/**
 * Follows a plain path such as `a.b[0]["c"]`, which may start with the `require` of a built-in module.
 * @param {Bindings} bindings
 * @param {string} expression
 * @returns {Found}
 */
function follow(bindings, expression) {
  const [root = "", builtin] = /^require\(["']([\w:/]+)["']\)|^[\p{ID_Continue}$]+/u.exec(expression) ?? [];
  if (builtin && !require("node:module").isBuiltin(builtin)) return undefined;
  let found = builtin ? { value: require(builtin) } : readProperty(bindings, global, root);
  for (STEP.lastIndex = root.length; found && STEP.lastIndex < expression.length;) {
    const step = STEP.exec(expression);
    found = step ? readProperty(bindings, found.value, step[1] ?? step[2] ?? step[3] ?? step[4]) : undefined;
  }
  return found;
}

/** @param {NodeJS.CpuUsage} start */
function cpuMillisecondsSince(start) {
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

/**
 * Has V8 evaluate an expression, which it abandons at the first side effect.
 * @param {string} expression
 * @returns {Found}
 */
function evaluatePurely(expression) {
  const session = new (require("node:inspector").Session)();
  session.connect();
  /** @type {Found} */
  let found;
  Object.defineProperty(global, HANDOVER, {
    value: (/** @type {unknown} */ value) => void (found = { value }),
    configurable: true,
  });
  try {
    const request = {
      expression: `[${expression}]`,
      throwOnSideEffect: true,
      silent: true,
      timeout: EVALUATION_MS,
    };
    const start = process.cpuUsage();
    let timedOut, wasProbed;
    do {
      wasProbed = watchProbes(); // V8 takes a probe for a side effect of the expression
      // A session on the same thread answers before `post` returns.
      session.post("Runtime.evaluate", request, (error, /** @type {any} */ reply) => {
        timedOut = error?.message.includes("terminated");
        if (error || reply.exceptionDetails) return;
        const functionDeclaration = `function () { (function () { return this })()["${HANDOVER}"](this[0]) }`;
        session.post("Runtime.callFunctionOn", { objectId: reply.result.objectId, functionDeclaration });
      });
    } while (!found && (timedOut || wasProbed()) && cpuMillisecondsSince(start) < EVALUATION_MS / 2);
  } finally {
    Reflect.deleteProperty(global, HANDOVER);
    session.disconnect();
  }
  return found;
}

/**
 * @param {Bindings} bindings
 * @param {string} expression
 * @returns {Found}
 */
function lookUp(bindings, expression) {
  return expression ? (follow(bindings, expression) ?? evaluatePurely(expression)) : undefined;
}

module.exports = {
  IDENTIFIER,
  NAME_PART,
  groupStart,
  lookUp,
  nameStart,
  readProperty,
  toOffset,
  trailingExpression,
};
