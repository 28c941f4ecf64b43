// Describes what a cell threw: its own lines and those of its modules, and none of the shim's or Node's.
"use strict";

const { inspect, types } = require("node:util");
const { plain } = require("./bundle.js");
const { stackDecorator } = require("./internals.js");
const world = require("./world.js");

/** @typedef {InstanceType<typeof import("./history.js").History>} History */

const FRAME = /^\s+at /;
const CELL_PLACE = /(In\[[\d.]+\]):(\d+):(\d+)(\)?)$/;
const FILE_PLACE = /[( ](?:file:\/\/)?(\/.*):(\d+):(\d+)(\)?)$/;
const MAX_TEXT = 100_000;
const MAX_LINE = 200;
const MAX_NESTED = 10;

/** @type {WeakMap<object, string>} frames that an error's stack lacks */
const places = new WeakMap();

/** @param {string} line */
const isForeign = (line) =>
  FRAME.test(line) &&
  (line.includes(`${__dirname}/`) || /[( ]node:[\w/]+:\d|\[cell\]\.js:\d|In\[[\d.]+\]:0:/.test(line));

/**
 * Drops the frames of the shim and of Node from the stack traces in a text.
 * @param {string} text
 */
function withoutOwnFrames(text) {
  /** @type {string[]} */
  const kept = [];
  for (const line of text.split("\n")) {
    if (!isForeign(line)) kept.push(line);
    else if (kept.length) kept[kept.length - 1] += /(?: \{|,)$/.exec(line)?.[0] ?? "";
  }
  return kept.join("\n");
}

/**
 * Says where in a cell an error belongs, for one that arose before the cell ran.
 * @template T
 * @param {T} error
 * @param {string} name
 * @param {number} line
 * @param {number} column
 */
function locate(error, name, line, column) {
  if (typeof error === "object" && error) places.set(error, `    at ${name}:${line}:${column}`);
  return error;
}

/**
 * @template T
 * @param {() => T} read runs a cell's getters or traps, which may throw
 * @returns {T | undefined}
 */
function attempt(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** @param {unknown} value */
const isError = (value) => types.isNativeError(value) || attempt(() => value instanceof world.Error);

/** @param {string} text */
const bounded = (text) =>
  text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}... ${text.length - MAX_TEXT} more characters` : text;

/** @param {any} error */
function headline(error) {
  if (!isError(error))
    return { ename: "Error", evalue: bounded(typeof error === "string" ? error : plain(error)) };
  let ename = attempt(() => String(error.name)) || "Error";
  // A subclass that sets no name is still known by its class.
  if (ename === "Error") ename = attempt(() => String(error.constructor.name)) || ename;
  const message = attempt(() => String(error.message)) ?? "";
  return { ename: bounded(ename), evalue: bounded(withoutCellFile(message)) };
}

/**
 * Rids a loader's message of the cell's made-up file name.
 * @param {string} message
 */
function withoutCellFile(message) {
  return message.replace(/(?:\nRequire stack:)?\n- \S*\[cell\]\.js$| imported from \S*\[cell\]\.js/, "");
}

/**
 * A frame, and under it the cell's line.
 * @param {string} frame
 * @param {History} history
 * @param {boolean} rewritten whether the column is that of the rewritten cell
 * @returns {string[]}
 */
function showFrame(frame, history, rewritten) {
  const [, name, line, given, close] = CELL_PLACE.exec(frame) ?? FILE_PLACE.exec(frame) ?? [];
  const source = name ? (history.find(name) ?? history.cells().find(({ file }) => file === name)) : undefined;
  if (!source) return [frame];
  let column = Number(given);
  for (const shift of (rewritten && source.name === name && source.shifts) || []) {
    if (shift.line === Number(line) && shift.column < column)
      column = Math.max(shift.column, column - shift.by);
  }
  const text = source.code.split(/\r\n|[\n\r\u2028\u2029]/, Number(line))[Number(line) - 1] ?? "";
  const start = text.length > MAX_LINE ? Math.max(column - MAX_LINE / 2, 0) : 0;
  const excerpt = text.slice(start, start + MAX_LINE).trim();
  const place = frame.replace(CELL_PLACE, () => `${source.file ?? name}:${line}:${column}${close}`);
  return excerpt ? [place, `        ${excerpt}`] : [place];
}

/**
 * @param {any} error
 * @param {History} history
 * @returns {string[]}
 */
function showFrames(error, history) {
  // Node keeps the place of an ES module's syntax error aside until it is asked to add it.
  // Where it cannot be asked, the traceback gives only the `import`.
  attempt(() => stackDecorator()?.(error));
  const stack = attempt(() => error.stack);
  const message = attempt(() => String(error.message)) ?? "";
  let lines =
    typeof stack === "string"
      ? stack
          .slice(Math.max(stack.indexOf(message), 0) + (stack.includes(message) ? message.length : 0))
          .split("\n")
      : [];
  lines = lines.filter((line) => FRAME.test(line) && !isForeign(line));
  // A module's syntax error names its file and line above the message.
  const excerpt =
    typeof stack === "string" ? /^(?:file:\/\/)?(\/[^\n]*:\d+)\n([^\n]*)\n *\^/.exec(stack) : null;
  const shown = excerpt ? [`    at ${excerpt[1]}`, `        ${excerpt[2].trim().slice(0, MAX_LINE)}`] : [];
  for (let at = 0, run; at < lines.length; at += run) {
    for (run = 1; lines[at + run] === lines[at];) run++;
    shown.push(...showFrame(lines[at], history, true));
    if (run > 1) shown.push(`    ... the same frame ${run - 1} more ${run > 2 ? "times" : "time"}`);
  }
  const place = places.get(error);
  return place ? [...shown, ...showFrame(place, history, false)] : shown;
}

/**
 * @param {any} error
 * @returns {string[]} its own fields, such as `code` and `path`
 */
function showFields(error) {
  const hidden = ["name", "message", "stack", "cause", "errors", "requireStack"];
  const entries = Object.entries(error).filter(([key]) => !hidden.includes(key));
  return entries.length
    ? [bounded(inspect(Object.fromEntries(entries), { depth: 1, maxStringLength: 1000 }))]
    : [];
}

/**
 * @param {unknown} thrown any value
 * @param {History} history
 * @param {boolean} colour
 * @returns {{ ename: string, evalue: string, traceback: string[] }}
 */
function describeError(thrown, history, colour) {
  /** @type {string[]} */
  const traceback = [];
  const seen = new Set();
  /** @type {(error: any, label: string) => void} */
  const add = (error, label) => {
    if (seen.has(error) || seen.size >= MAX_NESTED) return;
    seen.add(error);
    const { ename, evalue } = headline(error);
    if (!isError(error)) return void traceback.push(`${label || (colour ? "Uncaught " : "")}${evalue}`);
    traceback.push(`${label}${colour ? `\x1b[31m${ename}\x1b[0m` : ename}${evalue && ": "}${evalue}`);
    traceback.push(...showFrames(error, history), ...(attempt(() => showFields(error)) ?? []));
    attempt(
      () =>
        Array.isArray(error.errors) &&
        error.errors.forEach((/** @type {unknown} */ inner) => add(inner, "Including ")),
    );
    attempt(() => error.cause !== undefined && add(error.cause, "Caused by "));
  };
  add(thrown, "");
  return { ...headline(thrown), traceback };
}

module.exports = { describeError, locate, withoutOwnFrames };
