// The parts of the cells' realm that the shim needs, taken before any cell can replace them.
// What the shim throws at a cell is made from these, so that `instanceof` holds there.
"use strict";

module.exports = {
  /** @type {Record<string | symbol, any>} */
  global: globalThis,
  builtinNames: Object.getOwnPropertyNames(globalThis),
  parseJSON: JSON.parse,
  Error,
  Promise,
  RangeError,
  SyntaxError,
  TypeError,
};
