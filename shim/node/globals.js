// What a cell finds in its global scope beyond Node's own.
"use strict";

const { RUNTIME } = require("./bindings.js");
const { global } = require("./world.js");

/** What process.exit throws in a warm kernel, where it ends the cell but keeps the variables. */
class Exit extends Error {
  #code;

  /** @param {number} code */
  constructor(code) {
    super(`process.exit(${code}) ended the cell. The kernel and its variables are kept.`);
    this.name = "ProcessExit";
    this.#code = code;
  }

  /**
   * Unlike `instanceof`, this runs no trap of a thrown proxy.
   * @param {unknown} thrown
   * @returns {number | undefined} undefined unless it is an Exit
   */
  static codeOf(thrown) {
    return typeof thrown === "object" && thrown && #code in thrown ? thrown.#code : undefined;
  }
}

/**
 * @param {object} target
 * @param {string} name
 * @param {unknown} value
 */
function define(target, name, value) {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

/** @typedef {InstanceType<typeof import("./modules.js").Modules>} Modules */

/** @param {Modules} modules */
function definePlace(modules) {
  define(global, "require", modules.require);
  define(global, "__dirname", modules.folder);
  define(global, "__filename", modules.filename);
}

/**
 * Tells cells which file their code is from.
 * @param {Modules} modules
 * @param {string} file
 */
function nameScript(modules, file) {
  if (file === modules.filename) return;
  modules.moveTo(file);
  definePlace(modules);
  process.argv[1] = file;
}

/** @param {InstanceType<typeof import("./kernel.js").Kernel>} kernel */
function installGlobals(kernel) {
  const { bindings, modules } = kernel;
  definePlace(modules);
  define(global, "module", modules.module);
  define(global, "exports", modules.module.exports);
  require("./display.js").installDisplay(kernel.channel, define);

  /**
   * @param {unknown} [message]
   * @param {string | { password?: boolean, default?: string }} [options] a string is the default answer
   */
  function prompt(message = "", options = {}) {
    const { password = false, default: fallback = "" } =
      typeof options === "object" ? (options ?? {}) : { default: options };
    const answer = kernel.ask(String(message), Boolean(password), "prompt");
    return answer === "" ? String(fallback) : answer;
  }
  define(global, "prompt", prompt);

  // Loading readline would slow every start, and nothing can ask on stdin before it has taken stdin.
  const openStdin = /** @type {() => NodeJS.ReadStream} */ (
    Object.getOwnPropertyDescriptor(process, "stdin")?.get
  );
  /** @type {NodeJS.ReadStream | undefined} */
  let stdin;
  Object.defineProperty(process, "stdin", {
    get() {
      if (!stdin) require("./questions.js").promptForQuestions(kernel, (stdin = openStdin.call(process)));
      return stdin;
    },
  });

  /** @type {object | undefined} */
  let meta;
  const runtime = {
    open: (/** @type {number} */ index) => bindings.open(index),
    seal: (/** @type {number} */ index) => bindings.seal(index),
    get meta() {
      return (meta ??= Object.assign(Object.create(null), modules.meta()));
    },
  };
  Object.defineProperty(global, RUNTIME, { value: runtime });

  process.exit = kernel.exit.bind(kernel);
  process.argv.length = 1;
  // A forked child or a cell's worker needs none of the shim's flags.
  process.execArgv = [];
}

module.exports = { Exit, installGlobals, nameScript };
