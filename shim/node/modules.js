// `require` and `import` for cells: as from a file in the workspace, and then from what --setup installed.
"use strict";

const { existsSync } = require("node:fs");
const { dirname } = require("node:path");
const { pathToFileURL } = require("node:url");
const { esmLoader } = require("./internals.js");

/** @type {any} The loader's underscored members have no types. */
const Module = require("node:module");

class Modules {
  folder = process.cwd();
  filename = `${this.folder}/[cell].js`;
  module = new Module(".");

  /** The folder that --setup fills, until `import` has been taught about it. */
  #deps = "";
  /** @type {((specifier: string, options?: object) => Promise<any>) | undefined} */
  #import;

  constructor() {
    this.module.filename = this.filename;
    this.module.path = this.folder;
    this.module.paths = Module._nodeModulePaths(this.folder);
    // A script's `require.main === module` holds in a cell.
    process.mainModule = this.module;
    this.require = Module.createRequire(this.filename);
  }

  /**
   * Resolves as from a script from now on. Loaders still get the made-up name, which errors hide.
   * @param {string} filename
   */
  moveTo(filename) {
    this.filename = this.module.filename = filename;
    this.folder = this.module.path = dirname(filename);
    this.module.paths = Module._nodeModulePaths(this.folder);
    this.require = Module.createRequire(`${this.folder}/[cell].js`);
    this.#import = undefined;
  }

  /** @param {string} [deps] */
  useDeps(deps) {
    if (!deps) return;
    this.#deps = deps;
    const { env } = process;
    const paths = (env.NODE_PATH ?? "").split(":").filter(Boolean);
    env.NODE_PATH = [...new Set([`${deps}/node_modules`, ...paths])].join(":");
    Module._initPaths();
    skipAbsentPackages(`${deps}/node_modules`);
  }

  /**
   * `import` ignores NODE_PATH, so it needs a hook, which only those with packages pay for.
   * @param {string} code of the cell that is about to run
   */
  prepare(code) {
    if (
      !this.#deps ||
      !(code.includes("import") || code.includes("require")) ||
      !existsSync(`${this.#deps}/node_modules`)
    )
      return;
    addFallback(pathToFileURL(`${this.#deps}/`).href);
    this.#deps = "";
  }

  /**
   * @param {string} specifier
   * @param {object} attributes
   * @returns {Promise<any>} the module's namespace
   */
  import(specifier, attributes) {
    this.prepare("import"); // the cell itself may have installed the first package
    if (!this.#import) {
      const name = `${this.folder}/[cell].js`;
      const importer = new Module(name);
      importer._compile("module.exports = (specifier, options) => import(specifier, options)", name);
      this.#import = importer.exports;
    }
    return /** @type {Function} */ (this.#import)(specifier, { with: attributes, assert: attributes });
  }

  /** What `import.meta` is in a cell. */
  meta() {
    const { filename, folder } = this;
    return { url: pathToFileURL(filename).href, filename, dirname: folder, main: true };
  }
}

/**
 * Keeps `require` from looking in `folder` for a package that is not there yet. Node would remember
 * that it has no package.json, and so misread it once it is installed.
 * @param {string} folder
 */
function skipAbsentPackages(folder) {
  const findPath = Module._findPath;
  /** @type {(request: string, paths?: string[], ...rest: unknown[]) => unknown} */
  Module._findPath = (request, paths, ...rest) => {
    const name = /^(?:@[^/]*\/)?[^/]*/.exec(request)?.[0];
    const isAbsent = paths?.includes(folder) && !existsSync(`${folder}/${name}`) && !existsSync(`${folder}/${name}.js`);
    return findPath(request, isAbsent ? paths?.filter((path) => path !== folder) : paths, ...rest);
  };
}

/**
 * Makes `import` look for a package from `fallbackURL` when it is not found from the importer.
 * @param {string} fallbackURL
 */
function addFallback(fallbackURL) {
  /** @type {(specifier: string, resolveFrom: (parentURL?: string) => unknown) => unknown} */
  const resolve = (specifier, resolveFrom) => {
    try {
      return resolveFrom();
    } catch (/** @type {any} */ error) {
      if (error?.code !== "ERR_MODULE_NOT_FOUND" || /^[./#]|^\w+:/.test(specifier)) throw error;
      try {
        return resolveFrom(fallbackURL);
      } catch (/** @type {any} */ second) {
        throw /^Cannot find package/.test(second?.message) ? error : second;
      }
    }
  };
  if (Module.registerHooks) {
    /** @type {(specifier: string, context: any, next: Function) => unknown} */
    const hook = (specifier, context, next) =>
      resolve(specifier, (parentURL) => next(specifier, parentURL ? { ...context, parentURL } : context));
    Module.registerHooks({ resolve: hook });
    return;
  }
  // Older versions have only Module.register, whose thread costs more than the rest of the start.
  const [loader, method = ""] = esmLoader() ?? [];
  if (!loader) {
    Module.register?.(pathToFileURL(`${__dirname}/resolve-hook.mjs`), { data: fallbackURL });
    return;
  }
  const original = loader[method].bind(loader);
  /** @type {(specifier: string, importer: string, ...rest: unknown[]) => unknown} */
  loader[method] = (specifier, importer, ...rest) =>
    resolve(specifier, (parentURL) => original(specifier, parentURL ?? importer, ...rest));
}

module.exports = { Modules };
