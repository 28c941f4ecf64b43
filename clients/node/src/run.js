// Runs one cell or command, and serves its live output and its calls of tools.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { inspect, types } = require("node:util");
const { messageOf, respellNotes, warn } = require("./errors.js");
const { toJSON } = require("./json.js");
const { readResult } = require("./results.js");

const MAX_VALUE = 16 << 20;
const MAX_ERROR = 100_000;

/** @typedef {{ session: object, kernel?: unknown, ended: boolean, outer?: Run }} Run */
/** @type {AsyncLocalStorage<Run>} the run whose tool the current code belongs to */
const callers = new AsyncLocalStorage();

/**
 * Whether the current code is a tool that a cell of this kernel waits for.
 * @param {object} session
 * @param {unknown} kernel
 */
function isToolOf(session, kernel) {
  for (let run = callers.getStore(); run && !run.ended; run = run.outer)
    if (run.session === session && run.kernel === kernel) return true;
  return false;
}

/** @param {unknown} thrown */
function describe(thrown) {
  try {
    if (!(types.isNativeError(thrown) || thrown instanceof Error))
      return {
        ename: "Error",
        evalue: (typeof thrown === "string" ? thrown : inspect(thrown)).slice(0, MAX_ERROR),
      };
    // A subclass that sets no name is still known by its class.
    const ename = (thrown.name === "Error" && thrown.constructor.name) || thrown.name;
    return { ename: String(ename).slice(0, 100), evalue: String(thrown.message).slice(0, MAX_ERROR) };
  } catch {
    return { ename: "Error", evalue: "The tool threw a value that cannot be shown." };
  }
}

/**
 * @param {import("../index").Tool | undefined} tool
 * @param {{ call: number, name: string, args?: unknown[], kwargs?: object }} event
 * @returns {Promise<string>} the message that answers it
 */
async function callTool(tool, { call, name, args = [], kwargs = {} }) {
  try {
    if (!tool) throw new Error(`There is no tool named ${name}.`);
    const value = await (Object.keys(kwargs).length ? tool(...args, kwargs) : tool(...args));
    let text;
    try {
      text = toJSON(value);
    } catch (error) {
      throw new TypeError(`The result of ${name}() must be JSON: ${messageOf(error)}.`, { cause: error });
    }
    if (Buffer.byteLength(text) > MAX_VALUE)
      throw new RangeError(`The result of ${name}() is over 16 MiB. Pass large data in a file.`);
    return `{"op":"tool_result","call":${Number(call)},"value":${text}}`;
  } catch (error) {
    return JSON.stringify({ op: "tool_result", call, error: describe(error) });
  }
}

/**
 * @param {InstanceType<typeof import("./session.js").Session>} session
 * @param {{ kernel?: unknown } & Record<string, unknown>} work what to run, and where
 * @param {import("../index").PerCallOptions} options
 * @param {(answer: any) => void} [onAnswer] hears the server's result, also that of an aborted call
 */
async function run(session, work, options, onAnswer) {
  const { callbacks, tools } = session.settings;
  const { onStdout = callbacks.onStdout, onStderr = callbacks.onStderr, timeoutS, signal } = options;
  /** @type {Run} */
  const self = { session, kernel: work.kernel, ended: false, outer: callers.getStore() };
  let warned = false;

  /** @type {import("./link.js").Listener} */
  async function listener(event, link) {
    if (event.event === "tool") {
      const answer = await callers.run(self, callTool, tools.get(event.name), event);
      if (!self.ended) link.send(answer);
      return;
    }
    const callback = event.event === "stdout" ? onStdout : event.event === "stderr" ? onStderr : undefined;
    try {
      await callback?.(Buffer.from(event.event === "stderr" ? respellNotes(event.text) : event.text));
    } catch (error) {
      if (!warned)
        warn(`The callback for ${event.event} failed, and the cell goes on: ${describe(error).evalue}`);
      warned = true;
    }
  }

  const request = {
    op: "run",
    ...work,
    timeout_s: timeoutS ?? undefined,
    stream: Boolean(onStdout || onStderr),
  };
  try {
    const answer = await session.ask(request, signal ?? undefined, listener);
    onAnswer?.(answer);
    signal?.throwIfAborted();
    return readResult(answer);
  } finally {
    self.ended = true;
  }
}

module.exports = { isToolOf, run };
