// The state of the widgets that only show something: progress bars, text, boxes and Output. The page
// follows their updates, and sends back only what an Output widget has captured.

import { Area, outputTypes } from "./area.js";

/** @import { AreaState } from "./area.js" */
/** @import { Channel, Message } from "./channel.js" */
/** @import { NotebookData } from "./ipynb.js" */

/**
 * @typedef {object} Model
 * @property {Record<string, any>} state
 * @property {boolean} [closed]
 * @property {AreaState} [area]
 *
 * @typedef {object} WidgetsState
 * @property {Record<string, Model>} models by comm id
 * @property {string[]} capturing the Output widgets that claim some request's output; the last one gets it
 */

export const viewType = "application/vnd.jupyter.widget-view+json";
const stateType = "application/vnd.jupyter.widget-state+json";
const followed = /^(Output|[HV]?Box|GridBox|(Int|Float)Progress|HTML|Label|Layout|\w*Style)Model$/;

export class Widgets {
  /** @type {Map<string, Area>} */
  #areas = new Map();
  /** @type {Map<string, Channel>} The Output widgets whose kernel has not heard what they hold. */
  #unsynced = new Map();
  /** @type {Record<string, Model>} Those in the file. */
  #saved;

  /**
   * @param {Record<string, any>} metadata of the notebook
   * @param {WidgetsState} [state] from before a reload
   */
  constructor(metadata, state = { models: {}, capturing: [] }) {
    this.#saved = Object(metadata.widgets?.[stateType]?.state);
    this.state = { ...state, models: /** @type {Record<string, Model>} */ (Object.assign(Object.create(null), state.models)) };
  }

  get areas() {
    return [...this.#areas.values()];
  }

  /**
   * @param {string} id
   * @returns {Model | undefined}
   */
  model(id) {
    const model = this.state.models[id] ?? this.#saved[id];
    return model?.state ? model : undefined;
  }

  /** @param {string} id of an Output widget */
  area(id) {
    const area = this.#areas.get(id) ?? new Area(this.model(id)?.state ?? {}, this.state.models[id]?.area);
    this.#areas.set(id, area);
    return area;
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   * @param {boolean} fromCell whether a cell of this notebook caused it
   * @returns {boolean} whether it was for a widget
   */
  receive(message, channel, fromCell) {
    const { msg_type: type } = message.header;
    const { comm_id: id, data } = message.content;
    const { models, capturing } = this.state;
    if (outputTypes.includes(type)) {
      const captor = capturing.findLast((other) => models[other]?.state.msg_id === message.parent_header.msg_id);
      if (captor === undefined) return false;
      this.area(captor).receive(message);
      this.#unsynced.set(captor, channel);
    } else if (type === "comm_open" && fromCell && followed.test(data?.state?._model_name)) {
      models[id] = { state: data.state, area: { displayIds: [] } };
    } else if (type === "comm_msg" && models[id] && data?.method === "update") {
      this.#update(id, models[id], Object(data.state));
    } else if (type === "comm_close" && models[id]) {
      // A restart closes every widget, but what they last showed is still the cell's output.
      if (!channel.restarting) models[id] = { state: {}, closed: true };
    } else {
      return false;
    }
    return true;
  }

  /**
   * @param {string} id
   * @param {Model} model
   * @param {Record<string, any>} change
   */
  #update(id, model, change) {
    Object.assign(model.state, change);
    if (Array.isArray(change.outputs)) this.area(id).clear(change.outputs.map(Object));
    if ("msg_id" in change) this.state.capturing = [...this.state.capturing.filter((other) => other !== id), ...(change.msg_id ? [id] : [])];
  }

  /**
   * Tells a kernel what its Output widgets hold, or its next append would replace that.
   * @param {Channel} channel
   */
  sync(channel) {
    for (const [id, from] of this.#unsynced) {
      if (from !== channel) continue;
      this.#unsynced.delete(id);
      this.area(id).settle();
      channel.send("comm_msg", { comm_id: id, data: { method: "update", state: { outputs: this.area(id).outputs }, buffer_paths: [] } });
    }
  }

  /**
   * Gives a notebook's metadata with the state of the widgets that it shows, as Jupyter saves it.
   * @param {NotebookData} notebook
   */
  addTo({ cells, metadata }) {
    /** @param {any} holder */
    const shownIn = (holder) => (Array.isArray(holder.outputs) ? holder.outputs.map((/** @type {any} */ output) => output?.data?.[viewType]?.model_id) : []);
    /** @type {Record<string, object>} */
    const added = {};
    const reached = new Set(cells.flatMap(shownIn));
    for (const id of reached) {
      const { state, closed } = this.state.models[id] ?? {};
      if (!state || closed) continue;
      added[id] = { model_module: state._model_module, model_module_version: state._model_module_version, model_name: state._model_name, state };
      for (const other of [state.layout, state.style, state.children, shownIn(state)].flat()) reached.add(String(other).replace("IPY_MODEL_", ""));
    }
    if (Object.keys(added).length === 0) return metadata;
    return { ...metadata, widgets: { ...metadata.widgets, [stateType]: { state: { ...this.#saved, ...added }, version_major: 2, version_minor: 0 } } };
  }
}
