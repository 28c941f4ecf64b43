// What an interrupt has to do to Node's timers and immediates.
"use strict";

const { clearImmediate } = require("node:timers");
const internals = require("./internals.js");

// Without these an interrupt still stops the cell, but cancels no timer that the cell set.
const ids = internals.asyncIds();
const timers = ids && internals.timers();

/** @returns {any[]} the timers that keep the event loop alive */
function pendingTimers() {
  const found = [];
  for (const list of Object.values(timers?.timerListMap ?? {})) {
    for (let timer = list._idlePrev; timer && timer !== list; timer = timer._idlePrev)
      if (timer.hasRef()) found.push(timer);
  }
  return found;
}

/**
 * A moment in a cell. An async function cannot be cancelled, but one that sleeps in a loop stops
 * when the timer that it sleeps on does, and that timer is younger than the `await` of its call.
 */
class TimerMark {
  #id = ids?.newAsyncId();
  /** @type {any[] | undefined} one-shot timers that were pending at the mark */
  #older;

  /** Notes that the event loop may run before the cell goes on. */
  yield() {
    this.#older ??= timers?.timerListQueue.peek()
      ? pendingTimers().filter((timer) => !this.#isLater(timer) && !timer._repeat)
      : [];
  }

  /** Cancels the timers set since the mark, unless they may continue a chain that an older timer began. */
  cancelLater() {
    if (this.#older?.some((timer) => timer._destroyed)) return;
    for (const timer of pendingTimers()) if (this.#isLater(timer)) clearTimeout(timer);
  }

  /** @param {any} timer */
  #isLater(timer) {
    return timer[timers.async_id_symbol] > this.#id;
  }
}

/**
 * Does now what the `finally` blocks around the running callback will not do once JavaScript is terminated.
 */
function abandonCallback() {
  /** @type {any} */
  const resource = require("node:async_hooks").executionAsyncResource();
  if (resource?._onTimeout) clearTimeout(resource);
  else if (resource?._onImmediate) abandonImmediate(resource);
  // Otherwise a stale id stays behind, which --no-force-async-hooks-checks lets pass.
  ids?.clearAsyncIdStack();
}

/**
 * Node may come back to this immediate, and forgets the ones after it. Coming back counts it off a
 * second time, which one that never runs makes up for.
 * @param {any} immediate
 */
function abandonImmediate(immediate) {
  const ignore = () => {};
  for (let next = immediate._idleNext, after; next; next = after) {
    after = next._idleNext;
    next._idleNext = next._idlePrev = null;
    if (timers) timers.immediateQueue.append(next);
    else requeue(next);
  }
  if (timers) {
    timers.immediateQueue.remove(setImmediate(ignore).unref());
  } else {
    const [before, , after] = /** @type {any[]} */ ([
      setImmediate(ignore),
      setImmediate(ignore).unref(),
      setImmediate(ignore),
    ]);
    [before._idleNext, after._idlePrev] = [after, before];
  }
  Object.assign(immediate, { _idleNext: null, _destroyed: false, _onImmediate: ignore });
}

/** @param {any} immediate one that Node has forgotten */
function requeue(immediate) {
  const { _onImmediate: callback, _argv: args } = immediate;
  clearImmediate(immediate);
  if (callback) setImmediate(callback, ...(args ?? []));
}

module.exports = { TimerMark, abandonCallback };
