// Reads and writes .ipynb files. The page edits the parsed document in place, so fields that it does
// not know survive, and numbers keep the digits that they came with.

import { randomId } from "./dom.js";
import { parseExactly, stringifyExactly } from "./exactjson.js";

/**
 * @typedef {Record<string, any> & {output_type: string}} Output
 * @typedef {Record<string, any> & {cell_type: string, metadata: Record<string, any>}} CellData
 * @typedef {{cells: CellData[], metadata: Record<string, any>, nbformat: number, nbformat_minor: number}} NotebookData
 */

/**
 * The format stores text as a string or as a list of lines.
 * @param {unknown} value
 * @returns {string}
 */
export function joinLines(value) {
  if (Array.isArray(value)) return value.join("");
  return typeof value === "string" ? value : "";
}

/** @param {string} text */
export function splitLines(text) {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** @returns {NotebookData} */
export function newNotebook() {
  return { cells: [], metadata: {}, nbformat: 4, nbformat_minor: 5 };
}

/**
 * @param {NotebookData} notebook
 * @param {string} type
 * @returns {CellData}
 */
export function newCell(notebook, type) {
  const id = notebook.nbformat_minor >= 5 ? { id: randomId().slice(0, 8) } : {};
  return type === "code"
    ? { cell_type: type, execution_count: null, ...id, metadata: {}, outputs: [], source: [] }
    : { cell_type: type, ...id, metadata: {}, source: [] };
}

/** @param {unknown} value */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * Reads a file's bytes, or throws an error that says what the file is instead.
 * @param {ArrayBuffer} bytes
 * @returns {NotebookData}
 */
export function readNotebook(bytes) {
  const text = decode(bytes);
  let notebook;
  try {
    notebook = parseExactly(text);
  } catch (error) {
    throw new Error(whyNotJSON(text, error), { cause: error });
  }
  if (notebook?.nbformat < 4) throw new Error("it is in an old format. Convert it: jupyter nbconvert --to notebook FILE");
  if (notebook?.nbformat !== 4 || !Array.isArray(notebook.cells)) throw new Error("it is JSON, but not a version 4 notebook.");
  if (!isObject((notebook.metadata ??= {}))) throw new Error("its metadata is not an object.");
  for (const [index, cell] of notebook.cells.entries()) {
    const outputs = cell?.outputs ?? [];
    if (!isObject(cell) || !isObject((cell.metadata ??= {})) || !Array.isArray(outputs) || !outputs.every(isObject)) {
      throw new Error(`its cell ${index + 1} is malformed.`);
    }
  }
  return notebook;
}

/** @param {ArrayBuffer} bytes */
function decode(bytes) {
  const [first, second] = new Uint8Array(bytes);
  let encoding = "utf-8";
  if (first === 0xff || second === 0) encoding = "utf-16le";
  else if (first === 0xfe || first === 0) encoding = "utf-16be";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (error) {
    throw new Error("it is not UTF-8 or UTF-16 text.", { cause: error });
  }
}

/**
 * @param {string} text
 * @param {unknown} error
 */
function whyNotJSON(text, error) {
  if (text.trim() === "") return "it is empty.";
  if (/^<{7} /m.test(text)) return "it has merge-conflict markers. Resolve the conflict first.";
  if (text.startsWith("version https://git-lfs")) return "it is a Git LFS pointer. Run git lfs pull.";
  if (text.trimStart().startsWith("<")) return "it is a saved web page. Download the raw file.";
  return `it is cut off, or not JSON (${error instanceof Error ? error.message : error}).`;
}

/**
 * Lays the document out as Jupyter does.
 * @param {NotebookData} notebook
 */
export function writeNotebook(notebook) {
  return `${stringifyExactly(notebook, 1)}\n`;
}
