// Terminal text: colours, carriage returns and backspaces.

import { element } from "./dom.js";

const palette = ["muted", "red", "green", "yellow", "blue", "magenta", "cyan", "muted"];

/* eslint-disable no-control-regex -- escape sequences are made of control characters */
const escapes = /\x1b(?:\[([0-9;:?]*)([@-~])|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][A-Z0-9])/g;
const erased = /[^\n\x08]\x08/gu;
/* eslint-enable no-control-regex */

/**
 * Appends new output to old as a terminal shows it: text after a carriage return replaces its line.
 * Only the last line is ever read again, so a long output costs no more to add to than a short one.
 * @param {string[]} pieces of the old text; the new text is added to them
 * @param {string} added
 */
export function appendText(pieces, added) {
  if (!pieces.at(-1)?.endsWith("\r") && !added.includes("\r") && !added.includes("\b")) {
    pieces.push(added);
    return pieces;
  }
  let tail = added;
  for (let piece; (piece = pieces.pop()) !== undefined; ) {
    const start = piece.lastIndexOf("\n") + 1;
    tail = piece.slice(start) + tail;
    if (start === 0) continue;
    pieces.push(piece.slice(0, start));
    break;
  }
  tail = tail.replace(/\r+/g, "\r").replaceAll("\r\n", "\n");
  for (let pass = 0; pass < 256 && tail.includes("\b"); pass++) tail = tail.replace(erased, "");
  pieces.push(tail.split("\n").map((line) => line.slice(line.slice(0, -1).lastIndexOf("\r") + 1)).join("\n"));
  return pieces;
}

/** @param {number} index in the 256-colour table */
function indexedColour(index) {
  if (index < 16) return `var(--${palette[index % 8]})`;
  if (index > 231) return `rgb(${Array(3).fill(8 + (index - 232) * 10)})`;
  const levels = [36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6);
  return `rgb(${levels.map((level) => (level ? 55 + level * 40 : 0))})`;
}

/**
 * Applies one "select graphic rendition" sequence.
 * @param {Record<string, string>} style
 * @param {number[]} codes
 */
function restyle(style, codes) {
  const next = () => codes.shift() ?? 0;
  const extended = () => (next() === 5 ? indexedColour(next()) : `rgb(${next()},${next()},${next()})`);
  // Programs pick colours for one background, so they are shifted to stay readable on both.
  /** @param {string} colour */
  const ink = (colour) => `light-dark(oklch(from ${colour} min(l, 0.56) c h), oklch(from ${colour} max(l, 0.72) c h))`;
  /** @param {string} colour */
  const wash = (colour) => `color-mix(in srgb, ${colour} 28%, transparent)`;
  while (codes.length > 0) {
    const code = next();
    if (code === 0) for (const key of Object.keys(style)) style[key] = "";
    else if (code === 1) style.fontWeight = "700";
    else if (code === 2) style.opacity = "0.7";
    else if (code === 3 || code === 23) style.fontStyle = code === 3 ? "italic" : "";
    else if (code === 4 || code === 24) style.textDecoration = code === 4 ? "underline" : "";
    else if (code === 22) style.fontWeight = style.opacity = "";
    else if (code === 38) style.color = ink(extended());
    else if (code === 48) style.backgroundColor = wash(extended());
    else if (code === 39) style.color = "";
    else if (code === 49) style.backgroundColor = "";
    else if ((code >= 30 && code < 38) || (code >= 90 && code < 98)) style.color = indexedColour(code % 10);
    else if ((code >= 40 && code < 48) || (code >= 100 && code < 108)) style.backgroundColor = wash(indexedColour(code % 10));
  }
}

/**
 * Turns text into styled spans. Sequences other than colours are dropped.
 * @param {string} text
 */
export function renderAnsi(text) {
  const fragment = document.createDocumentFragment();
  /** @type {Record<string, string>} */
  const style = {};
  /** @param {string} run */
  const add = (run) => {
    if (run) Object.assign(fragment.appendChild(element("span", {}, run)).style, style);
  };
  let done = 0;
  for (const match of text.matchAll(escapes)) {
    add(text.slice(done, match.index));
    done = match.index + match[0].length;
    if (match[2] === "m") restyle(style, (match[1] ?? "").split(/[;:]/).map(Number));
  }
  add(text.slice(done));
  return fragment;
}
