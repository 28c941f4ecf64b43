// One cell on the screen. It edits the cell's data in place.

import { Area } from "./area.js";
import { announce, element, formatDuration, glyph, iconButton, onSingleClick, randomId } from "./dom.js";
import { Editor } from "./editor.js";
import { joinLines, splitLines } from "./ipynb.js";
import { Outputs } from "./outputs.js";
import { countGestures, promptFor } from "./prompt.js";
import { renderMarkdown } from "./untrusted.js";

/** @import { AreaState } from "./area.js" */
/** @import { Channel, Message } from "./channel.js" */
/** @import { CellData } from "./ipynb.js" */
/** @import { Notebook } from "./notebook.js" */

/**
 * @typedef {object} Run one execute_request
 * @property {string} id
 * @property {string} address of its kernel or sandbox
 * @property {number} [started] by the server's clock, since a quick cell's messages all arrive at once
 *
 * @typedef {object} CellState what a reload needs besides the cell's data
 * @property {string} key tells the cell from all others
 * @property {Run[]} runs those that have not ended
 * @property {Run} [shown] the run that the outputs are from
 * @property {{message: Message, address: string}} [prompt]
 * @property {string} [note]
 * @property {AreaState} [area]
 */

export class Cell {
  #notebook;
  #count = element("span", { class: "count" });
  #note = element("span", { class: "note" });
  #prose = element("div", { class: "prose", hidden: "" });
  #prompt = element("div");
  #switch = element("button", {
    class: "quiet switch",
    role: "switch",
    title: "Run this cell in a fresh box that shares only the workspace",
  }, "Ephemeral");
  /** What was sent last, and where. */
  #lastSent = "";
  /** The count of gestures when the user last ran this cell or answered it. */
  #gestures = 0;

  /**
   * @param {CellData} data
   * @param {Notebook} notebook
   * @param {CellState} [state] from before a reload
   */
  constructor(data, notebook, state = { key: randomId(), runs: [] }) {
    this.data = data;
    this.state = state;
    this.#notebook = notebook;
    this.isCode = data.cell_type === "code";
    this.area = new Area(data, (state.area ??= { displayIds: [] }));
    this.outputs = new Outputs(this.area, notebook.widgets);
    const kind = this.isCode ? "Code" : data.cell_type === "markdown" ? "Markdown" : "Raw";
    this.editor = new Editor(joinLines(data.source), kind, {
      language: () => (this.isCode ? notebook.language : ""),
      complete: (code, cursor) => notebook.complete(code, cursor),
      changed: (text) => {
        data.source = splitLines(text);
        notebook.changed();
      },
    });
    this.editor.input.placeholder = `${kind}. Shift-Enter ${this.isCode ? "runs" : "shows"} it.`;

    const tools = element("div", { class: "tools" });
    if (this.isCode) tools.append(this.#switch, iconButton("text", "Make it Markdown", () => notebook.convert(this, "markdown")));
    else tools.append(iconButton("code", "Make it code", () => notebook.convert(this, "code")));
    tools.append(
      iconButton("up", "Move up", () => notebook.move(this, -1)),
      iconButton("down", "Move down", () => notebook.move(this, 1)),
      iconButton("plus", "Add a cell below", () => notebook.add("code", this, 1).edit()),
      iconButton("trash", "Delete the cell", () => notebook.remove(this)),
    );
    const play = element("button", { class: "icon", "aria-label": "Run the cell", title: "Run the cell" }, glyph("play"));
    const gutter = element("div", { class: "gutter" }, this.#count, onSingleClick(play, () => this.run()));
    const source = element("div", { class: "source" }, this.editor.node, this.#note);
    const body = element("div", {}, source, this.#prose, this.outputs.node, this.#prompt);
    const attributes = { class: `cell ${kind.toLowerCase()}`, tabindex: "0", role: "group", "aria-label": `${kind} cell` };
    this.node = element("div", attributes, gutter, tools, body);
    this.#switch.addEventListener("click", () => this.toggleEphemeral());
    this.#prose.addEventListener("dblclick", () => this.edit());
    this.#refresh();
    if (this.editor.input.value !== "") void this.#showMarkdown();
  }

  get ephemeral() {
    return this.data.metadata.kern?.ephemeral === true;
  }

  edit() {
    this.#prose.hidden = true;
    this.editor.node.hidden = false;
    this.editor.input.focus();
  }

  toggleEphemeral() {
    if (!this.isCode) return;
    const { metadata } = this.data;
    if (this.ephemeral) delete metadata.kern.ephemeral;
    else metadata.kern = { ...metadata.kern, ephemeral: true };
    if (Object.keys(metadata.kern).length === 0) delete metadata.kern;
    this.#refresh();
    this.#notebook.changed();
  }

  /** Sends the cell to the kernel, and returns without waiting for its end. Its outputs stay until it starts. */
  async run() {
    if (!this.isCode) return this.#showMarkdown();
    const code = this.editor.input.value;
    if (code.trim() === "") return this.#begin(undefined);
    this.#gestures = countGestures();
    announce("");
    const channel = await this.#notebook.connect();
    const sent = [channel.address, this.ephemeral, code].join();
    if (this.state.runs.length > 0 && sent === this.#lastSent) return;
    this.#lastSent = sent;
    this.#notebook.recordKernel();
    const content = { code, silent: false, store_history: true, user_expressions: {}, allow_stdin: true, stop_on_error: true };
    const id = channel.send("execute_request", content, this.ephemeral ? { kern: { ephemeral: true } } : {});
    const run = { id, address: channel.address };
    this.state.runs.push(run);
    this.state.note = "";
    this.#follow(run, channel);
    this.#refresh();
    this.#notebook.changed();
  }

  /** @param {(address: string) => Channel | undefined} channelAt */
  resume(channelAt) {
    const { runs, prompt } = this.state;
    const asker = prompt && channelAt(prompt.address);
    if (asker) this.#ask(prompt.message, asker);
    for (const run of [...runs]) this.#follow(run, channelAt(run.address));
  }

  /**
   * Whether a request is this cell's.
   * @param {string | undefined} id
   */
  sent(id) {
    return id !== undefined && (this.state.shown?.id === id || this.state.runs.some((run) => run.id === id));
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  receive(message, channel) {
    const { msg_type: type, date } = message.header;
    const run = this.state.runs.find(({ id }) => id === message.parent_header.msg_id);
    // A run begins with whatever comes first, and only once: after a gap, its execute_input may be lost or come again.
    if (run && !run.started) this.#begin(Object.assign(run, { started: Date.parse(date) }));
    if (type === "input_request") this.#ask(message, channel);
    else if (message.parent_header.msg_id === this.state.shown?.id) this.area.receive(message);
  }

  /** @param {string} address of a channel that has missed some messages */
  markGap(address) {
    if (!this.state.runs.some((run) => run.address === address && run.started)) return;
    this.area.write("stderr", "[Output may be missing here, since the server did not keep it while the page was away.]\n");
  }

  /**
   * Makes way for a run's outputs.
   * @param {Run | undefined} run
   */
  #begin(run) {
    this.area.clear();
    this.data.execution_count = null;
    Object.assign(this.state, { shown: run, note: "" });
    this.#refresh();
    this.#notebook.redrawSoon();
    this.#notebook.changed();
  }

  /**
   * @param {Run} run
   * @param {Channel | undefined} channel
   */
  #follow(run, channel) {
    if (channel) channel.expect(run.id, (reply) => this.#finish(run, reply, channel));
    else this.#finish(run, undefined, undefined);
  }

  /**
   * @param {Run} run
   * @param {Message | undefined} reply
   * @param {Channel | undefined} channel
   */
  #finish(run, reply, channel) {
    const { state } = this;
    state.runs = state.runs.filter((other) => other !== run);
    if (!run.started) {
      state.note = reply ? "skipped" : "not known to have run";
    } else if (run.id === state.shown?.id && reply) {
      this.data.execution_count = reply.content.execution_count ?? null;
      state.note = formatDuration((Date.parse(reply.header.date) - run.started) / 1000);
      for (const payload of reply.content.payload ?? []) {
        if (payload?.source === "page") this.area.write("stdout", joinLines(payload.data?.["text/plain"]));
      }
    } else if (run.id === state.shown?.id) {
      this.area.write("stderr", "[The page lost its kernel before this cell had ended.]\n");
    }
    if (state.prompt?.message.parent_header.msg_id === run.id) this.#closePrompt();
    if (channel && reply) this.#notebook.widgets.sync(channel);
    this.area.settle();
    this.#refresh();
    this.#notebook.redrawSoon();
    this.#notebook.changed();
    this.#notebook.ran();
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  #ask(message, channel) {
    const prompt = promptFor(message.content, (value, echo) => {
      channel.answer(message, value);
      this.#gestures = countGestures();
      this.area.write("stdout", echo);
      this.#closePrompt();
      this.#notebook.redrawSoon();
      this.#notebook.changed();
    });
    this.state.prompt = { message, address: channel.address };
    channel.askedBy(message);
    this.outputs.draw();
    this.#prompt.replaceChildren(prompt.node);
    // Someone who has typed or clicked since is busy elsewhere, and keeps the keyboard.
    if (this.#gestures === countGestures()) prompt.focus();
  }

  #closePrompt() {
    delete this.state.prompt;
    this.#prompt.replaceChildren();
  }

  async #showMarkdown() {
    if (this.data.cell_type !== "markdown") return;
    const source = this.editor.input.value;
    const fragment = await renderMarkdown(source, this.data.attachments);
    if (source !== this.editor.input.value) return;
    if (document.activeElement === this.editor.input) this.node.focus();
    this.#prose.replaceChildren(fragment);
    this.#prose.hidden = false;
    this.editor.node.hidden = true;
  }

  #refresh() {
    const count = this.state.runs.length > 0 ? "*" : (this.data.execution_count ?? " ");
    this.node.classList.toggle("running", count === "*");
    this.#count.textContent = this.isCode ? `[${count}]` : "";
    this.#switch.ariaChecked = String(this.ephemeral);
    this.node.classList.toggle("ephemeral", this.isCode && this.ephemeral);
    this.#note.textContent = [this.isCode && this.ephemeral ? "ephemeral" : "", this.state.note].filter(Boolean).join(" · ");
  }
}
