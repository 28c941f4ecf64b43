// A cell's top-level names. They are properties of the global object, not lexical bindings, so that
// any of them can be declared again, and so that older functions see the newer value.
"use strict";

const world = require("./world.js");

const { global } = world;

/** The global through which rewritten code reaches the shim. `$kern$.meta` is as long as `import.meta`. */
const RUNTIME = "$kern$";

/** @typedef {{ names: string[], constant: boolean }} Declaration */

class Bindings {
  /** @type {Set<string>} read-only data properties */
  #constants = new Set();
  /** @type {Set<string>} every name that some cell assigns to, in any scope */
  #assigned = new Set();
  /** @type {WeakSet<Function>} */
  #getters = new WeakSet();
  /** @type {Declaration[]} the running cell's */
  #declarations = [];
  /** @type {{ name: string, value: unknown, before?: PropertyDescriptor, constant: boolean }[]} names whose initialiser is running */
  #open = [];
  /** @type {unknown} */
  #lastValue;

  /**
   * Whether a getter is one of ours, and so free of side effects.
   * @param {Function} getter
   */
  owns(getter) {
    return this.#getters.has(getter);
  }

  /** @param {import("./rewrite.js").Plan} plan of the cell that is about to run */
  begin(plan) {
    this.#declarations = plan.declarations;
    for (const name of plan.variables) this.#makeVariable(name);
    this.expectAssignments(plan.assigned);
  }

  /** @param {string[]} names that code about to run may assign to; too many do no harm */
  expectAssignments(names) {
    for (const name of names) {
      this.#assigned.add(name);
      if (this.#constants.has(name)) this.#makeConstant(name, global[name]);
    }
  }

  /**
   * Makes a declaration's names assignable, just before its initialisers run.
   * @param {number} index
   */
  open(index) {
    for (const name of this.#declarations[index].names) {
      const before = Object.getOwnPropertyDescriptor(global, name);
      const constant = this.#constants.has(name);
      this.#open.push({ name, before, constant, value: this.#makeVariable(name) });
    }
  }

  /** @param {number} index of the declaration whose initialisers have run */
  seal(index) {
    const { names, constant } = this.#declarations[index];
    this.#open = [];
    if (constant) for (const name of names) this.#makeConstant(name, global[name]);
  }

  /** Gives a name whose initialiser failed the meaning that it had before. */
  end() {
    if (!this.#open.length) return;
    for (const { name, value, before, constant } of this.#open.splice(0)) {
      if (!Object.is(global[name], value)) continue;
      if (before) Reflect.defineProperty(global, name, before);
      else Reflect.deleteProperty(global, name);
      if (constant) this.#constants.add(name);
    }
  }

  /**
   * @param {import("./rewrite.js").Import} wanted
   * @param {Record<string, unknown>} namespace
   */
  bindImports({ specifier, names }, namespace) {
    for (const { exported } of names) {
      if (exported !== undefined && !(exported in namespace)) {
        throw new world.SyntaxError(
          `The requested module '${specifier}' does not provide an export named '${exported}'`,
        );
      }
    }
    for (const { local, exported } of names) {
      if (exported === undefined) this.#makeConstant(local, namespace);
      else if (typeof namespace[exported] === "function") this.#makeConstant(local, namespace[exported]);
      else this.#makeGuarded(local, () => namespace[exported]);
    }
  }

  /** @param {unknown} value becomes `_`, unless a cell has given that name a meaning */
  setLastValue(value) {
    const current = Object.getOwnPropertyDescriptor(global, "_");
    if (current && (current.enumerable || !Object.is(current.value, this.#lastValue))) return;
    this.#lastValue = value;
    if (current) global._ = value;
    else Reflect.defineProperty(global, "_", { value, writable: true, configurable: true });
  }

  /**
   * @param {string} name
   * @returns {unknown} the value that it keeps
   */
  #makeVariable(name) {
    let value;
    try {
      if (Object.hasOwn(global, name)) value = global[name];
    } catch {
      // A getter that throws has no value to keep.
    }
    this.#constants.delete(name);
    Reflect.defineProperty(global, name, { value, writable: true, enumerable: true, configurable: true });
    return value;
  }

  /**
   * A read-only property is the fastest kind to read, but sloppy code assigns to it in silence. So a
   * name that is assigned to anywhere gets a setter that throws instead.
   * @param {string} name
   * @param {unknown} value
   */
  #makeConstant(name, value) {
    if (this.#assigned.has(name)) return this.#makeGuarded(name, () => value);
    if (
      Reflect.defineProperty(global, name, { value, writable: false, enumerable: true, configurable: true })
    ) {
      this.#constants.add(name);
    } else {
      Reflect.set(global, name, value);
    }
  }

  /**
   * @param {string} name
   * @param {() => unknown} get
   */
  #makeGuarded(name, get) {
    const set = () => {
      throw new world.TypeError("Assignment to constant variable.");
    };
    this.#constants.delete(name);
    this.#getters.add(get);
    // V8 fixes a function declaration's property for good; such a name stays a plain variable.
    if (!Reflect.defineProperty(global, name, { get, set, enumerable: true, configurable: true })) {
      Reflect.set(global, name, get());
    }
  }
}

module.exports = { Bindings, RUNTIME };
