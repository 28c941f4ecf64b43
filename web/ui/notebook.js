// The list of cells: selection, editing commands and their keys.

import { Cell } from "./cell.js";
import { announce, part, throttled, toast } from "./dom.js";
import { newCell, newNotebook, writeNotebook } from "./ipynb.js";
import { Widgets } from "./widgets.js";

/** @import { CellState, Run } from "./cell.js" */
/** @import { Channel, Message } from "./channel.js" */
/** @import { CellData, NotebookData } from "./ipynb.js" */
/** @import { Kernelspec } from "./kernels.js" */
/** @import { WidgetsState } from "./widgets.js" */

/**
 * @typedef {object} NotebookHost
 * @property {() => Promise<Channel>} connect gives the kernel's channel, starting a kernel if there is none
 * @property {() => Kernelspec | undefined} kernelspec of the kernel in use
 * @property {() => unknown} interrupt
 * @property {() => void} changed
 * @property {() => unknown} ran a cell has ended
 *
 * @typedef {object} NotebookState what a reload needs besides the file's content
 * @property {CellState[]} cells
 * @property {WidgetsState} [widgets]
 * @property {boolean} namedKernel whether the file came with a kernel or a language, which then stays
 */

/** The least time between two drawings of the outputs, in milliseconds. */
const redrawDelay = 40;

const hiddenPrompt = "A cell that is no longer shown is waiting for input. Interrupt the kernel to go on.";

/** @param {Cell} cell one that is leaving the screen */
function warnOfPrompt(cell) {
  if (cell.state.prompt) announce(hiddenPrompt);
}

export class Notebook {
  data = newNotebook();
  widgets = new Widgets(this.data.metadata);
  /** @type {Cell[]} */
  #cells = [];
  /** @type {{cell: Cell, index: number}[]} */
  #deleted = [];
  #node = part("cells", HTMLElement);
  #lastKey = "";
  #namedKernel = false;
  /** @type {Set<Run>} Those of the last Run all. */
  #allRuns = new Set();
  #host;
  redrawSoon = throttled(() => this.#cells.forEach((cell) => cell.outputs.draw()), redrawDelay);

  /** @param {NotebookHost} host */
  constructor(host) {
    this.connect = host.connect;
    this.changed = host.changed;
    this.ran = host.ran;
    this.#host = host;
    this.#node.addEventListener("focusin", ({ target }) => {
      const selected = this.#cellAt(target);
      for (const cell of this.#cells) cell.node.classList.toggle("selected", cell === selected);
    });
    this.#node.addEventListener("keydown", (event) => {
      const cell = this.#cellAt(event.target);
      if (cell && !event.isComposing && this.#key(event, cell)) event.preventDefault();
    });
  }

  /** The language that the cells would run in now, as a kernelspec names it. */
  get language() {
    return this.#host.kernelspec()?.spec.language ?? this.ownLanguage;
  }

  /** The language that the file names. */
  get ownLanguage() {
    const { kernelspec, language_info: info } = this.data.metadata;
    const named = kernelspec?.language ?? info?.name ?? "";
    if (named === "bash") return named;
    return /^(javascript|node|js)/i.test(named) ? "javascript" : "python";
  }

  /** @returns {NotebookState} */
  get state() {
    return { cells: this.#cells.map((cell) => cell.state), widgets: this.widgets.state, namedKernel: this.#namedKernel };
  }

  /**
   * @param {NotebookData} data
   * @param {NotebookState} [state] from before a reload
   */
  load(data, state) {
    this.#cells.forEach(warnOfPrompt);
    this.data = data;
    this.widgets = new Widgets(data.metadata, state?.widgets);
    this.#namedKernel = state?.namedKernel ?? Boolean(data.metadata.kernelspec ?? data.metadata.language_info);
    this.#deleted = [];
    this.#cells = data.cells.map((cell, index) => new Cell(cell, this, state?.cells[index]));
    this.#node.replaceChildren(...this.#cells.map((cell) => cell.node));
  }

  /**
   * Goes on with the cells that were running before a reload.
   * @param {(address: string) => Channel | undefined} channelAt
   */
  resume(channelAt) {
    for (const cell of this.#cells) cell.resume(channelAt);
  }

  paint() {
    for (const cell of this.#cells) cell.editor.paint();
  }

  /** Gives the keyboard to the first cell, which is added if there is none. */
  focus() {
    const first = this.#cells[0] ?? this.#insert(new Cell(newCell(this.data, "code"), this), 0);
    if (first.editor.input.value === "") first.edit();
    else first.node.focus();
  }

  serialize() {
    return writeNotebook({ ...this.data, metadata: this.widgets.addTo(this.data) });
  }

  /** Records the kernel that a cell is about to run on, unless the file named one. */
  recordKernel() {
    const kernelspec = this.#host.kernelspec();
    if (!kernelspec) return;
    const { metadata } = this.data;
    const { display_name, language } = kernelspec.spec;
    if (this.#namedKernel && (metadata.kernelspec || language !== this.ownLanguage)) return;
    if (!this.#namedKernel) metadata.language_info = { name: language };
    metadata.kernelspec = { display_name, language, name: kernelspec.name };
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  receive(message, channel) {
    const { msg_type: type } = message.header;
    const cell = this.#allCells().find((candidate) => candidate.sent(message.parent_header.msg_id));
    if (type === "update_display_data") {
      const areas = [...this.#allCells().map(({ area }) => area), ...this.widgets.areas];
      if (areas.filter((area) => area.update(message.content)).length === 0) return;
    } else if (!this.widgets.receive(message, channel, cell !== undefined)) {
      if (!cell && type === "input_request") announce(hiddenPrompt);
      if (!cell) return;
      cell.receive(message, channel);
    }
    this.redrawSoon();
    this.changed();
  }

  /** @param {Channel} channel whose messages have a gap */
  markGap(channel) {
    for (const cell of this.#allCells()) cell.markGap(channel.address);
    this.redrawSoon();
  }

  /** A deleted cell still takes its output, since it may be brought back. */
  #allCells() {
    return [...this.#cells, ...this.#deleted.map(({ cell }) => cell)];
  }

  /**
   * @param {string} code
   * @param {number} cursor
   */
  async complete(code, cursor) {
    const channel = await this.connect();
    const id = channel.send("complete_request", { code, cursor_pos: cursor });
    return new Promise((resolve) => channel.expect(id, (reply) => resolve(reply?.content)));
  }

  async runAll() {
    // Code goes out in one burst, so that an error stops all the cells after it.
    await this.connect();
    const waiting = () => this.#cells.flatMap((cell) => cell.state.runs);
    if (waiting().some((run) => this.#allRuns.has(run))) return toast("Run all is still under way. Interrupt it to start again.");
    await Promise.all(this.#cells.map((cell) => cell.run()));
    this.#allRuns = new Set(waiting());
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
    warnOfPrompt(cell);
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
    warnOfPrompt(cell);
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
    this.redrawSoon();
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
      i: () => twice && this.#host.interrupt(),
    };
    const command = event.altKey && key.length === 1 ? undefined : commands[key];
    command?.();
    return command !== undefined;
  }
}
