// Answers `complete`: names, properties, keys, and the modules and files that a string may name.
"use strict";

const { readdirSync } = require("node:fs");
const { builtinModules } = require("node:module");
const { resolve } = require("node:path");
const { isProxy, isTypedArray } = require("node:util").types;
const { RUNTIME } = require("./bindings.js");
const { IDENTIFIER, lookUp, nameStart, toOffset, trailingExpression } = require("./lookup.js");
const { global } = require("./world.js");

/** @typedef {InstanceType<typeof import("./kernel.js").Kernel>} Kernel */

const MAX_MATCHES = 1000;
/** Listing the keys of a longer array would list every index too. */
const MAX_LISTED_LENGTH = 10_000;
const KEYWORDS =
  `async await break case catch class const continue default delete else export extends false finally for
  function if import instanceof let new null return static super switch this throw true try typeof var void while yield`.split(
    /\s+/,
  );

/**
 * @param {unknown} value
 * @param {boolean} inherited
 */
function propertyNames(value, inherited) {
  /** @type {string[][]} */
  const names = [];
  for (
    let object = value == null ? null : Object(value);
    object && !isProxy(object);
    object = Object.getPrototypeOf(object)
  ) {
    const isLong =
      object === value || typeof value === "string"
        ? isTypedArray(object) || Object.getOwnPropertyDescriptor(object, "length")?.value > MAX_LISTED_LENGTH
        : false;
    names.push(isLong ? ["length"] : Object.getOwnPropertyNames(object));
    if (!inherited) break;
  }
  return names.flat();
}

/**
 * @param {string} folder
 * @returns {string[]} its entries, with a slash after each folder
 */
function list(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true }).map(
      (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
    );
  } catch {
    return [];
  }
}

/** @param {string} typed a path so far */
function paths(typed) {
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const wantsHidden = typed[folder.length] === ".";
  return list(resolve(folder)).flatMap((name) => (wantsHidden || name[0] !== "." ? [folder + name] : []));
}

/** @param {Kernel} kernel */
function packages({ modules }) {
  const folders = [
    `${modules.folder}/node_modules`,
    ...(process.env.NODE_PATH ?? "").split(":").filter(Boolean),
  ];
  const installed = folders.flatMap((folder) =>
    list(folder).flatMap((name) =>
      name[0] === "@" ? list(`${folder}/${name}`).map((inner) => name + inner) : [name],
    ),
  );
  const builtins = builtinModules.filter((name) => !/^_|^internal\//.test(name));
  return [
    ...installed.filter((name) => name[0] !== ".").map((name) => name.replace(/\/$/, "")),
    ...builtins.flatMap((name) => (name.startsWith("node:") ? [name] : [name, `node:${name}`])),
  ];
}

/**
 * @param {string} line
 * @returns {number} where the string that is open at the line's end has its quote, -1 if none is, or -2 in a comment
 */
function openQuote(line) {
  let open = -1;
  for (let at = 0; at < line.length; at++) {
    if (line[at] === "\\") at++;
    else if (open >= 0) open = line[at] === line[open] ? -1 : open;
    else if (line[at] === '"' || line[at] === "'") open = at;
    else if (line.startsWith("//", at)) return -2;
  }
  return open;
}

/**
 * @param {Kernel} kernel
 * @param {string} before the code before the cursor
 * @returns {{ typed: string, candidates: string[] }}
 */
function propose(kernel, before) {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const quote = openQuote(line);
  if (quote === -2) return { typed: "", candidates: [] };
  if (quote >= 0) {
    const [head, typed] = [line.slice(0, quote).trimEnd(), line.slice(quote + 1)];
    const isModule = /\b(?:(?:require|import)\s*\(|from|import)$/.test(head.slice(-40));
    if (isModule && !/^[./]/.test(typed)) return { typed, candidates: packages(kernel) };
    const holder =
      head.endsWith("[") && lookUp(kernel.bindings, trailingExpression(head.replace(/(?:\?\.)?\[$/, "")));
    if (!holder) return { typed, candidates: paths(typed) };
    return {
      typed,
      candidates: propertyNames(holder.value, false).filter(
        (key) => !/[\\\n]/.test(key) && !key.includes(line[quote]),
      ),
    };
  }
  const start = nameStart(before, before.length);
  const [head, typed] = [before.slice(0, start).trimEnd(), before.slice(start)];
  let names;
  if (head.endsWith(".") && !head.endsWith("...")) {
    const expression = trailingExpression(head.slice(0, head.endsWith("?.") ? -2 : -1));
    names = /^\d+$/.test(expression) ? [] : propertyNames(lookUp(kernel.bindings, expression)?.value, true);
  } else {
    // The cell's own names have no value yet, and are wanted all the same.
    const declared = Array.from(
      head.matchAll(/\b(?:const|let|var|class|function)\s+([\p{ID_Continue}$]+)/gu),
      (match) => match[1],
    );
    names = [
      ...Object.getOwnPropertyNames(global).filter((name) => name !== RUNTIME),
      ...KEYWORDS,
      ...declared,
    ];
  }
  return {
    typed,
    candidates: names.filter((name) => IDENTIFIER.test(name) && (typed !== "" || !name.startsWith("__"))),
  };
}

/**
 * @param {Kernel} kernel
 * @param {string} code
 * @param {number} cursor in code points
 */
function complete(kernel, code, cursor) {
  const before = code.slice(0, toOffset(code, cursor));
  const { typed, candidates } = propose(kernel, before);
  const matches = [...new Set(candidates.filter((name) => name.startsWith(typed)))]
    .sort()
    .slice(0, MAX_MATCHES);
  const end = [...before].length;
  return { matches, cursor_start: end - [...typed].length, cursor_end: end, metadata: {} };
}

module.exports = { complete };
