// The only file that loads Node's internal modules, for what no public API does.
//
// They need --expose-internals, and any release may change them. So each function here gives
// undefined unless all that it promises is there, and its caller has a fallback.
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

/** @returns {{ defaultResolve: Function } | undefined} what resolves `import` on this thread */
function esmLoader() {
  const loader =
    load("modules/esm/loader")?.getOrInitializeCascadedLoader?.() ?? load("process/esm_loader")?.esmLoader;
  return typeof loader?.defaultResolve === "function" ? loader : undefined;
}

module.exports = { asyncIds, esmLoader, signalListener, stackDecorator, timers };
