// JSON that comes back as it went in. JavaScript rounds big integers, writes 1.0 as 1, refuses Python's
// NaN, and reorders keys that look like integers. So each of those is kept as a string with a mark
// that no cell can know, and the mark comes off on the way out.

import { randomId } from "./dom.js";

const numberMark = `number-${randomId()}:`;
const keyMark = `key-${randomId()}:`;

/**
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  const tokens = /"(\d+"\s*:)?|(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|-?Infinity|NaN)(?!\s*:)/g;
  let marked = "";
  let done = 0;
  for (let match; (match = tokens.exec(text)); ) {
    const [token, integerKey] = match;
    if (token === '"') {
      tokens.lastIndex = stringEnd(text, tokens.lastIndex);
    } else if (integerKey || JSON.stringify(Number(token)) !== token) {
      marked += text.slice(done, match.index) + (integerKey ? `"${keyMark}${integerKey}` : `"${numberMark}${token}"`);
      done = tokens.lastIndex;
    }
  }
  return JSON.parse(marked + text.slice(done));
}

/**
 * Finds the index after a string's closing quote. A pattern would overflow on megabytes of escapes.
 * @param {string} text
 * @param {number} from
 */
function stringEnd(text, from) {
  for (let quote = text.indexOf('"', from); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let slashes = 0;
    while (text[quote - 1 - slashes] === "\\") slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/**
 * Cuts text after the JSON object that it starts with.
 * @param {string} text
 */
export function leadingObject(text) {
  for (let at = 0, depth = 0; at < text.length; at++) {
    if (text[at] === '"') at = stringEnd(text, at + 1) - 1;
    else if (text[at] === "{") depth++;
    else if (text[at] === "}" && --depth === 0) return text.slice(0, at + 1);
  }
  return text;
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export function stringifyExactly(value, indent) {
  return JSON.stringify(value, null, indent).replace(new RegExp(`"${numberMark}([^"]*)"|${keyMark}`, "g"), "$1");
}

/**
 * The value of a number from parseExactly, or NaN.
 * @param {unknown} value
 */
export function numberOf(value) {
  return Number(String(value).replace(numberMark, ""));
}
