// A cell's editor: a textarea over a coloured copy of its text, with indentation and completion.

import { element, randomId } from "./dom.js";
import { highlight } from "./highlight.js";

/**
 * @typedef {object} EditorHost
 * @property {() => string} language
 * @property {(text: string) => void} changed
 * @property {(code: string, cursor: number) => Promise<any>} complete gives a complete_reply, or undefined
 */

const maxCompletions = 200;

export class Editor {
  // Tab cannot leave the editor, so it must not enter it either: Enter does.
  input = element("textarea", { tabindex: "-1", spellcheck: "false", autocapitalize: "off", autocomplete: "off", rows: "1" });
  #copy = element("pre", { "aria-hidden": "true" });
  #menu = element("ul", { class: "completions", role: "listbox", "aria-label": "Completions", id: `menu-${randomId()}`, hidden: "" });
  node = element("div", { class: "editor" }, this.#copy, this.input, this.#menu);
  #host;
  /** @type {string[]} */
  #matches = [];
  #chosen = 0;
  /** The span of text that a completion replaces. */
  #span = { start: 0, end: 0 };

  /**
   * @param {string} text
   * @param {string} label
   * @param {EditorHost} host
   */
  constructor(text, label, host) {
    this.#host = host;
    this.input.value = text;
    this.input.ariaLabel = label;
    this.input.setAttribute("aria-controls", this.#menu.id);
    this.input.addEventListener("input", () => {
      this.paint();
      host.changed(this.input.value);
      this.#narrow();
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.isComposing || !(this.#menuKey(event) || this.#editKey(event))) return;
      event.preventDefault();
      event.stopPropagation();
    });
    for (const type of ["blur", "mousedown"]) this.input.addEventListener(type, () => this.#offer([]));
    this.#menu.addEventListener("mousedown", (event) => {
      event.preventDefault();
      const index = [...this.#menu.children].findIndex((item) => item === event.target);
      if (index >= 0) this.#accept(index);
    });
    this.paint();
  }

  paint() {
    this.#copy.replaceChildren(highlight(this.input.value, this.#host.language()), "\n");
  }

  /**
   * Replaces text so that the browser's undo still works, which setRangeText does not do.
   * @param {number} start
   * @param {number} end
   * @param {string} text
   */
  #replace(start, end, text) {
    this.input.setSelectionRange(start, end);
    if (text || start < end) document.execCommand(text ? "insertText" : "delete", false, text);
  }

  /** @param {KeyboardEvent} event */
  #editKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return false;
    const { value, selectionStart: start, selectionEnd: end } = this.input;
    const lineStart = value.slice(0, start).lastIndexOf("\n") + 1;
    const before = value.slice(lineStart, start);
    const language = this.#host.language();
    const unit = language === "python" ? "    " : "  ";
    if (event.key === "Enter" && !event.shiftKey) {
      const opens = language !== "" && /[:([{]$/.test(before.trimEnd());
      this.#replace(start, end, `\n${/^[ \t]*/.exec(before)?.[0]}${opens ? unit : ""}`);
    } else if (event.key === "Backspace" && start === end && before.endsWith(unit) && before.trim() === "") {
      this.#replace(start - unit.length, end, "");
    } else if (event.key !== "Tab") {
      return false;
    } else if (start === end && !event.shiftKey) {
      if (language !== "" && before.trim() !== "") void this.#complete();
      else this.#replace(start, end, unit);
    } else {
      const lines = value.slice(lineStart, end);
      const shifted = event.shiftKey ? lines.replace(new RegExp(`^ {1,${unit.length}}`, "gm"), "") : lines.replace(/^(?=.)/gm, unit);
      // With nothing to unindent, Shift-Tab leaves the editor as it does any field.
      if (shifted === lines) return false;
      this.#replace(lineStart, end, shifted);
      if (start < end) this.input.setSelectionRange(lineStart, lineStart + shifted.length);
    }
    return true;
  }

  /** @param {KeyboardEvent} event */
  #menuKey({ key, shiftKey, ctrlKey, metaKey }) {
    const count = this.#matches.length;
    if (count === 0) return false;
    if (key === "ArrowDown" || key === "ArrowUp") this.#choose((this.#chosen + (key === "ArrowUp" ? count - 1 : 1)) % count);
    else if ((key === "Enter" || key === "Tab") && !shiftKey && !ctrlKey && !metaKey) this.#accept(this.#chosen);
    else {
      if (key.length > 1 && key !== "Shift") this.#offer([]);
      return key === "Escape";
    }
    return true;
  }

  async #complete() {
    const { value, selectionStart: caret } = this.input;
    // Jupyter counts code points, and a textarea UTF-16 units.
    const reply = await this.#host.complete(value, [...value.slice(0, caret)].length);
    const moved = this.input.value !== value || this.input.selectionStart !== caret || document.activeElement !== this.input;
    if (moved || !reply?.matches?.length) return;
    /** @param {number} points */
    const units = (points) => [...value].slice(0, points).join("").length;
    this.#span = { start: units(reply.cursor_start), end: units(reply.cursor_end) };
    this.#offer(reply.matches);
    if (reply.matches.length === 1) this.#accept(0);
  }

  /** Keeps the completions that still fit what has been typed. */
  #narrow() {
    if (this.#matches.length === 0) return;
    this.#span.end = this.input.selectionStart;
    const typed = this.input.value.slice(this.#span.start, this.#span.end);
    this.#offer(this.#matches.filter((match) => match.startsWith(typed)));
  }

  /** @param {string[]} matches */
  #offer(matches) {
    this.#matches = matches;
    this.#menu.hidden = matches.length === 0;
    this.input.removeAttribute("aria-activedescendant");
    if (matches.length === 0) return;
    const items = matches.slice(0, maxCompletions);
    this.#menu.replaceChildren(...items.map((match, index) => element("li", { role: "option", id: `${this.#menu.id}-${index}` }, match)));
    const mark = element("span", {}, this.input.value.slice(this.#span.start, this.#span.start + 1) || " ");
    this.#copy.replaceChildren(this.input.value.slice(0, this.#span.start), mark, this.input.value.slice(this.#span.start + 1), "\n");
    this.#menu.style.left = `${Math.max(0, Math.min(mark.offsetLeft - 12, this.node.clientWidth - this.#menu.offsetWidth))}px`;
    this.#menu.style.top = `${mark.offsetTop + 22}px`;
    this.paint();
    this.#choose(0);
  }

  /** @param {number} index */
  #choose(index) {
    this.#chosen = Math.min(index, maxCompletions - 1);
    for (const [at, item] of [...this.#menu.children].entries()) {
      item.ariaSelected = String(at === this.#chosen);
      if (at !== this.#chosen) continue;
      item.scrollIntoView({ block: "nearest" });
      this.input.setAttribute("aria-activedescendant", item.id);
    }
  }

  /** @param {number} index */
  #accept(index) {
    const match = this.#matches[index] ?? "";
    this.#offer([]);
    this.#replace(this.#span.start, this.#span.end, match);
  }
}
