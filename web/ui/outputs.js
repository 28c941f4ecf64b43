// Draws an area's outputs. Messages only change the area, and drawing catches up a few times a second.

import { appendText, renderAnsi } from "./ansi.js";
import { messageOf } from "./api.js";
import { element, setChildren } from "./dom.js";
import { leadingObject, numberOf, stringifyExactly } from "./exactjson.js";
import { joinLines } from "./ipynb.js";
import { typesetSoon } from "./libraries.js";
import { imageURL, outputFrame, renderMarkdown, renderProse } from "./untrusted.js";
import { widgetView } from "./widgetview.js";
import { viewType } from "./widgets.js";

/** @import { Area } from "./area.js" */
/** @import { Output } from "./ipynb.js" */
/** @import { Widgets } from "./widgets.js" */

/** @typedef {{node: HTMLElement, draw?: () => void}} View what can change has `draw`, which catches up */

// How much is drawn. The rest is kept, and saved.
const maxShownText = 200000;
const maxShownLines = 2000;
const firstShownOutputs = 100;
const lastShownOutputs = 10;

// Frames are costly. So a few are made at a time, and they get some milliseconds to load before the next
// change. Without that, a loop that shows HTML would keep the browser making frames that are never seen.
const framesAtOnce = 8;
const timeToLoad = 500;
/** While more outputs than this come in that time, none is drawn. */
const floodSize = 50;

const imageTypes = ["image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp"];

export class Outputs {
  node = element("div", { class: "outputs" });
  /** @type {Map<Output, View>} */
  #views = new Map();
  #more = element("button", { class: "small" });
  #shown = firstShownOutputs;
  #drawnVersion = -1;
  #held = false;
  #area;
  #widgets;
  #within;

  /**
   * @param {Area} area
   * @param {Widgets} widgets
   * @param {Set<string>} [within] the widgets around these outputs
   */
  constructor(area, widgets, within = new Set()) {
    this.#area = area;
    this.#widgets = widgets;
    this.#within = within;
    this.#more.addEventListener("click", () => {
      this.#shown += firstShownOutputs;
      this.#drawnVersion = -1;
      this.draw();
    });
    this.draw();
  }

  draw() {
    if (this.#drawnVersion !== this.#area.version && !this.#held) this.#arrange();
    for (const view of this.#views.values()) view.draw?.();
  }

  #arrange() {
    const { outputs, version } = this.#area;
    const hidden = Math.max(0, outputs.length - this.#shown - lastShownOutputs);
    const earlier = this.#views;
    this.#views = new Map();
    let frames = 0;
    for (const output of [...outputs.slice(0, this.#shown), ...outputs.slice(this.#shown + hidden)]) {
      const view = earlier.get(output) ?? (frames < framesAtOnce ? this.#view(output) : undefined);
      if (view) this.#views.set(output, view);
      if (!earlier.has(output) && view?.node.querySelector("iframe")) frames++;
    }
    const nodes = [...this.#views.values()].map((view) => view.node);
    this.#more.textContent = `Show more (${hidden.toLocaleString("en")} outputs are not shown)`;
    setChildren(this.node, hidden > 0 ? nodes.toSpliced(this.#shown, 0, this.#more) : nodes);
    if (frames < framesAtOnce) this.#drawnVersion = version;
    this.#held = frames > 0;
    if (this.#held) this.#releaseLater(outputs.length);
  }

  /**
   * Goes on after a while, or once a flood of outputs has passed.
   * @param {number} count of the outputs now
   */
  #releaseLater(count) {
    setTimeout(() => {
      const now = this.#area.outputs.length;
      if (now > count + floodSize) return this.#releaseLater(now);
      this.#held = false;
      this.draw();
    }, timeToLoad);
  }

  /**
   * @param {Output} output
   * @returns {View}
   */
  #view(output) {
    const kind = output.output_type === "error" ? " error" : output.name === "stderr" ? " stderr" : "";
    const make = () => (output.output_type === "stream" ? streamView(output) : this.#widgetView(Object(output.data)) ?? { node: render(output) });
    return contained(element("div", { class: `output${kind}` }), make);
  }

  /** @param {Record<string, any>} data */
  #widgetView(data) {
    // A widget that brings a picture or HTML, as matplotlib's does, is better shown by that.
    if (!(viewType in data) || "text/html" in data || "image/png" in data) return undefined;
    const outputsOf = (/** @type {Area} */ area, /** @type {Set<string>} */ within) => new Outputs(area, this.#widgets, within);
    return widgetView(String(data[viewType]?.model_id), joinLines(data["text/plain"]), { widgets: this.#widgets, outputsOf }, new Set(this.#within));
  }
}

/**
 * Puts a view in a node. If it fails, the node says so, and the rest of the notebook is still drawn.
 * @param {HTMLElement} node
 * @param {() => View} make
 * @returns {View}
 */
function contained(node, make) {
  /** @type {View | undefined} */
  let view;
  /** @param {() => void} step */
  const attempt = (step) => {
    try {
      step();
    } catch (error) {
      view = undefined;
      node.replaceChildren(element("p", { class: "muted" }, `This output cannot be drawn: ${messageOf(error)}`));
    }
  };
  attempt(() => node.append((view = make()).node));
  return { node, draw: () => attempt(() => view?.draw?.()) };
}

/**
 * @param {Output} output
 * @returns {View}
 */
function streamView(output) {
  const node = element("pre");
  let drawn = {};
  const draw = () => {
    const pieces = Array.isArray(output.text) ? output.text : [joinLines(output.text)];
    const now = { text: output.text, count: pieces.length, last: pieces.at(-1) };
    if (Object.entries(now).every(([name, value]) => Reflect.get(drawn, name) === value)) return;
    const following = "text" in drawn && node.scrollTop + node.clientHeight >= node.scrollHeight - 4;
    drawn = now;
    node.replaceChildren(...textEnd(pieces));
    if (following) node.scrollTop = node.scrollHeight;
  };
  return { node, draw };
}

/** @param {string[]} pieces of a text, of which the end is shown */
function textEnd(pieces) {
  let end = "";
  for (let i = pieces.length - 1; i >= 0 && end.length < maxShownText; i--) end = String(pieces[i]).slice(end.length - maxShownText) + end;
  end = end.split("\n").slice(-maxShownLines).join("\n");
  const hidden = pieces.reduce((sum, piece) => sum + String(piece).length, 0) - end.length;
  const note = `[The first ${hidden.toLocaleString("en")} characters are not shown. Save the notebook to get them.]\n`;
  const shown = renderAnsi(appendText([], end).join(""));
  return hidden > 0 ? [element("span", { class: "comment" }, note), shown] : [shown];
}

/** @param {string} text */
const terminal = (text) => element("pre", {}, ...textEnd([text]));

/** @param {string} html */
function htmlOutput(html) {
  // Altair and plotly's to_html would fetch their libraries from other sites. The page has its own.
  const altair = html.includes("vegaEmbed(") ? html.split("\n  })(") : [];
  if (altair.length === 2) return outputFrame({ library: "vega", chart: leadingObject(altair[1] ?? "") });
  if (html.includes("Plotly.newPlot(")) return outputFrame({ library: "plotly", html: html.replace(/<script[^<>]* src="[^"<>]*plotly[^<>]*>/g, "<script>") });
  // A frame cannot reach the workspace's pictures, and without scripts or styles there is no need for one.
  if (/<img[^<>]* src=["']?[^"'<>: ]+["' >]/i.test(html) && !/<(script|style|svg)/i.test(html)) return element("div", { class: "prose" }, renderProse(html));
  return outputFrame({ html });
}

/**
 * @param {Output} output
 * @returns {HTMLElement}
 */
function render(output) {
  if (output.output_type === "error") {
    const lines = Array.isArray(output.traceback) ? output.traceback : [];
    return terminal(lines.join("\n") || `${output.ename}: ${output.evalue}`);
  }
  const data = Object(output.data);
  for (const [type, chart] of Object.entries(data)) {
    const library = /^application\/vnd\.(plotly|vega)/.exec(type)?.[1];
    if (library) return outputFrame({ library, chart: typeof chart === "string" ? chart : stringifyExactly(chart) });
  }
  if ("text/html" in data) return htmlOutput(joinLines(data["text/html"]));
  if ("text/markdown" in data) {
    const source = joinLines(data["text/markdown"]);
    const prose = element("div", { class: "prose" });
    renderMarkdown(source).then((fragment) => prose.append(fragment), () => prose.append(source));
    return prose;
  }
  if ("text/latex" in data) return typesetSoon(element("div", {}, joinLines(data["text/latex"])));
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
  const plain = joinLines(data["text/plain"]);
  const others = Object.keys(data).filter((type) => type !== "text/plain").join(", ");
  // An object's bare repr would hide that there is more to see.
  if ("text/plain" in data && !(others && plain.startsWith("<"))) return terminal(plain);
  return element("p", { class: "muted" }, `This page cannot show ${others || "this output"}. It is kept, and may need JupyterLab.`);
}
