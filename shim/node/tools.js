// Tools: functions of the caller's, which run outside the box. A cell sees each as a global that gives a promise.
"use strict";

const { isMap, isPromise, isSet } = require("node:util").types;
const { Type, encode, toJSON } = require("./frames.js");
const world = require("./world.js");

const MAX_ARGUMENTS = 16 << 20;
/** The host refuses more than twice as many. Further calls wait here. */
const MAX_OPEN = 128;

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {Buffer} [frame] until it is sent
 * @property {Error} error made at the call, so that its stack leads to the cell's line
 * @property {(value: unknown) => void} resolve
 * @property {(error: Error) => void} reject
 */

/**
 * Refuses what JSON.stringify would turn into `{}` or `null`.
 * @param {string} _key
 * @param {unknown} value
 */
function strictly(_key, value) {
  if (isPromise(value)) throw new Error("JSON cannot hold a Promise; await it first");
  if (isMap(value) || isSet(value)) throw new Error(`JSON cannot hold a ${isMap(value) ? "Map" : "Set"}`);
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`JSON cannot hold ${value}`);
  return value;
}

/**
 * @param {string} name
 * @param {unknown[]} args
 */
function writeArguments(name, args) {
  let text;
  try {
    text = toJSON(args, strictly);
  } catch (error) {
    throw new world.TypeError(
      `The arguments of ${name}() must be JSON: ${/** @type {Error} */ (error)?.message}.`,
    );
  }
  if (Buffer.byteLength(text) <= MAX_ARGUMENTS) return text;
  throw new world.RangeError(`The arguments of ${name}() are over 16 MiB. Pass large data in a file.`);
}

/**
 * @param {Call} call
 * @param {string} name
 * @param {string} message
 */
function fail({ error, reject }, name, message) {
  const frames = String(error.stack).replace(/^.*/, "");
  for (const [key, value] of Object.entries({ name, message, stack: `${name}: ${message}${frames}` }))
    Object.defineProperty(error, key, { value, writable: true, configurable: true });
  reject(error);
}

class Tools {
  #kernel;
  /** @type {Set<string>} */
  #defined = new Set();
  /** @type {Map<number, Call>} */
  #calls = new Map();
  #made = 0;
  #sent = 0;
  #open = 0;
  /** @type {import("./frames.js").Frame[]} */
  #replies = [];

  /** @param {InstanceType<typeof import("./kernel.js").Kernel>} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
  }

  /**
   * A tool takes the place of one of Node's globals, such as `fetch`, but never of a cell's.
   * @param {string[]} names
   */
  define(names) {
    for (const name of names) {
      const isOwn = Object.hasOwn(world.global, name);
      if (isOwn && (this.#defined.has(name) || !world.builtinNames.includes(name))) continue;
      this.#defined.add(name);
      const tool = (/** @type {unknown[]} */ ...args) => this.#call(name, args);
      Object.defineProperty(tool, "name", { value: name });
      Reflect.defineProperty(world.global, name, { value: tool, writable: true, configurable: true });
    }
  }

  /** @param {import("./frames.js").Frame} reply kept for `deliver`, since no cell code may run now */
  take(reply) {
    this.#replies.push(reply);
  }

  /** Settles the calls that have been answered. Runs from the event loop only. */
  deliver() {
    for (let reply; (reply = this.#replies.shift());) {
      const { call: number, error } = reply.fields;
      const call = this.#calls.get(number);
      if (!call) continue;
      this.#calls.delete(number);
      this.#open--;
      if (error) fail(call, error.ename || "Error", error.evalue ?? "");
      else call.resolve(world.parseJSON(reply.text));
      this.#send();
    }
  }

  /**
   * Gives up the calls of a cell that ends.
   * @param {boolean} failed if so they never settle, so that no loop which retries them outlives the cell
   */
  abandon(failed) {
    for (const call of failed ? [] : this.#calls.values())
      fail(call, "ToolError", `The cell ended before ${call.name}() had answered. Await the call.`);
    this.#calls.clear();
    this.#sent = this.#made;
    this.#open = 0;
  }

  /**
   * @param {string} name
   * @param {unknown[]} args
   */
  #call(name, args) {
    const error = new world.Error();
    return new world.Promise((resolve, reject) => {
      /** @type {Call} */
      const call = { name, error, resolve, reject };
      const cell = this.#kernel.running;
      // From the event loop, which a loop of retries must not starve.
      if (!cell) return void setImmediate(fail, call, "ToolError", `${name}() works only while a cell runs.`);
      const text = writeArguments(name, args);
      const number = this.#made + 1;
      call.frame = encode(Type.tool, cell.id, [toJSON({ call: number, name }), text, "{}"]);
      this.#calls.set(number, call);
      this.#made = number;
      this.#send();
    });
  }

  #send() {
    const { channel, running } = this.#kernel;
    if (running?.options.last) this.#kernel.listen(this.#calls.size > 0);
    while (this.#sent < this.#made && this.#open < MAX_OPEN) {
      const call = this.#calls.get(++this.#sent);
      if (!call?.frame) continue;
      this.#open++;
      channel.send(call.frame);
      call.frame = undefined;
    }
  }
}

module.exports = { Tools };
