// The sources of recent cells, for stack traces and for Jupyter's history_request.
"use strict";

const MAX_CELLS = 10_000;
const MAX_CHARACTERS = 8 << 20;
const SESSION = 1;

/**
 * @typedef {object} Source
 * @property {string} name what stack traces call the cell
 * @property {string} [file] what tracebacks call it instead, if it is a whole script
 * @property {string} code
 * @property {number} count
 * @property {boolean} stored whether history_request lists it
 * @property {string | null} output
 * @property {import("./rewrite.js").Shift[] | undefined} shifts
 */

class History {
  /** @type {Map<string, Source>} */
  #recent = new Map();
  /** @type {Map<string, Source>} the generation before, which is dropped whole when `recent` is full */
  #older = new Map();
  #characters = 0;
  #serial = 0;

  /**
   * @param {string} code
   * @param {number} count
   * @param {boolean} stored
   * @returns {Source}
   */
  add(code, count, stored) {
    if (this.#recent.size >= MAX_CELLS / 2 || this.#characters >= MAX_CHARACTERS / 2) {
      [this.#older, this.#recent, this.#characters] = [this.#recent, new Map(), 0];
    }
    let name = `In[${count}]`;
    // A cell that takes no number of its own must not hide the one that does.
    if (this.find(name) || (!stored && this.#recent.size)) name = `In[${count}.${++this.#serial}]`;
    /** @type {Source} */
    const source = { name, code, count, stored, output: null, shifts: undefined };
    this.#recent.set(name, source);
    this.#characters += code.length;
    return source;
  }

  /** @param {string} name */
  find(name) {
    return this.#recent.get(name) ?? this.#older.get(name);
  }

  /** Oldest first. */
  cells() {
    return [...this.#older.values(), ...this.#recent.values()];
  }

  /** @param {Record<string, any>} request the content of a history_request */
  query({ hist_access_type: access, n, session, start, stop, pattern, unique, output }) {
    let cells = this.cells().filter((cell) => cell.stored);
    if (access === "range") {
      const isCurrent = !session || session === SESSION;
      cells = cells.filter(({ count }) => isCurrent && count >= (start ?? 0) && (!stop || count < stop));
    } else {
      if (access === "search") cells = cells.filter(({ code }) => matchesGlob(String(pattern ?? "*"), code));
      if (unique)
        cells = [...new Map(cells.map((cell) => [cell.code, cell])).values()].sort(
          (a, b) => a.count - b.count,
        );
      if (typeof n === "number") cells = cells.slice(Math.max(cells.length - n, 0));
    }
    return cells.map((cell) => [SESSION, cell.count, output ? [cell.code, cell.output] : cell.code]);
  }
}

/**
 * Matches `*` and `?` without the backtracking of a regular expression.
 * @param {string} pattern
 * @param {string} text
 */
function matchesGlob(pattern, text) {
  let [p, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (pattern[p] === "*") [star, resume] = [p++, t];
    else if (pattern[p] === "?" || pattern[p] === text[t]) [p, t] = [p + 1, t + 1];
    else if (star >= 0) [p, t] = [star + 1, ++resume];
    else return false;
  }
  while (pattern[p] === "*") p++;
  return p === pattern.length;
}

module.exports = { History, matchesGlob };
