// The user's sandboxes. The server searches and cuts the list, so that its length costs the page nothing.

import { requestJSON } from "./api.js";
import { element, part, setChildren } from "./dom.js";

/**
 * @typedef {{name: string, state: string, labels: Record<string, string>, language?: string, problem?: string, parent?: string}} Sandbox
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
    /** @type {{sandboxes: Sandbox[], total: number, missing?: string[]}} */
    const { sandboxes, total, missing } = await requestJSON("GET", `api/sandboxes?${new URLSearchParams({ search, limit: String(maxListed) })}`);
    if (turn !== this.#refreshes) return;
    const earlier = this.#rows;
    this.#rows = new Map(sandboxes.map((sandbox) => [sandbox.name, earlier.get(sandbox.name) ?? new Row(sandbox, this.#host)]));
    const forks = Map.groupBy(sandboxes, (sandbox) => sandbox.parent);
    /** @type {Set<HTMLElement>} */
    const nodes = new Set();
    /**
     * Lists a sandbox, and its forks under it. A name can be used again, so parents may form a ring.
     * @param {Sandbox} sandbox
     * @param {boolean} underParent
     */
    const list = (sandbox, underParent) => {
      const row = this.#rows.get(sandbox.name);
      if (!row || nodes.has(row.node)) return;
      const own = forks.get(sandbox.name) ?? [];
      row.update(sandbox, underParent, total > sandboxes.length || search || missing ? 0 : own.length);
      nodes.add(row.node);
      for (const fork of own) list(fork, true);
    };
    for (const sandbox of sandboxes) if (!this.#rows.has(sandbox.parent ?? "")) list(sandbox, false);
    for (const sandbox of sandboxes) list(sandbox, false);
    setChildren(part("sandboxes", HTMLElement), [...nodes]);
    const count = total.toLocaleString("en") + (missing ? " (a worker does not answer)" : "");
    part("sandbox-count", HTMLElement).textContent = total > sandboxes.length ? `first ${sandboxes.length} of ${count}` : count;
    if (!search) part("sandbox-panel", HTMLElement).hidden = total === 0 && !missing && document.activeElement !== this.#search;
    this.markCurrent();
  }

  showUnknown() {
    for (const row of this.#rows.values()) row.showState("unknown");
  }

  markCurrent() {
    for (const [name, row] of this.#rows) row.button.ariaPressed = String(name === this.#host.current());
  }
}

class Row {
  #state = element("span", { class: "state" });
  #chips = element("span", { class: "chips" });
  #family = element("span", { class: "family muted" });
  #sandbox;

  /**
   * @param {Sandbox} sandbox
   * @param {SandboxesHost} host
   */
  constructor(sandbox, host) {
    const { name } = (this.#sandbox = sandbox);
    this.button = element("button", { class: "sandbox" }, element("span", { class: "path" }, name), this.#state, this.#family, this.#chips);
    this.button.addEventListener("click", () => host.open(this.#sandbox));
    this.node = element("li", {}, this.button);
  }

  /** @param {string} state */
  showState(state) {
    this.#state.textContent = this.#state.dataset.state = state;
  }

  /**
   * @param {Sandbox} sandbox
   * @param {boolean} underParent
   * @param {number} forks how many it has, or zero if the list may lack some
   */
  update(sandbox, underParent, forks) {
    this.#sandbox = sandbox;
    this.node.classList.toggle("fork", underParent);
    const family = [sandbox.parent && `fork of ${sandbox.parent}`, forks > 0 && `${forks} ${forks === 1 ? "fork" : "forks"}`, sandbox.problem];
    this.#family.textContent = family.filter(Boolean).join(" · ");
    this.button.title = sandbox.problem ?? `Open the files of ${sandbox.name}, and run the notebook there`;
    this.showState(sandbox.state);
    const labels = Object.entries(sandbox.labels).map(([name, value]) => (value ? `${name}=${value}` : name));
    if (labels.join("\n") !== [...this.#chips.children].map((chip) => chip.textContent).join("\n")) {
      this.#chips.replaceChildren(...labels.map((label) => element("span", {}, label)));
    }
  }
}
