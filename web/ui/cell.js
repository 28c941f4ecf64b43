// One cell on the screen. It edits the cell's data in place.

import { element, formatDuration, iconButton } from "./dom.js";
import { Editor } from "./editor.js";
import { joinLines, splitLines } from "./ipynb.js";
import { Outputs } from "./outputs.js";
import { renderMarkdown } from "./untrusted.js";

/** @import { Channel, Message } from "./channel.js" */
/** @import { CellData } from "./ipynb.js" */
/** @import { Notebook } from "./notebook.js" */

export class Cell {
  /** The id of the execute_request whose output belongs here. */
  request = "";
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
  /** By the server's clock: a quick cell's messages all arrive at once. */
  #started = 0;
  #took = "";

  /**
   * @param {CellData} data
   * @param {Notebook} notebook
   */
  constructor(data, notebook) {
    this.data = data;
    this.#notebook = notebook;
    this.isCode = data.cell_type === "code";
    this.outputs = new Outputs(data);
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
    const gutter = element("div", { class: "gutter" }, this.#count, iconButton("play", "Run the cell", () => this.run()));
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

  /** Sends the cell to the kernel, and returns without waiting for its end. */
  async run() {
    if (!this.isCode) return this.#showMarkdown();
    const code = this.editor.input.value;
    const channel = code.trim() === "" ? undefined : await this.#notebook.connect();
    this.outputs.clear();
    this.data.execution_count = null;
    this.#took = this.request = "";
    this.#notebook.changed();
    if (!channel) return this.#finish(undefined);
    const content = { code, silent: false, store_history: true, user_expressions: {}, allow_stdin: true, stop_on_error: true };
    const { id, done } = channel.request("execute_request", content, this.ephemeral ? { kern: { ephemeral: true } } : {});
    this.request = id;
    this.#started = 0;
    this.node.classList.add("running");
    this.#refresh();
    void done.then((reply) => this.request === id && this.#finish(reply));
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  receive(message, channel) {
    if (message.header.msg_type === "execute_input") this.#started = Date.parse(message.header.date);
    else if (message.header.msg_type === "input_request") this.#ask(message, channel);
    else this.outputs.receive(message);
  }

  /** @param {Message | undefined} reply */
  #finish(reply) {
    if (reply && this.#started > 0) {
      this.data.execution_count = reply.content.execution_count;
      this.#took = formatDuration((Date.parse(reply.header.date) - this.#started) / 1000);
    }
    for (const payload of reply?.content.payload ?? []) {
      if (payload?.source === "page") this.outputs.write("stdout", joinLines(payload.data?.["text/plain"]));
    }
    this.#prompt.replaceChildren();
    this.node.classList.remove("running");
    this.#refresh();
    this.#notebook.ran();
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  #ask(message, channel) {
    const { prompt, password } = message.content;
    const input = element("input", { type: password ? "password" : "text", autocomplete: "off", "aria-label": prompt || "Input" });
    const returnTo = document.activeElement;
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation();
      channel.answer(message, input.value);
      this.outputs.write("stdout", `${prompt}${password ? "········" : input.value}\n`);
      this.#prompt.replaceChildren();
      if (returnTo instanceof HTMLElement) returnTo.focus();
    });
    this.#prompt.replaceChildren(element("div", { class: "prompt" }, prompt, input));
    input.focus();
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
    const count = this.node.classList.contains("running") ? "*" : (this.data.execution_count ?? " ");
    this.#count.textContent = this.isCode ? `[${count}]` : "";
    this.#switch.ariaChecked = String(this.ephemeral);
    this.node.classList.toggle("ephemeral", this.isCode && this.ephemeral);
    this.#note.textContent = [this.isCode && this.ephemeral ? "ephemeral" : "", this.#took].filter(Boolean).join(" · ");
  }
}
