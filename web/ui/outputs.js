// A code cell's outputs: the list that is saved, and the elements that show it.

import { appendText, renderAnsi } from "./ansi.js";
import { element } from "./dom.js";
import { numberOf, stringifyExactly } from "./exactjson.js";
import { joinLines } from "./ipynb.js";
import { htmlFrame, imageURL, renderMarkdown } from "./untrusted.js";

/** @import { CellData, Output } from "./ipynb.js" */
/** @import { Message } from "./channel.js" */

// How much of one text output is drawn. The rest is kept, and saved.
const maxShownText = 200000;
const maxShownLines = 2000;
/** The least time between two drawings of an output, in milliseconds. */
const redrawDelay = 40;

const imageTypes = ["image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp"];

export class Outputs {
  node = element("div", { class: "outputs" });
  #cell;
  #clearOnNext = false;
  /** @type {Map<Output, HTMLElement>} */
  #views = new Map();
  /** @type {Map<Output, string>} */
  #displayIds = new Map();
  /** @type {Set<Output>} */
  #stale = new Set();

  /** @param {CellData} cell */
  constructor(cell) {
    this.#cell = cell;
    for (const output of cell.outputs ?? []) this.#show(output);
  }

  clear() {
    this.#cell.outputs = [];
    this.#clearOnNext = false;
    this.#views.clear();
    this.#displayIds.clear();
    this.node.replaceChildren();
  }

  /** @param {Message} message */
  receive({ header: { msg_type: type }, content }) {
    const { data, metadata, execution_count, ename, evalue, traceback } = content;
    if (type === "stream") this.write(content.name, content.text);
    else if (type === "clear_output" && content.wait) this.#clearOnNext = true;
    else if (type === "clear_output") this.clear();
    else if (type === "error") this.#add({ ename, evalue, output_type: type, traceback });
    else if (type === "execute_result") this.#add({ data, execution_count, metadata, output_type: type });
    else if (type === "display_data") this.#add({ data, metadata, output_type: type }, content.transient?.display_id);
  }

  /**
   * @param {string} name stdout or stderr
   * @param {string} text
   */
  write(name, text) {
    const last = this.#clearOnNext ? undefined : this.#cell.outputs.at(-1);
    if (last?.output_type === "stream" && last.name === name) {
      last.text = appendText(joinLines(last.text), text);
      this.#redraw(last);
    } else {
      this.#add({ name, output_type: "stream", text: appendText("", text) });
    }
  }

  /** @param {any} content of an update_display_data */
  update({ data, metadata, transient }) {
    for (const [output, id] of this.#displayIds) {
      if (id === transient?.display_id) this.#redraw(Object.assign(output, { data, metadata }));
    }
  }

  /**
   * @param {Output} output
   * @param {string} [displayId]
   */
  #add(output, displayId) {
    if (this.#clearOnNext) this.clear();
    this.#cell.outputs.push(output);
    if (displayId) this.#displayIds.set(output, displayId);
    this.#show(output);
  }

  /** @param {Output} output */
  #show(output) {
    const kind = output.output_type === "error" ? " error" : output.name === "stderr" ? " stderr" : "";
    this.#views.set(output, this.node.appendChild(element("div", { class: `output${kind}` })));
    this.#draw(output);
  }

  /**
   * Draws a changed output a moment later, so that a flood of messages costs few drawings.
   * @param {Output} output
   */
  #redraw(output) {
    if (this.#stale.has(output)) return;
    this.#stale.add(output);
    setTimeout(() => {
      this.#stale.delete(output);
      this.#draw(output);
    }, redrawDelay);
  }

  /** @param {Output} output */
  #draw(output) {
    const view = this.#views.get(output);
    const old = view?.firstElementChild;
    const following = !old || old.scrollTop + old.clientHeight >= old.scrollHeight - 4;
    const top = old?.scrollTop ?? 0;
    const drawn = render(output);
    view?.replaceChildren(drawn);
    if (old && output.output_type === "stream") drawn.scrollTop = following ? drawn.scrollHeight : top;
  }
}

/** @param {string} text */
function terminal(text) {
  const shown = text.slice(-maxShownText).split("\n").slice(-maxShownLines).join("\n");
  const hidden = text.length - shown.length;
  if (hidden <= 0) return element("pre", {}, renderAnsi(text));
  const note = `[The first ${hidden.toLocaleString("en")} characters are not shown. Save the notebook to get them.]\n`;
  return element("pre", {}, element("span", { class: "comment" }, note), renderAnsi(shown));
}

/**
 * @param {Output} output
 * @returns {HTMLElement}
 */
function render(output) {
  if (output.output_type === "stream") return terminal(appendText("", joinLines(output.text)));
  if (output.output_type === "error") {
    const lines = Array.isArray(output.traceback) ? output.traceback : [];
    return terminal(lines.join("\n") || `${output.ename}: ${output.evalue}`);
  }
  const data = Object(output.data);
  if ("text/html" in data) return htmlFrame(joinLines(data["text/html"]));
  if ("text/markdown" in data) {
    const source = joinLines(data["text/markdown"]);
    const prose = element("div", { class: "prose" });
    renderMarkdown(source).then((fragment) => prose.append(fragment), () => prose.append(source));
    return prose;
  }
  const mime = imageTypes.find((type) => type in data);
  if (mime) {
    const image = element("img", { src: imageURL(mime, data[mime]), alt: joinLines(data["text/plain"]) || "Image output" });
    const width = numberOf(output.metadata?.[mime]?.width);
    const height = numberOf(output.metadata?.[mime]?.height);
    if (width > 0) image.width = width;
    else if (height > 0) image.height = height;
    return image;
  }
  if ("application/json" in data) return terminal(stringifyExactly(data["application/json"], 2));
  if ("text/plain" in data || "text/latex" in data) return terminal(joinLines(data["text/plain"] ?? data["text/latex"]));
  return element("p", { class: "muted" }, `This page cannot show ${Object.keys(data).join(", ") || "this output"}. It is kept.`);
}
