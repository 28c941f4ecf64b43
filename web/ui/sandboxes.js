// The user's sandboxes. The server searches and cuts the list, so that its length costs the page nothing.

import { requestJSON } from "./api.js";
import { element, part } from "./dom.js";

/**
 * @typedef {{name: string, state: string, labels: Record<string, string>, language?: string, problem?: string}} Sandbox
 *
 * @typedef {object} SandboxesHost
 * @property {() => string | undefined} current the name of the open sandbox
 * @property {(sandbox: Sandbox) => void} open
 */

const maxListed = 50;

export class Sandboxes {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  #search = part("sandbox-search", HTMLInputElement);
  #refreshes = 0;
  #host;

  /** @param {SandboxesHost} host */
  constructor(host) {
    this.#host = host;
    this.#search.addEventListener("input", () => this.refresh());
  }

  async refresh() {
    const turn = ++this.#refreshes;
    const search = this.#search.value.trim();
    /** @type {{sandboxes: Sandbox[], total: number}} */
    const { sandboxes, total } = await requestJSON("GET", `api/sandboxes?${new URLSearchParams({ search, limit: String(maxListed) })}`);
    if (turn !== this.#refreshes) return;
    const earlier = this.#rows;
    this.#rows = new Map(sandboxes.map((sandbox) => [sandbox.name, (earlier.get(sandbox.name) ?? new Row(sandbox, this.#host)).update(sandbox)]));
    for (const [name, row] of earlier) if (!this.#rows.has(name)) row.node.remove();
    // Rows that stay are not moved, so that keyboard focus survives a refresh.
    const list = part("sandboxes", HTMLElement);
    for (const [i, { node }] of [...this.#rows.values()].entries()) {
      if (list.children[i] !== node) list.insertBefore(node, list.children[i] ?? null);
    }
    const count = total.toLocaleString("en");
    part("sandbox-count", HTMLElement).textContent = total > sandboxes.length ? `first ${sandboxes.length} of ${count}` : count;
    if (!search) part("sandbox-panel", HTMLElement).hidden = total === 0 && document.activeElement !== this.#search;
    this.markCurrent();
  }

  markCurrent() {
    for (const [name, row] of this.#rows) row.button.ariaPressed = String(name === this.#host.current());
  }
}

class Row {
  #state = element("span", { class: "state" });
  #chips = element("span", { class: "chips" });
  #sandbox;

  /**
   * @param {Sandbox} sandbox
   * @param {SandboxesHost} host
   */
  constructor(sandbox, host) {
    const { name } = (this.#sandbox = sandbox);
    this.button = element("button", { class: "sandbox" }, element("span", { class: "path" }, name), this.#state, this.#chips);
    this.button.addEventListener("click", () => host.open(this.#sandbox));
    this.node = element("li", {}, this.button);
  }

  /** @param {Sandbox} sandbox */
  update(sandbox) {
    this.#sandbox = sandbox;
    this.button.title = sandbox.problem ?? `Open the files of ${sandbox.name}, and run the notebook there`;
    this.#state.textContent = this.#state.dataset.state = sandbox.state;
    const labels = Object.entries(sandbox.labels).map(([name, value]) => (value ? `${name}=${value}` : name));
    if (labels.join("\n") !== [...this.#chips.children].map((chip) => chip.textContent).join("\n")) {
      this.#chips.replaceChildren(...labels.map((label) => element("span", {}, label)));
    }
    return this;
  }
}
