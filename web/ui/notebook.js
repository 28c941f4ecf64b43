// The list of cells: selection, editing commands and their keys.

import { Cell } from "./cell.js";
import { part } from "./dom.js";
import { newCell, newNotebook, writeNotebook } from "./ipynb.js";

/** @import { Channel, Message } from "./channel.js" */
/** @import { CellData, NotebookData } from "./ipynb.js" */

/**
 * @typedef {object} NotebookHost
 * @property {() => Promise<Channel>} connect gives the kernel's channel, starting a kernel if there is none
 * @property {() => unknown} interrupt
 * @property {() => void} changed
 * @property {() => unknown} ran a cell has ended
 */

export class Notebook {
  data = newNotebook();
  /** @type {Cell[]} */
  #cells = [];
  /** @type {{cell: Cell, index: number}[]} */
  #deleted = [];
  #node = part("cells", HTMLElement);
  #lastKey = "";
  #interrupt;

  /** @param {NotebookHost} host */
  constructor(host) {
    this.connect = host.connect;
    this.changed = host.changed;
    this.ran = host.ran;
    this.#interrupt = host.interrupt;
    this.#node.addEventListener("focusin", ({ target }) => {
      const selected = this.#cellAt(target);
      for (const cell of this.#cells) cell.node.classList.toggle("selected", cell === selected);
    });
    this.#node.addEventListener("keydown", (event) => {
      const cell = this.#cellAt(event.target);
      if (cell && !event.isComposing && this.#key(event, cell)) event.preventDefault();
    });
  }

  /** The language as a kernelspec names it. */
  get language() {
    const { kernelspec, language_info: info } = this.data.metadata;
    const named = kernelspec?.language ?? info?.name ?? "";
    if (named === "bash") return named;
    return /^(javascript|node|js)/i.test(named) ? "javascript" : "python";
  }

  /** @param {NotebookData} data */
  load(data) {
    this.data = data;
    this.#deleted = [];
    this.#cells = data.cells.map((cell) => new Cell(cell, this));
    this.#node.replaceChildren(...this.#cells.map((cell) => cell.node));
  }

  /** Gives the keyboard to the first cell, which is added if there is none. */
  focus() {
    const first = this.#cells[0] ?? this.#insert(new Cell(newCell(this.data, "code"), this), 0);
    if (first.editor.input.value === "") first.edit();
    else first.node.focus();
  }

  serialize() {
    return writeNotebook(this.data);
  }

  /**
   * Records the kernel in a notebook that names none, or names one of another language.
   * @param {{name: string, spec: {display_name: string, language: string}}} kernelspec
   */
  useKernel({ name, spec: { display_name, language } }) {
    const { metadata } = this.data;
    if (metadata.kernelspec && language === this.language) return;
    if (language !== this.language || !metadata.language_info) metadata.language_info = { name: language };
    metadata.kernelspec = { display_name, language, name };
    for (const cell of this.#cells) cell.editor.paint();
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  receive(message, channel) {
    if (message.header.msg_type === "update_display_data") {
      for (const cell of this.#cells) cell.outputs.update(message.content);
    }
    const parent = message.parent_header.msg_id;
    const cell = parent ? this.#cells.find((candidate) => candidate.request === parent) : undefined;
    if (!cell) return;
    cell.receive(message, channel);
    this.changed();
  }

  /**
   * @param {string} code
   * @param {number} cursor
   */
  async complete(code, cursor) {
    const reply = await (await this.connect()).request("complete_request", { code, cursor_pos: cursor }).done;
    return reply?.content;
  }

  async runAll() {
    // Code goes out in one burst, so that an error stops all the cells after it.
    await this.connect();
    await Promise.all(this.#cells.map((cell) => cell.run()));
  }

  /**
   * @param {string} type
   * @param {Cell} [beside] by default the cell goes last
   * @param {number} [offset] 0 for above, 1 for below
   */
  add(type, beside, offset = 0) {
    this.changed();
    const index = beside ? this.#cells.indexOf(beside) + offset : this.#cells.length;
    return this.#insert(new Cell(newCell(this.data, type), this), index);
  }

  /** @param {Cell} cell */
  remove(cell) {
    const index = this.#takeOut(cell);
    this.#deleted.push({ cell, index });
    (this.#cells[index] ?? this.#cells.at(-1) ?? this.add("code")).node.focus();
  }

  /**
   * @param {Cell} cell
   * @param {number} step
   */
  move(cell, step) {
    if (this.#cells[this.#cells.indexOf(cell) + step]) this.#insert(cell, this.#takeOut(cell) + step).node.focus();
  }

  /**
   * @param {Cell} cell
   * @param {string} type
   */
  convert(cell, type) {
    if (cell.data.cell_type === type) return;
    /** @type {CellData} */
    const data = { ...newCell(this.data, type), ...cell.data, cell_type: type };
    // The format forbids each type the other's fields.
    for (const field of type === "code" ? ["attachments"] : ["outputs", "execution_count"]) Reflect.deleteProperty(data, field);
    this.#insert(new Cell(data, this), this.#takeOut(cell)).node.focus();
  }

  /**
   * @param {Cell} cell
   * @param {number} index
   */
  #insert(cell, index) {
    this.#node.insertBefore(cell.node, this.#cells[index]?.node ?? null);
    this.#cells.splice(index, 0, cell);
    this.data.cells.splice(index, 0, cell.data);
    return cell;
  }

  /** @param {Cell} cell */
  #takeOut(cell) {
    const index = this.#cells.indexOf(cell);
    this.#cells.splice(index, 1);
    this.data.cells.splice(index, 1);
    cell.node.remove();
    this.changed();
    return index;
  }

  #undelete() {
    const last = this.#deleted.pop();
    if (!last) return;
    this.#insert(last.cell, last.index).node.focus();
    this.changed();
  }

  /** @param {EventTarget | null} target */
  #cellAt(target) {
    return target instanceof Node ? this.#cells.find((cell) => cell.node.contains(target)) : undefined;
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Cell} cell
   * @returns {boolean} whether the key was used
   */
  #key(event, cell) {
    const index = this.#cells.indexOf(cell);
    const control = event.ctrlKey || event.metaKey;
    if (event.key === "Enter" && (event.shiftKey || control)) {
      void cell.run();
      if (control) return true;
      const next = this.#cells[index + 1] ?? this.add("code");
      if (next.isCode) next.edit();
      else next.node.focus();
      return true;
    }
    if (event.key === "Escape") cell.node.focus();
    if (event.target !== cell.node || control) return false;

    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const twice = key === this.#lastKey;
    this.#lastKey = twice ? "" : key;
    /** @param {number} step */
    const go = (step) => (event.altKey ? this.move(cell, step) : this.#cells[index + step]?.node.focus());
    /** @type {Record<string, () => unknown>} */
    const commands = {
      Enter: () => cell.edit(),
      ArrowUp: () => go(-1),
      ArrowDown: () => go(1),
      a: () => this.add("code", cell, 0).node.focus(),
      b: () => this.add("code", cell, 1).node.focus(),
      m: () => this.convert(cell, "markdown"),
      y: () => this.convert(cell, "code"),
      e: () => cell.toggleEphemeral(),
      d: () => twice && this.remove(cell),
      z: () => this.#undelete(),
      i: () => twice && this.#interrupt(),
    };
    const command = event.altKey && key.length === 1 ? undefined : commands[key];
    command?.();
    return command !== undefined;
  }
}
