// The only file that loads Node's internal modules, for what no public API does.
//
// They need --expose-internals, and any release may change them. So each function here gives
// undefined unless all that it promises is there, and its caller has a fallback:
//
//   without signals in a worker, busy code is stopped within 200 ms rather than at once;
//   without the timer lists, an interrupt cancels no timers that the cell set;
//   without the module loader, before Node 22.15, `import` of set-up packages takes a loader thread;
//   without running text as a module, a script that is an ES module runs as a cell;
//   without the place of a module's syntax error, the traceback gives only the `import`.
"use strict";

/**
 * @param {string} name
 * @param {string[]} members
 * @returns {any} the module, if it has all the members
 */
function load(name, ...members) {
  try {
    const found = require(`internal/${name}`);
    return members.every((member) => found[member] !== undefined) ? found : undefined;
  } catch {
    return undefined;
  }
}

/** The lists of pending timers and immediates, for timers.js. */
const timers = () => load("timers", "timerListMap", "timerListQueue", "immediateQueue", "async_id_symbol");

/** The counter and the stack of async ids, for timers.js. */
const asyncIds = () => load("async_hooks", "newAsyncId", "clearAsyncIdStack");

/** @returns {((signal: string) => void) | undefined} lets a worker thread hear a signal */
const signalListener = () => load("process/signal")?.startListeningIfSignal;

/** @returns {((error: unknown) => void) | undefined} adds the place of a syntax error to its stack */
const stackDecorator = () => load("util")?.decorateErrorStack;

const anyLoader = () =>
  load("modules/esm/loader")?.getOrInitializeCascadedLoader?.() ?? load("process/esm_loader")?.esmLoader;

/** @returns {[Record<string, Function>, string] | undefined} what resolves `import` on this thread, and its method */
function esmLoader() {
  const loader = anyLoader();
  const method = /^20\.[0-5]\./.test(process.versions.node) ? "resolve" : "defaultResolve";
  return typeof loader?.[method] === "function" ? [loader, method] : undefined;
}

/** @returns {((code: string, url: string) => Promise<unknown>) | undefined} runs text as the main ES module */
function moduleRunner() {
  const loader = anyLoader();
  return typeof loader?.eval === "function" ? (code, url) => loader.eval(code, url, true) : undefined;
}

module.exports = { asyncIds, esmLoader, moduleRunner, signalListener, stackDecorator, timers };
