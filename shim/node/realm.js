// Cells may replace any global or prototype, so the shim runs in a V8 context of its own, whose
// JSON, Array and Promise no cell shares.
"use strict";

const { readFileSync } = require("node:fs");
const { compileFunction, createContext, runInContext } = require("node:vm");

// A context's globals are reached through slow interceptors, so modules get these as parameters.
const INTRINSICS = "Array,Atomics,JSON,Map,Math,Number,Object,Reflect,RegExp,Set,String,Symbol,undefined";
const BORROWED = { Buffer, process, setImmediate, clearTimeout };

/**
 * Loads one of the shim's modules, and all that it requires, in a new context.
 * @param {string} entry
 * @param {Record<string, unknown>} shared modules that belong to the cells' realm, by id
 * @returns {any} the entry's exports
 */
function loadInOwnRealm(entry, shared) {
  const parsingContext = createContext(Object.create(null), { name: "kern-kernel" });
  const names = [
    "exports",
    "module",
    "require",
    "__dirname",
    ...INTRINSICS.split(","),
    ...Object.keys(BORROWED),
  ];
  const values = [...runInContext(`[${INTRINSICS}]`, parsingContext), ...Object.values(BORROWED)];
  /** @type {(compiled: Function, load: Function, folder: string) => unknown} */
  const instantiate = runInContext(
    `(values => (compiled, load, folder) => {
      const module = { exports: {} };
      compiled.call(module.exports, module.exports, module, load, folder, ...values);
      return module.exports;
    })`,
    parsingContext,
  )(runInContext("Array", parsingContext).from(values));
  /** @type {Record<string, unknown>} */
  const loaded = Object.assign(Object.create(null), shared);

  /** @param {string} id */
  function load(id) {
    if (id in loaded) return loaded[id];
    if (id[0] !== ".") return (loaded[id] = require(id));
    const filename = `${__dirname}/${id.slice(2)}`;
    const source = readFileSync(filename, "utf8");
    return (loaded[id] = instantiate(
      compileFunction(source, names, { filename, parsingContext }),
      load,
      __dirname,
    ));
  }
  return load(entry);
}

module.exports = { loadInOwnRealm };
