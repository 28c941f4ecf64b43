// What an interrupt has to do to Node's timers and immediates.
"use strict";

// @ts-expect-error: Node's internal modules have no types.
const hooks = require("internal/async_hooks");
// @ts-expect-error: Node's internal modules have no types.
const timers = require("internal/timers");

/** @returns {any[]} the timers that keep the event loop alive */
function pendingTimers() {
  const found = [];
  for (const list of Object.values(timers.timerListMap)) {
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
  #id = hooks.newAsyncId();
  /** @type {any[] | undefined} one-shot timers that were pending at the mark */
  #older;

  /** Notes that the event loop may run before the cell goes on. */
  yield() {
    this.#older ??= timers.timerListQueue.peek()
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
  const resource = hooks.executionAsyncResource();
  if (resource instanceof timers.Timeout) {
    clearTimeout(resource);
  } else if (resource?._onImmediate) {
    // Node may come back to this immediate, and forgets the ones after it.
    for (let next = resource._idleNext, after; next; next = after) {
      after = next._idleNext;
      next._idleNext = next._idlePrev = null;
      timers.immediateQueue.append(next);
    }
    // Coming back counts it off a second time, which one that never runs makes up for.
    timers.immediateQueue.remove(setImmediate(() => {}).unref());
    Object.assign(resource, { _idleNext: null, _destroyed: false, _onImmediate() {} });
  }
  hooks.clearAsyncIdStack();
}

module.exports = { TimerMark, abandonCallback };
