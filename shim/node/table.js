// console.table as HTML, beside the text that Node would print.
"use strict";

const { Console } = require("node:console");
const { Writable } = require("node:stream");
const { inspect, types } = require("node:util");

const MAX_ROWS = 1000;

/** @param {string} text */
const escapeHTML = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** @param {unknown} value */
const format = (value) =>
  typeof value === "string" ? value : inspect(value, { depth: 0, breakLength: Infinity, maxArrayLength: 3 });

/** @type {(tag: string, texts: string[]) => string} */
const cells = (tag, texts) => texts.map((text) => `<${tag}>${escapeHTML(text)}</${tag}>`).join("");

/**
 * @param {any} data
 * @returns {{ rows: [unknown, any][], total: number, shown: unknown }} `shown` is `data`, cut to `rows`
 */
function firstRows(data) {
  if (types.isMap(data)) {
    const rows = [...data].slice(0, MAX_ROWS);
    return { rows, total: data.size, shown: new Map(rows) };
  }
  if (types.isSet(data) || types.isMapIterator(data) || types.isSetIterator(data)) {
    const items = [.../** @type {Iterable<unknown>} */ (data)];
    const shown = items.slice(0, MAX_ROWS);
    return { rows: [...shown.entries()], total: items.length, shown };
  }
  const keys = Object.keys(data);
  /** @type {[string, unknown][]} */
  const rows = keys.slice(0, MAX_ROWS).map((key) => [key, data[key]]);
  return { rows, total: keys.length, shown: Object.fromEntries(rows) };
}

/**
 * @param {object} data
 * @param {string[]} [columns]
 * @returns {import("./bundle.js").Bundle}
 */
function tabulate(data, columns) {
  const { rows, total, shown } = firstRows(data);
  let text = "";
  const stdout = Object.assign(new Writable(), {
    write: (/** @type {string} */ chunk) => Boolean((text += chunk)),
  });
  new Console({ stdout, colorMode: false }).table(shown, columns);

  /** @type {(row: unknown) => boolean} */
  const isRecord = (row) => typeof row === "object" && row !== null;
  const names = columns
    ? Array.from(columns, String)
    : [...new Set(rows.flatMap(([, row]) => (isRecord(row) ? Object.keys(row) : [])))];
  const hasValues = rows.some(([, row]) => !isRecord(row));
  const head = cells("th", ["(index)", ...names, ...(hasValues ? ["Values"] : [])]);
  const body = rows.map(([key, row]) => {
    const fields = names.map((name) => (isRecord(row) && Object.hasOwn(row, name) ? format(row[name]) : ""));
    if (hasValues) fields.push(isRecord(row) ? "" : format(row));
    return `<tr>${cells("th", [format(key)])}${cells("td", fields)}</tr>`;
  });
  const more = total > rows.length ? `${total - rows.length} more rows` : "";
  return {
    "text/html": `<table><thead><tr>${head}</tr></thead><tbody>${body.join("")}</tbody></table>${more && `<p>${more}</p>`}`,
    "text/plain": (text + more).trimEnd(),
  };
}

module.exports = { tabulate };
