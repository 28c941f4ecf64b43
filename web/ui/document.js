// The notebook's file: its name, where it came from, and whether it has been saved.

import { messageOf, Refusal } from "./api.js";
import { confirmLoss, download, part, toast } from "./dom.js";
import { newNotebook, readNotebook } from "./ipynb.js";

/** @import { Files, Place } from "./files.js" */
/** @import { NotebookData } from "./ipynb.js" */
/** @import { Notebook, NotebookState } from "./notebook.js" */

/**
 * @typedef {{place: Place, path: string, modified: string}} Home the file in a workspace that Save writes
 * @typedef {{name: string, edited: boolean, home?: Home}} DocumentState
 *
 * @typedef {object} DocumentHost
 * @property {() => void} changed
 * @property {() => void} opened another notebook is shown
 */

export class Document {
  #name = part("name", HTMLInputElement);
  #unsaved = part("unsaved", HTMLElement);
  /** @type {Home | undefined} */
  #home;
  #edits = 0;
  /** Saves go one at a time, or the second would take the first for someone else's. */
  #saving = Promise.resolve();
  #notebook;
  #files;
  #host;

  /**
   * @param {Notebook} notebook
   * @param {Files} files
   * @param {DocumentHost} host
   */
  constructor(notebook, files, host) {
    this.#notebook = notebook;
    this.#files = files;
    this.#host = host;
  }

  /** @returns {DocumentState} */
  get state() {
    return { name: this.#name.value, edited: !this.#unsaved.hidden, home: this.#home };
  }

  /** The folder in the workspace that the notebook's own paths start from. */
  get folder() {
    return this.#home?.path.replace(/[^/]*$/, "") ?? "";
  }

  markEdited() {
    this.#edits++;
    if (this.#unsaved.hidden) this.#unsaved.hidden = false;
    this.#host.changed();
  }

  /**
   * @param {DocumentState} [state]
   * @param {NotebookData} [data]
   * @param {NotebookState} [notebookState]
   */
  restore(state = { name: "Untitled.ipynb", edited: false }, data = newNotebook(), notebookState = undefined) {
    this.#edits++;
    this.#name.value = state.name;
    this.#home = state.home;
    this.#notebook.load(data, notebookState);
    this.#notebook.focus();
    this.#unsaved.hidden = !state.edited;
  }

  async openNew() {
    if (!(await this.#mayDiscard())) return;
    this.restore();
    this.#host.opened();
  }

  /**
   * @param {string} name
   * @param {Blob} content
   * @param {Home} [home]
   */
  async open(name, content, home) {
    let data;
    try {
      data = readNotebook(await content.arrayBuffer());
    } catch (error) {
      throw new Error(`${name} cannot be opened: ${messageOf(error)}`, { cause: error });
    }
    if (!(await this.#mayDiscard())) return;
    this.restore({ name, edited: false, home }, data);
    this.#host.opened();
  }

  /** Writes the notebook back to its workspace, or downloads one that is in none. */
  save() {
    return this.#inTurn(async () => this.#home?.place);
  }

  /** Puts the notebook in the workspace that is shown, where later saves go too. */
  store() {
    return this.#inTurn(() => this.#files.ensurePlace());
  }

  /** @param {() => Promise<Place | undefined>} choosePlace */
  #inTurn(choosePlace) {
    const saved = this.#saving.then(async () => this.#saveIn(await choosePlace()));
    this.#saving = saved.catch(() => {}); // the caller reports it
    return saved;
  }

  /**
   * A notebook counts as saved only where it lasts. So it is downloaded too, unless the workspace keeps it.
   * @param {Place | undefined} place
   */
  async #saveIn(place) {
    const path = `${(this.#name.value.trim() || "Untitled").replace(/\.ipynb$/, "")}.ipynb`;
    const [text, edits, home, { data }] = [this.#notebook.serialize(), this.#edits, this.#home, this.#notebook];
    this.#name.value = path;
    let lasts = false;
    if (place) {
      try {
        const seen = home?.path === path && home.place.address === place.address ? home.modified : undefined;
        const written = await this.#files.write(place, path, text, seen);
        if (!written) return;
        if (data === this.#notebook.data) this.#home = { place, path, modified: written.modified };
        lasts = !place.endsWhen;
        toast(lasts ? `${path} is saved in the workspace.` : `${path} is in the workspace until ${place.endsWhen}. A copy was downloaded.`);
      } catch (error) {
        if (error instanceof Refusal && error.status === 404 && this.#home === home) this.#home = undefined;
        toast(`${path} was downloaded, since it could not be saved in the workspace. ${messageOf(error)}`, true);
      }
    }
    if (!lasts) download(path.replace(/.*\//, ""), text);
    if (edits === this.#edits) this.#unsaved.hidden = true;
    this.#host.changed();
  }

  async #mayDiscard() {
    return this.#unsaved.hidden || confirmLoss("Discard your changes?", `${this.#name.value} has changes that were not saved.`, "Discard");
  }
}
