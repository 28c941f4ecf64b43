// Answers `inspect`: what the name at the cursor is, or the function whose call the cursor is in.
"use strict";

const { inspect, types } = require("node:util");
const { NAME_PART, groupStart, lookUp, readProperty, toOffset, trailingExpression } = require("./lookup.js");

/** @typedef {InstanceType<typeof import("./kernel.js").Kernel>} Kernel */

const MAX_TEXT = 20_000;
const sourceOf = Function.prototype.toString;

/**
 * @param {string} before the code before the cursor
 * @returns {string} the callee of the innermost call that is open, or ""
 */
function openCallee(before) {
  for (let end = before.length; end > 0;) {
    const last = before[end - 1];
    if (last === "(") return trailingExpression(before.slice(0, end - 1));
    const start = ")]}\"'`".includes(last) ? groupStart(before, end) : -1;
    end = start >= 0 ? start : end - 1;
  }
  return "";
}

/**
 * @param {string} source a function's or a class's
 * @returns {string} its text up to the end of its parameters
 */
function signature(source) {
  if (/^class\b/.test(source)) {
    const constructor = source.search(/\bconstructor\s*\(/);
    return (
      source.split("{", 1)[0].trim() + (constructor < 0 ? "" : ` { ${signature(source.slice(constructor))} }`)
    );
  }
  const bare = /^(?:async\s+)?[\w$]+\s*=>/.exec(source);
  if (bare) return bare[0];
  for (let at = 0, depth = 0; at < source.length; at++) {
    if (source[at] === "(") depth++;
    else if (source[at] === ")" && --depth === 0) return source.slice(0, at + 1);
  }
  return source;
}

/**
 * @param {Kernel} kernel
 * @param {string} source a function's
 * @returns {string} the JSDoc comment above it in the latest cell that holds it, or ""
 */
function documentation(kernel, source) {
  const code = kernel.history.cells().findLast((cell) => cell.code.includes(source))?.code ?? "";
  const above = code.slice(0, code.indexOf(source));
  const [start, end] = [above.lastIndexOf("/**"), above.lastIndexOf("*/")];
  if (
    start < 0 ||
    end < start ||
    !/^\s*(?:export\s+)?(?:(?:const|let|var)\s+[\w$]+\s*=\s*)?$/.test(above.slice(end + 2))
  )
    return "";
  return above
    .slice(start + 3, end)
    .replace(/^[ \t]*\*? ?/gm, "")
    .trim();
}

/**
 * @param {Kernel} kernel
 * @param {unknown} value
 * @param {number} detail
 * @returns {Record<string, string>}
 */
function describe(kernel, value, detail) {
  if (types.isProxy(value)) return { Type: "Proxy" };
  if (typeof value === "function") {
    const source = Reflect.apply(sourceOf, value, []);
    return {
      Type: /^class\b/.test(source) ? "class" : "function",
      Signature: signature(source),
      Documentation: documentation(kernel, source),
      Source: detail ? source : "",
    };
  }
  const read = (/** @type {unknown} */ holder, /** @type {string} */ key) =>
    readProperty(kernel.bindings, holder, key)?.value;
  const className = typeof value === "object" && read(read(value, "constructor"), "name");
  const length = read(value, "length");
  return {
    Type: value === null ? "null" : typeof className === "string" ? className : typeof value,
    Length: typeof length === "number" ? `${length}` : "",
    Value: inspect(value, { depth: detail ? 4 : 1, customInspect: false, showProxy: true }),
  };
}

/**
 * @param {Kernel} kernel
 * @param {string} code
 * @param {number} cursor in code points
 * @param {number} detail 1 adds a function's source, and more of an object
 */
function inspectAt(kernel, code, cursor, detail) {
  let end = toOffset(code, cursor);
  for (const character of code.slice(end, end + 200)) {
    if (!NAME_PART.test(character)) break;
    end += character.length;
  }
  const before = code.slice(Math.max(end - 2000, 0), end);
  const named = trailingExpression(before);
  for (const expression of [/^[\d"'`]+$|["'`]$/.test(named) ? "" : named, openCallee(before)]) {
    const found = lookUp(kernel.bindings, expression);
    if (!found || (found.value === undefined && /[.[]/.test(expression))) continue;
    const rows = Object.entries({ Name: expression, ...describe(kernel, found.value, detail) }).filter(
      ([, text]) => text,
    );
    const text = rows
      .map(([label, text]) => `${label}:${text.includes("\n") ? "\n" : " "}${text}`)
      .join("\n");
    return { data: { "text/plain": text.slice(0, MAX_TEXT) } };
  }
  return {};
}

module.exports = { inspectAt };
