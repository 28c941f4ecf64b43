// Draws the widgets that only show something. Any other says that it needs JupyterLab.

import { element, setChildren } from "./dom.js";
import { numberOf } from "./exactjson.js";
import { renderProse } from "./untrusted.js";

/** @import { Area } from "./area.js" */
/** @import { View } from "./outputs.js" */
/** @import { Widgets } from "./widgets.js" */

/**
 * @typedef {object} Context
 * @property {Widgets} widgets
 * @property {(area: Area, within: Set<string>) => View} outputsOf
 */

/** Bounds the widgets in one output, which a file can make to refer to each other without end. */
const maxWidgets = 1000;

/**
 * @param {string} id
 * @param {string} text what the kernel says that the widget is, if anything
 * @param {Context} context
 * @param {Set<string>} drawn the widgets that this output has; each is drawn once
 * @returns {View}
 */
export function widgetView(id, text, context, drawn) {
  const model = context.widgets.model(id);
  if (model?.closed || drawn.has(id) || drawn.size > maxWidgets) return { node: element("div", { hidden: "" }) };
  drawn.add(id);
  const state = model?.state ?? {};
  const name = String(state._model_name);
  /** @type {View} */
  let view;
  if (name === "OutputModel") view = context.outputsOf(context.widgets.area(id), drawn);
  else if (Array.isArray(state.children)) view = boxView(state, context, drawn);
  else if (name.endsWith("ProgressModel")) view = progressView(state);
  else if (name === "HTMLModel" || name === "LabelModel") view = textView(state, name === "HTMLModel");
  else view = { node: element("p", { class: "muted" }, `This widget needs JupyterLab${text ? `: ${text.slice(0, 200)}` : "."}`) };
  const draw = () => {
    view.node.hidden = context.widgets.model(id)?.closed ?? false;
    view.draw?.();
  };
  return { node: view.node, draw };
}

/**
 * @param {Record<string, any>} state
 * @param {Context} context
 * @param {Set<string>} drawn
 * @returns {View}
 */
function boxView(state, context, drawn) {
  const node = element("div", { class: state._model_name === "HBoxModel" ? "widgets row" : "widgets" });
  /** @type {Map<string, View>} */
  let views = new Map();
  const draw = () => {
    /** @type {string[]} */
    const ids = [state.children].flat().map((child) => String(child).replace("IPY_MODEL_", ""));
    for (const id of views.keys()) if (!ids.includes(id)) drawn.delete(id);
    views = new Map(ids.map((id) => [id, views.get(id) ?? widgetView(id, "", context, drawn)]));
    setChildren(node, [...views.values()].map((view) => view.node));
    for (const view of views.values()) view.draw?.();
  };
  return { node, draw };
}

/**
 * @param {Record<string, any>} state
 * @returns {View}
 */
function progressView(state) {
  const label = element("span");
  const bar = element("progress");
  const draw = () => {
    const low = numberOf(state.min);
    label.textContent = state.description ?? "";
    label.hidden = !state.description;
    bar.className = ["success", "warning", "danger"].includes(state.bar_style) ? state.bar_style : "";
    bar.setAttribute("max", String(numberOf(state.max) - low));
    bar.setAttribute("value", String(numberOf(state.value) - low));
  };
  return { node: element("label", { class: "progress" }, label, bar), draw };
}

/**
 * @param {Record<string, any>} state
 * @param {boolean} isHTML
 * @returns {View}
 */
function textView(state, isHTML) {
  const node = element("div");
  let shown = "";
  const draw = () => {
    const text = [state.description, state.value].filter(Boolean).join(" ");
    if (text !== shown) node.replaceChildren(isHTML ? renderProse(text) : text);
    shown = text;
  };
  return { node, draw };
}
