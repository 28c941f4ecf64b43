// display(), its helpers, and console.table.
"use strict";

const { isPromise } = require("node:util").types;
const { settle } = require("./awaits.js");
const bundles = require("./bundle.js");
const { Type, encode, toJSON } = require("./frames.js");
const world = require("./world.js");

/** @typedef {import("./bundle.js").Bundle} Bundle */
/**
 * @typedef {object} Options
 * @property {boolean} [raw] the value is a MIME bundle
 * @property {string | true} [id] names the output for later updates; `true` makes up a name
 * @property {string | true} [display_id] the same, as Jupyter spells it
 * @property {boolean} [update] replaces the outputs named `id`
 * @property {object} [metadata]
 * @property {number} [width]
 * @property {number} [height]
 */

const HELPERS = {
  html: "text/html",
  markdown: "text/markdown",
  latex: "text/latex",
  text: "text/plain",
  svg: "image/svg+xml",
  png: "image/png",
  jpeg: "image/jpeg",
  json: "application/json",
};

/**
 * @param {InstanceType<typeof import("./channel.js").Channel>} channel
 * @param {(target: object, name: string, value: unknown) => void} define
 */
function installDisplay(channel, define) {
  /**
   * Shows what `build` makes of a value.
   * @param {(value: any) => Bundle | Promise<unknown>} build
   * @param {unknown} value
   * @param {Options} options
   * @returns {object | undefined} a handle, if the output has a new id
   */
  function show(build, value, options) {
    const wanted = options.id ?? options.display_id;
    const id = wanted === true ? require("node:crypto").randomUUID() : String(wanted ?? "");
    if (options.update && !id)
      throw new world.TypeError("An update needs the output's id: pass { id, update: true }.");
    const { width, height, metadata } = options;
    if (metadata != null && !bundles.stringify(metadata).startsWith("{")) {
      throw new world.TypeError("The metadata of an output must be an object.");
    }
    /** @param {Bundle} bundle */
    const send = (bundle) => {
      const images = width || height ? Object.keys(bundle).filter((type) => type.startsWith("image/")) : [];
      const sizes = Object.fromEntries(images.map((type) => [type, { width, height }]));
      const fields = { metadata: { ...sizes, ...metadata }, display_id: id, update: Boolean(options.update) };
      channel.sendFenced(
        encode(Type.display, channel.owner, [bundles.stringify(fields), bundles.serialize(bundle)]),
      );
    };
    const built = build(value);
    if (!isPromise(built)) send(/** @type {Bundle} */ (built));
    else settle(built, (settled) => send(bundles.complete(settled, value)), rethrow);
    if (!id || options.update) return undefined;
    const handle = { id };
    define(handle, "update", (/** @type {unknown} */ next, /** @type {Options} */ more) => {
      show(build, next, { ...options, ...more, id, update: true });
    });
    // As a cell's last value, a handle would only repeat what was just shown.
    Object.defineProperty(handle, bundles.SILENT, { value: true });
    return handle;
  }

  /**
   * @param {unknown} value
   * @param {Options} [options]
   */
  function display(value, options) {
    // As a callback of forEach, it gets an index here.
    const given = typeof options === "object" && options ? options : {};
    return show(given.raw ? bundles.fromRaw : bundles.represent, value, given);
  }
  for (const [name, type] of Object.entries(HELPERS)) {
    const helper = (/** @type {unknown} */ data, /** @type {Options} */ options) =>
      show((next) => bundles.ofType(type, next), data, typeof options === "object" && options ? options : {});
    Object.defineProperty(helper, "name", { value: name });
    Object.assign(display, { [name]: helper });
  }
  /** @param {{ wait?: boolean } | boolean} [options] with `wait`, the old output stays until new output comes */
  display.clear = function clear(options) {
    const wait = Boolean(typeof options === "object" ? options?.wait : options);
    channel.sendFenced(encode(Type.clear, channel.owner, [toJSON({ wait })]));
  };
  define(world.global, "display", display);

  const { console } = world.global;
  console.clear = () => display.clear();
  /** @type {(data: unknown, columns?: string[]) => void} */
  console.table = function table(data, columns) {
    if (typeof data !== "object" || !data) console.log(data);
    else show(() => require("./table.js").tabulate(data, columns), data, {});
  };
}

/** @param {unknown} error */
function rethrow(error) {
  throw error;
}

module.exports = { installDisplay };
