// Waiting on a cell's promises. This runs in the cells' realm, where `await` takes a native promise
// as it is: it calls no replaceable `then`, and async stack traces reach back to the cell.
"use strict";

const NativePromise = Promise;

/** @typedef {{ stopped: boolean }} Stoppable */

/** @returns {Promise<never>} */
const never = () => new NativePromise(() => {});

/**
 * Settles as `value` does, unless the cell was stopped meanwhile: then it never settles.
 * @param {Stoppable} cell
 * @param {unknown} value
 */
async function hold(cell, value) {
  try {
    return await value;
  } finally {
    if (cell.stopped) await never();
  }
}

/**
 * The `for await` form of hold. It closes the iterator of a stopped cell.
 * @param {Stoppable} cell
 * @param {AsyncIterable<unknown>} items
 */
async function* holdEach(cell, items) {
  try {
    for await (const item of items) {
      if (cell.stopped) break;
      yield item;
    }
  } finally {
    if (cell.stopped) await never();
  }
}

/**
 * Calls `next` with the value, or `fail` with the rejection or with whatever `next` throws.
 * @param {unknown} promise
 * @param {(value: any) => void} next
 * @param {(error: unknown) => void} fail
 */
async function settle(promise, next, fail) {
  try {
    next(await promise);
  } catch (error) {
    fail(error);
  }
}

module.exports = { hold, holdEach, settle };
