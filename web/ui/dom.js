// Small helpers for building elements. Text always enters the page as text nodes, never as markup.

/** @type {Record<string, string>} */
const glyphs = {
  close: "M6 6l12 12M18 6L6 18",
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  file: "M14 3H6v18h13V8zM14 3v5h5",
  folder: "M3 19V5h6l2 3h10v11z",
  forward: "M4 6l8 6-8 6zM13 6l8 6-8 6z",
  keyboard: "M2 6h20v13H2zM6 10h.1M10 10h.1M14 10h.1M18 10h.1M8 15h8",
  menu: "M4 6h16M4 12h16M4 18h16",
  play: "M7 5l12 7-12 7z",
  plus: "M12 5v14M5 12h14",
  power: "M12 3v9M6.5 6.5a8 8 0 1 0 11 0",
  restart: "M4 4v5h5M4.6 9A8 8 0 1 1 4 13",
  save: "M4 4h13l3 3v13H4zM8 4v5h7M8 20v-6h8v6",
  stop: "M7 7h10v10H7z",
  text: "M5 7V5h14v2M12 5v14M9 19h6",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "M12 19V5M6 11l6-6 6 6",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
};

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string>} [attributes]
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * Finds a part of index.html.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function part(id, type) {
  const node = document.getElementById(id);
  if (!(node instanceof type)) throw new Error(`The page has no #${id}.`);
  return node;
}

/** @param {string} name */
export function glyph(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", `glyph ${name}-glyph`);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", glyphs[name] ?? "");
  return svg;
}

/**
 * @param {string} name of the glyph
 * @param {string} label
 * @param {() => unknown} action
 */
export function iconButton(name, label, action) {
  const button = element("button", { class: "icon", "aria-label": label, title: label }, glyph(name));
  button.addEventListener("click", action);
  return button;
}

/**
 * @param {string} text
 * @param {boolean} [failed]
 */
export function toast(text, failed = false) {
  const toasts = part("toasts", HTMLElement);
  if ([...toasts.children].some((other) => other.textContent === text)) return;
  const node = element("div", { class: failed ? "toast failed" : "toast" }, element("span", {}, text));
  node.append(iconButton("close", "Dismiss", () => node.remove()));
  toasts.append(node);
  // A failure stays until it is dismissed, or until later ones push it out.
  if (!failed) setTimeout(() => node.remove(), 4000);
  if (toasts.children.length > 4) toasts.firstElementChild?.remove();
}

/**
 * Shows what happened to the kernel above the cells, until it is dismissed or a cell is run.
 * @param {string} text empty to hide it
 */
export function announce(text) {
  part("notice-text", HTMLElement).textContent = text;
  part("notice", HTMLElement).hidden = text === "";
}

/**
 * Calls an action at a click, but not at the second of a double click.
 * @param {HTMLElement} node
 * @param {() => unknown} action
 */
export function onSingleClick(node, action) {
  node.addEventListener("click", (event) => event.detail < 2 && action());
  return node;
}

/**
 * Returns a function that has work done soon. The longer the work takes, the more seldom it is done,
 * so that a flood of calls leaves the page most of its time.
 * @param {() => void} work
 * @param {number} leastDelay in milliseconds
 */
export function throttled(work, leastDelay) {
  let due = false;
  let took = 0;
  const run = () => {
    const start = performance.now();
    due = false;
    work();
    took = performance.now() - start;
  };
  return () => {
    if (!due) setTimeout(run, Math.max(leastDelay, 8 * took));
    due = true;
  };
}

/**
 * Makes nodes the children of parent. Those that are in place are not moved, so they keep their
 * focus, and frames do not load again.
 * @param {Element} parent
 * @param {Element[]} nodes
 */
export function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  for (const [i, node] of nodes.entries()) {
    if (parent.children[i] !== node) parent.insertBefore(node, parent.children[i] ?? null);
  }
}

/** There is one dialog, so a question waits for the last one's answer. */
let lastAnswer = Promise.resolve(false);

/**
 * Asks before something is lost.
 * @param {string} title
 * @param {string} text
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmLoss(title, text, verb) {
  const ask = async () => {
    part("confirm-title", HTMLElement).textContent = title;
    part("confirm-text", HTMLElement).textContent = text;
    part("confirm-yes", HTMLElement).textContent = verb;
    return (await showDialog("confirm")) === "yes";
  };
  return (lastAnswer = lastAnswer.then(ask));
}

/**
 * Shows a dialog until it closes, and gives the value of the button that closed it.
 * @param {string} id
 * @returns {Promise<string>}
 */
export function showDialog(id) {
  const dialog = part(id, HTMLDialogElement);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/**
 * Hands bytes to the browser as a download. A blob's URL has the page's origin, so its type must
 * be one that no browser renders.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {number} bytes */
export function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const value = bytes / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 7200) return `${Number((seconds / 60).toFixed(1))} min`;
  return `${Number((seconds / 3600).toFixed(1))} h`;
}

/** An id for a cell, message or connection. crypto.randomUUID is missing on plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
