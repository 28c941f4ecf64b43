// Runs a whole file as `node FILE` does: as a module, with its own scope and none of a cell's rewriting.
// The text comes from the host, since the box may not have the file.
"use strict";

const { readFileSync } = require("node:fs");
const { dirname, extname } = require("node:path");
const { pathToFileURL } = require("node:url");
const { compileFunction } = require("node:vm");
const { moduleRunner } = require("./internals.js");
const world = require("./world.js");

/** @type {any} The loader's underscored members have no types. */
const Module = require("node:module");

const ON_VALUE = "__kernValue";
const COMMONJS_NAMES = ["exports", "require", "module", "__filename", "__dirname"];

/**
 * @param {string} file
 * @returns {string | undefined} "module" or "commonjs", if its name or its package says which it is
 */
function declaredFormat(file) {
  const extension = extname(file);
  if (/^\.[cm][jt]s$/.test(extension)) return extension[1] === "m" ? "module" : "commonjs";
  for (let folder = dirname(file); ; folder = dirname(folder)) {
    try {
      return JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).type;
    } catch {
      if (folder === dirname(folder)) return undefined;
    }
  }
}

/** @param {string} code */
function isCommonJS(code) {
  try {
    compileFunction(code, COMMONJS_NAMES);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} source
 * @param {string} file
 * @param {((value: unknown) => void) | undefined} onValue takes the value of a final expression
 * @returns {(() => Promise<unknown> | void) | undefined} what runs it, or undefined if Node would
 *   refuse it. It may still be a cell, such as one that has both `import` and `require`.
 */
function loadScript(source, file, onValue) {
  let code = /\.[cm]?ts$/.test(file) ? require("./parse.js").stripTypes(source) : source;
  if (typeof code !== "string") return undefined;
  if (onValue) {
    Object.defineProperty(world.global, ON_VALUE, { value: onValue, configurable: true });
    code = require("./parse.js").passLastValue(code, ON_VALUE);
  }
  const format = declaredFormat(file);
  if (format !== "module" && isCommonJS(code)) return () => runCommonJS(code, file);
  const needed = require("./parse.js").freeNamesOfModule(code, COMMONJS_NAMES);
  const run = moduleRunner();
  if (!run || !needed || (needed.length && !/\.m[jt]s$/.test(file))) return undefined;
  return () => {
    leaveCellScope(undefined);
    return run(code, pathToFileURL(file).href);
  };
}

/**
 * @param {string} code
 * @param {string} file
 */
function runCommonJS(code, file) {
  const main = new Module(".", null);
  main.filename = file;
  main.path = dirname(file);
  main.paths = Module._nodeModulePaths(main.path);
  Module._cache[file] = main;
  leaveCellScope(main);
  main._compile(code, file, "commonjs");
  main.loaded = true;
}

/** @param {NodeJS.Module | undefined} main */
function leaveCellScope(main) {
  for (const name of COMMONJS_NAMES) delete world.global[name];
  process.mainModule = main;
}

module.exports = { loadScript };
