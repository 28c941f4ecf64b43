// Loads the libraries for formulas and charts, each when the first output needs it.

import { Unreachable } from "./api.js";
import { element } from "./dom.js";

/** @type {Map<string, Promise<any>>} */
const loaded = new Map();

/**
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} load is called again after it has failed
 * @returns {Promise<T>}
 */
function once(name, load) {
  const loading = loaded.get(name) ?? load().catch(() => {
    loaded.delete(name);
    throw new Unreachable();
  });
  loaded.set(name, loading);
  return loading;
}

/**
 * Gives a chart library's text, for a frame to run. The page itself never runs it.
 * @param {string} name
 */
export function librarySource(name) {
  return once(name, async () => {
    const response = await fetch(`lib/${name}.js`);
    if (!response.ok) throw new Unreachable();
    return response.text();
  });
}

/** @returns {Promise<typeof import("../../internal/browserlib/tex.js")>} */
async function loadTeX() {
  const parts = [element("link", { rel: "stylesheet", href: "lib/katex.css" }), element("script", { src: "lib/katex.js" })];
  document.head.append(...parts);
  await Promise.all(parts.map((node) => new Promise((onload, onerror) => Object.assign(node, { onload, onerror }))));
  return import(new URL("lib/tex.js", location.href).href);
}

/**
 * Typesets the formulas in an element's text. They show as typed until then.
 * @param {HTMLElement} node
 */
export function typesetSoon(node) {
  node.classList.add("tex");
  void once("tex", loadTeX).then(({ typeset }) => typeset(node));
  return node;
}
