"use strict";

const { isMap, isPromise, isSet } = require("node:util").types;

/**
 * As JSON.stringify, but throws a TypeError for the values that it would turn into `{}` or `null`.
 * @param {unknown} value
 * @returns {string}
 */
function toJSON(value) {
  const text = JSON.stringify(value, (_key, item) => {
    if (typeof item === "number" && !Number.isFinite(item)) throw new TypeError(`JSON cannot hold ${item}`);
    if (isMap(item) || isSet(item) || isPromise(item))
      throw new TypeError(`JSON cannot hold a ${/** @type {any} */ (item)[Symbol.toStringTag]}`);
    return item;
  });
  return text ?? "null";
}

module.exports = { toJSON };
