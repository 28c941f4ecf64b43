// Turns values into MIME bundles, and bundles into the protocol's JSON.
"use strict";

const { inspect, types } = require("node:util");
const { toJSON } = require("./frames.js");
const world = require("./world.js");

/** @typedef {Record<string, unknown>} Bundle */

const DISPLAY = Symbol.for("Jupyter.display");
/** Marks a value that shows nothing as a cell's result. */
const SILENT = Symbol("silent");
const MIME_TYPE = /^[\w.+-]+\/[\w.+-]+$/;
const JSON_TYPE = /^application\/json$|\+json$/;
const INSPECT_OPTIONS = { depth: 4, maxStringLength: 100_000 };

/**
 * The text of any value, even one whose own inspection throws.
 * @param {unknown} value
 */
function plain(value) {
  if (typeof value === "number" && value !== 0) return `${value}`;
  try {
    const text = inspect(value, INSPECT_OPTIONS);
    return text.includes("\n") && text.includes(" at ")
      ? require("./traceback.js").withoutOwnFrames(text)
      : text;
  } catch {
    try {
      return inspect(value, { customInspect: false, showProxy: true, depth: 0 });
    } catch {
      return `[${typeof value} that cannot be shown]`;
    }
  }
}

/**
 * @param {any} value
 * @returns {Bundle | Promise<unknown>} a promise, to be passed through `complete`, if the value's display method is async
 */
function represent(value) {
  let method;
  try {
    if (Object(value) === value) method = value[DISPLAY];
  } catch {
    // A revoked or strict proxy has no display method.
  }
  // A catch-all proxy answers any name with a function; a class's prototype is no instance.
  if (typeof method !== "function" || !(DISPLAY in value) || value.constructor?.prototype === value) {
    return { "text/plain": plain(value) };
  }
  const made = Reflect.apply(method, value, []);
  return types.isPromise(made) ? made : complete(made, value);
}

/**
 * Like represent, for a caller that cannot wait.
 * @param {unknown} value
 */
function representNow(value) {
  const bundle = represent(value);
  return types.isPromise(bundle) ? { "text/plain": plain(value) } : /** @type {Bundle} */ (bundle);
}

/**
 * @param {unknown} made what a value's display method gave
 * @param {unknown} value
 * @returns {Bundle}
 */
function complete(made, value) {
  const bundle = made == null ? {} : fromRaw(made);
  bundle["text/plain"] ??= plain(value);
  return bundle;
}

/**
 * Checks a bundle that a cell made, and encodes its binary values.
 * @param {unknown} raw
 * @returns {Bundle}
 */
function fromRaw(raw) {
  if (typeof raw !== "object" || !raw || Array.isArray(raw)) {
    throw new world.TypeError(
      `A MIME bundle is an object such as { "text/html": "<b>hi</b>" }, not ${plain(raw)}.`,
    );
  }
  /** @type {Bundle} */
  const bundle = {};
  for (const [type, data] of Object.entries(raw)) {
    if (!MIME_TYPE.test(type))
      throw new world.TypeError(`The keys of a MIME bundle are types such as "text/html", not "${type}".`);
    if (data !== undefined) bundle[type] = JSON_TYPE.test(type) ? data : asText(type, data);
  }
  return bundle;
}

/**
 * @param {string} type
 * @param {unknown} data
 */
function asText(type, data) {
  if (typeof data === "string") return data;
  const encoding = /^text\/|\+xml$|\/javascript$/.test(type) ? "utf8" : "base64";
  if (ArrayBuffer.isView(data))
    return Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString(encoding);
  if (types.isAnyArrayBuffer(data)) return Buffer.from(data).toString(encoding);
  throw new world.TypeError(`${type} needs a string or bytes, not ${plain(data).slice(0, 80)}.`);
}

/**
 * The bundle of one of display's helpers.
 * @param {string} type
 * @param {unknown} data
 * @returns {Bundle}
 */
function ofType(type, data) {
  const bundle = fromRaw({ [type]: data ?? null });
  const isBinary = type === "image/png" || type === "image/jpeg";
  if (isBinary && typeof data === "string" && /[^A-Za-z0-9+/=\s]/.test(data)) {
    throw new world.TypeError(`${type} needs bytes or base64. For a file, pass fs.readFileSync(path).`);
  }
  if (type === "application/json") bundle["text/plain"] = plain(data);
  else if (type === "text/markdown" || type === "text/latex") bundle["text/plain"] = bundle[type];
  else bundle["text/plain"] ??= `[${type}]`;
  return bundle;
}

/**
 * JSON of a cell's value. A BigInt becomes a number where that is exact and else a string; a Map
 * becomes an object, a Set an array, and a reference to an enclosing object "[Circular]".
 * @param {unknown} root
 */
function stringify(root) {
  /** @type {{ original: unknown, holder: unknown }[]} */
  const path = [];
  return toJSON(root, function (_key, value) {
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
    if (typeof value !== "object" || !value) return value;
    while (path.length && path[path.length - 1].holder !== this) path.pop();
    if (path.some(({ original }) => original === value)) return "[Circular]";
    let holder = value;
    if (types.isMap(value)) holder = Object.fromEntries(value);
    else if (types.isSet(value) || types.isTypedArray(value))
      holder = Array.from(/** @type {Iterable<unknown>} */ (value));
    path.push({ original: value, holder });
    return holder;
  });
}

/** @param {Bundle} bundle */
function serialize(bundle) {
  for (const type in bundle) if (typeof bundle[type] !== "string") return stringify(bundle);
  return toJSON(bundle);
}

/**
 * @param {unknown} value
 * @returns {boolean} whether the value shows nothing as a cell's result
 */
function isSilent(value) {
  return typeof value === "object" && !!value && !types.isProxy(value) && Object.hasOwn(value, SILENT);
}

module.exports = {
  SILENT,
  complete,
  fromRaw,
  isSilent,
  ofType,
  plain,
  represent,
  representNow,
  serialize,
  stringify,
};
