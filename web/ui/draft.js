// Keeps the notebook, and its place in each kernel's messages, over a reload.
//
// The tab's sessionStorage can be written as the page goes, but holds only about 5 MB. IndexedDB holds
// more, but a last write there may not land. So a large draft goes to IndexedDB as it changes, and the
// tab keeps an outline with the latest code. What a kernel sent after the older copy is replayed.

import { randomId, toast } from "./dom.js";
import { parseExactly, stringifyExactly } from "./exactjson.js";
import { joinLines, newCell, newNotebook } from "./ipynb.js";

/** @import { DocumentState } from "./document.js" */
/** @import { NotebookData } from "./ipynb.js" */
/** @import { KernelsState } from "./kernels.js" */
/** @import { NotebookState } from "./notebook.js" */

/**
 * @typedef {object} Draft
 * @property {DocumentState} file
 * @property {NotebookData} data
 * @property {NotebookState} notebook
 * @property {KernelsState} kernels
 */

const version = 2;
const draftKey = "kern-kernel.draft";
const store = "drafts";
/** Longer drafts, in characters, go to IndexedDB. */
const maxInTab = 1 << 20;
/** A cell's source that is longer, as one with an embedded picture is, stays out of an outline. */
const maxOutlinedSource = 100000;
/** A tab that is closed leaves its copy behind, for this many milliseconds. */
const keptFor = 7 * 24 * 3600 * 1000;

/** Names this tab's copy in IndexedDB. */
let id = randomId();
let hasCopy = false;
/** @type {IDBDatabase | undefined} */
let database;

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T | undefined>}
 */
const resultOf = (request) => new Promise((resolve) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => resolve(undefined) }));

async function openDatabase() {
  const opening = indexedDB.open("kern-kernel", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(store).createIndex("written", "written");
  database = await resultOf(opening);
}

async function pruneCopies() {
  const copies = database?.transaction(store, "readwrite").objectStore(store);
  const stale = copies && (await resultOf(copies.index("written").getAllKeys(IDBKeyRange.upperBound(Date.now() - keptFor))));
  for (const key of stale ?? []) copies?.delete(key);
}

/** @param {string | undefined} text undefined deletes the copy */
function writeCopy(text) {
  if (!database || (!text && !hasCopy)) return;
  const transaction = database.transaction(store, "readwrite");
  if (text) transaction.objectStore(store).put({ text, written: Date.now() }, id);
  else transaction.objectStore(store).delete(id);
  transaction.commit();
  hasCopy = Boolean(text);
}

/**
 * @param {Draft} draft
 * @param {boolean} leaving whether the page is going; a duplicate of a live tab must not take its place
 */
export function keepDraft(draft, leaving) {
  const whole = stringifyExactly({ version, id, leaving, ...draft });
  const fits = whole.length <= maxInTab;
  /** @param {boolean} withCode */
  const outline = (withCode) => stringifyExactly({ version, id, leaving, outline: outlineOf(draft, withCode) });
  if (!keepInTab(fits ? whole : outline(true))) keepInTab(outline(false));
  writeCopy(fits ? undefined : whole);
}

/**
 * @param {string} text
 * @returns {boolean} whether there was room
 */
function keepInTab(text) {
  try {
    sessionStorage.setItem(draftKey, text);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {Draft} draft
 * @param {boolean} withCode
 */
function outlineOf({ file, data, notebook, kernels }, withCode) {
  const cells = data.cells.map(({ cell_type, metadata, source }, index) => {
    const { key, runs, shown } = notebook.cells[index] ?? { key: "", runs: [] };
    const isShort = withCode && joinLines(source).length <= maxOutlinedSource;
    return { key, runs, shown, data: { cell_type, ...(isShort && { metadata, source }) } };
  });
  const { kernelspec, language_info } = data.metadata;
  return { file, kernels, cells, metadata: { kernelspec, language_info }, namedKernel: notebook.namedKernel };
}

/**
 * Brings the copy up to date with an outline that is at least as new.
 * @param {ReturnType<typeof outlineOf>} outline
 * @param {Draft | undefined} copy
 * @returns {Draft}
 */
function merge({ file, kernels, cells, metadata, namedKernel }, copy) {
  const old = new Map(copy?.notebook.cells.map((state, index) => [state.key, { state, data: copy.data.cells[index] }]));
  const isSame = cells.some(({ key }) => old.has(key));
  if (!isSame) toast("The notebook's code is back, but the browser did not keep its outputs.", true);
  const data = isSame && copy ? copy.data : newNotebook();
  Object.assign(data.metadata, metadata);
  data.cells = cells.map((cell) => ({ ...(old.get(cell.key)?.data ?? newCell(data, cell.data.cell_type)), ...cell.data }));
  const states = cells.map(({ key, runs, shown }) => {
    const state = old.get(key)?.state ?? { key, runs: [] };
    const known = new Set([state.shown?.id, ...state.runs.map((run) => run.id)]);
    for (const run of shown ? [shown, ...runs] : runs) {
      if (!known.has(run.id)) state.runs.push({ id: run.id, address: run.address });
      known.add(run.id);
    }
    return state;
  });
  const positions = isSame && copy ? copy.kernels.channels : [];
  const channels = kernels.channels.map((now) => positions.find(({ session }) => session === now.session) ?? { ...now, lastId: "" });
  return { file, data, notebook: { cells: states, widgets: copy?.notebook.widgets, namedKernel }, kernels: { ...kernels, channels } };
}

/**
 * Gives what this tab had before a reload, if anything.
 * @returns {Promise<Draft | undefined>}
 */
export async function takeDraft() {
  const opened = openDatabase().then(pruneCopies, () => {}); // without it, a large draft keeps only its code
  const kept = parseExactly(sessionStorage.getItem(draftKey) ?? "null");
  if (!kept) return undefined;
  if (kept.version !== version) {
    return { file: { name: kept.name, edited: !kept.saved }, data: kept.data, notebook: { cells: [], namedKernel: true }, kernels: { channels: [] } };
  }
  let draft = kept;
  if (kept.outline) {
    await opened;
    const copy = database && (await resultOf(database.transaction(store).objectStore(store).get(kept.id)));
    draft = merge(kept.outline, copy && parseExactly(copy.text));
  }
  if (kept.leaving) [id, hasCopy] = [kept.id, Boolean(kept.outline)];
  else draft.kernels.channels = [];
  return draft;
}
