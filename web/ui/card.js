// The card that shows one kernel's state, limits and grants.

import { element, formatDuration, formatSize, iconButton } from "./dom.js";

/** @import { Kernels } from "./kernels.js" */

/** @typedef {{id: string, name: string, execution_state: string, status: any}} Model */

/** @param {string} language */
export const shortName = (language) => ({ python: "Python", bash: "Bash" })[language] ?? "Node";

/** @param {string} id */
export const kernelAddress = (id) => `api/kernels/${id}`;

/** One kernel in the list. It is updated in place, so that keyboard focus survives a refresh. */
export class Card {
  #title = element("span");
  #state = element("span", { class: "state" });
  #memory = element("span", { class: "muted" });
  #level = element("div");
  #chips = element("div", { class: "chips" });
  #advice = element("p", { class: "muted advice" }, "To grant what was refused, start the server with --allow KIND=VALUE.");

  /**
   * @param {Model} model
   * @param {Kernels} kernels
   */
  constructor(model, kernels) {
    this.model = model;
    this.address = kernelAddress(model.id);
    const pick = element("button", { class: "pick", title: "Run the notebook on this kernel" }, this.#title, element("small", {}, model.id.slice(0, 4)));
    pick.addEventListener("click", () => kernels.attach(this.model));
    const actions = [
      iconButton("stop", "Interrupt this kernel", () => kernels.interrupt(this.address)),
      iconButton("restart", "Restart this kernel", () => kernels.restart(this.address)),
      iconButton("power", "Stop this kernel", () => kernels.stop(this.address)),
    ];
    this.node = element(
      "li",
      { class: "kernel", "data-id": model.id },
      element("div", { class: "row" }, pick, ...actions),
      element("div", { class: "row usage" }, this.#state, this.#memory),
      element("div", { class: "gauge" }, this.#level),
      this.#chips,
      this.#advice,
    );
  }

  /** @param {string} state */
  showState(state) {
    this.#state.textContent = this.#state.dataset.state = state;
  }

  /** Makes the kernel's state unknown until the next update. */
  forgetState() {
    this.model.execution_state = "unknown";
  }

  /** @param {Model} model */
  update(model) {
    this.model = model;
    const { status } = model;
    const { usage, limits } = status;
    this.#title.textContent = `${shortName(status.language)} ${status.version ?? ""}`;
    this.#memory.textContent = limits.memory > 0 ? `${formatSize(usage.memory)} of ${formatSize(limits.memory)}` : "";
    this.#level.style.width = `${limits.memory > 0 ? Math.min(100, (100 * usage.memory) / limits.memory) : 0}%`;
    /** @type {{grants: string[], refused: string[]}} */
    const { grants, refused } = { grants: status.grants ?? [], refused: status.refused ?? [] };
    const isHost = (/** @type {string} */ grant) => grant.startsWith("connect=");
    const hosts = new Set([...status.egress_allow, ...grants.filter(isHost).map((grant) => grant.slice("connect=".length))]);
    const facts = [
      status.network ? "network on" : hosts.size > 0 ? `only ${[...hosts].join(", ")}` : "no network",
      ...grants.filter((grant) => !isHost(grant)).map((grant) => `allowed: ${grant}`),
      ...refused.map((grant) => `refused: ${grant}`),
      status.untrusted && "untrusted",
      `${formatDuration(status.timeout_s)} per cell`,
      limits.pids > 0 && `${limits.pids} processes`,
      limits.cpus > 0 && `${limits.cpus} CPUs`,
      status.image || (status.engine && `${status.engine} engine`),
      status.ephemeral && "ephemeral",
      status.rollback && "rollback",
      ...(status.checkpoints ?? []).map((/** @type {string} */ name) => `checkpoint ${name}`),
    ];
    this.#chips.replaceChildren(...facts.filter(Boolean).map((fact) => element("span", { title: fact }, fact)));
    this.#advice.hidden = refused.length === 0;
  }
}
