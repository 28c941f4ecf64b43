// The outputs of a cell or of an Output widget, as they are saved. outputs.js draws them.

import { appendText } from "./ansi.js";
import { joinLines } from "./ipynb.js";

/** @import { Message } from "./channel.js" */
/** @import { Output } from "./ipynb.js" */

/**
 * @typedef {object} AreaState what a reload needs besides the outputs
 * @property {[string, number][]} displayIds each with the index of its output
 * @property {boolean} [clearOnNext]
 */

export const outputTypes = ["stream", "clear_output", "error", "execute_result", "display_data"];

export class Area {
  /** Counts the changes. */
  version = 0;
  #holder;
  #state;

  /**
   * @param {Record<string, any>} holder has the list as `outputs`
   * @param {AreaState} [state]
   */
  constructor(holder, state = { displayIds: [] }) {
    this.#holder = holder;
    this.#state = state;
  }

  /** @returns {Output[]} */
  get outputs() {
    return Array.isArray(this.#holder.outputs) ? this.#holder.outputs : [];
  }

  /** @param {Output[]} [outputs] what is there instead */
  clear(outputs = []) {
    this.#holder.outputs = outputs;
    Object.assign(this.#state, { displayIds: [], clearOnNext: false });
    this.version++;
  }

  /** @param {Message} message */
  receive({ header: { msg_type: type }, content }) {
    const { data, metadata, execution_count, ename, evalue, traceback } = content;
    if (type === "stream") this.write(content.name, content.text);
    else if (type === "clear_output" && content.wait) this.#state.clearOnNext = true;
    else if (type === "clear_output") this.clear();
    else if (type === "error") this.#add({ ename, evalue, output_type: type, traceback });
    else if (type === "execute_result") this.#add({ data, execution_count, metadata, output_type: type });
    else if (type === "display_data") this.#add({ data, metadata, output_type: type }, content.transient?.display_id);
  }

  /**
   * Keeps a stream's text in pieces, as the format allows, so that it is not copied as it grows.
   * @param {string} name stdout or stderr
   * @param {string} text
   */
  write(name, text) {
    const last = this.#state.clearOnNext ? undefined : this.outputs.at(-1);
    if (last?.output_type !== "stream" || last.name !== name) return this.#add({ name, output_type: "stream", text: appendText([], text) });
    last.text = appendText(Array.isArray(last.text) ? last.text : [joinLines(last.text)], text);
    this.version++;
  }

  /** Joins the pieces, once a cell has ended. */
  settle() {
    for (const output of this.outputs) {
      if (output.output_type === "stream" && this.version > 0) output.text = joinLines(output.text);
    }
  }

  /**
   * @param {any} content of an update_display_data
   * @returns {boolean} whether the display is here
   */
  update({ data, metadata, transient }) {
    const found = this.#state.displayIds.filter(([id]) => id === transient?.display_id);
    for (const [, index] of found) this.outputs[index] = { data, metadata, output_type: "display_data" };
    this.version += found.length;
    return found.length > 0;
  }

  /**
   * @param {Output} output
   * @param {string} [displayId]
   */
  #add(output, displayId) {
    if (this.#state.clearOnNext || !Array.isArray(this.#holder.outputs)) this.clear();
    if (displayId) this.#state.displayIds.push([displayId, this.outputs.length]);
    this.outputs.push(output);
    this.version++;
  }
}
