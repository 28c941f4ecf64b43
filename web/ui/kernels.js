// The list of kernels, and the kernel or the sandbox that the notebook runs on.

import { request, requestJSON } from "./api.js";
import { Channel } from "./channel.js";
import { confirmLoss, element, formatDuration, formatSize, glyph, iconButton, part, toast } from "./dom.js";

/** @import { Message } from "./channel.js" */
/** @import { Sandbox } from "./sandboxes.js" */

/**
 * @typedef {{name: string, spec: {display_name: string, language: string}}} Kernelspec
 * @typedef {{id: string, name: string, execution_state: string, status: any}} Model
 *
 * @typedef {object} KernelsHost
 * @property {() => string} language of the notebook
 * @property {(kernelspec: Kernelspec | undefined) => unknown} attached
 * @property {(message: Message, channel: Channel) => void} received
 */

const currentKey = "kern-kernel.kernel";
const sandboxKey = "kern-kernel.sandbox";

/** @param {string} language */
const shortName = (language) => ({ python: "Python", bash: "Bash" })[language] ?? "Node";

/** @param {string} id */
const kernelAddress = (id) => `api/kernels/${id}`;

export class Kernels {
  /** @type {Channel | undefined} */
  channel;
  /** @type {Sandbox | undefined} The open one. It has a channel only once a cell has been run. */
  sandbox;
  /** The language of the kernel in use. */
  language = "";
  /** @type {Kernelspec[]} */
  #specs = [];
  /** @type {Map<string, Card>} */
  #cards = new Map();
  /** @type {Promise<Channel> | undefined} */
  #starting;
  #refreshes = 0;
  #host;

  /** @param {KernelsHost} host */
  constructor(host) {
    this.#host = host;
    this.#showState("none");
  }

  /** The address of the kernel in use, or of the open sandbox. */
  get address() {
    return this.sandbox ? `api/sandboxes/${this.sandbox.name}` : this.channel?.address;
  }

  /** Loads the kernelspecs, and returns to the kernel or the sandbox that this tab used before a reload. */
  async load() {
    this.#specs = Object.values((await requestJSON("GET", "api/kernelspecs")).kernelspecs);
    this.#specs.sort((a, b) => b.name.localeCompare(a.name));
    for (const { name, spec } of this.#specs) {
      if (spec.language === "bash") continue; // only a notebook or a sandbox asks for it
      const label = `Start a ${shortName(spec.language)} kernel`;
      const button = element("button", { class: "small", "aria-label": label, title: label }, glyph("plus"), shortName(spec.language));
      button.addEventListener("click", () => this.#start(name));
      part("starters", HTMLElement).append(button);
    }
    await this.refresh();
    const card = this.#cards.get(sessionStorage.getItem(currentKey) ?? "");
    const sandbox = JSON.parse(sessionStorage.getItem(sandboxKey) ?? "null");
    if (this.address) return;
    if (card) this.attach(card.model);
    else if (sandbox) this.openSandbox(sandbox);
  }

  async refresh() {
    const turn = ++this.#refreshes;
    /** @type {Model[]} */
    const models = await requestJSON("GET", "api/kernels?status=1");
    if (turn !== this.#refreshes) return;
    for (const [id, card] of this.#cards) {
      if (models.some((model) => model.id === id)) continue;
      card.node.remove();
      this.#cards.delete(id);
    }
    for (const model of models) this.#show(model);
    part("no-kernels", HTMLElement).hidden = models.length > 0;
    if (this.sandbox) return;
    const current = [...this.#cards.values()].find((card) => card.address === this.address);
    if (!current) this.#lost();
    else if (this.channel?.connected) this.#showState(current.model.execution_state);
  }

  /** Gives the channel of the kernel in use, after starting one if there is none. */
  async connect() {
    if (this.#starting) return this.#starting;
    if (this.channel) return this.channel;
    if (this.sandbox) return this.#dial(`api/sandboxes/${this.sandbox.name}`, `kern-${this.sandbox.language}`, "starting");
    const language = this.#host.language();
    const kernelspec = this.#specs.find(({ spec }) => spec.language === language);
    if (!kernelspec) throw new Error(`This server has no ${shortName(language)} kernel.`);
    return this.#start(kernelspec.name);
  }

  /**
   * Runs the notebook on a kernel from now on.
   * @param {Model} model
   */
  attach(model) {
    if (this.channel?.address === kernelAddress(model.id)) return this.channel;
    this.sandbox = undefined;
    sessionStorage.removeItem(sandboxKey);
    sessionStorage.setItem(currentKey, model.id);
    return this.#dial(kernelAddress(model.id), model.name, model.execution_state);
  }

  /**
   * Runs the notebook in a sandbox from now on, or in none. It starts no box.
   * @param {Sandbox | undefined} sandbox
   */
  openSandbox(sandbox) {
    if (sandbox?.name === this.sandbox?.name) return;
    this.sandbox = sandbox;
    sessionStorage.setItem(sandboxKey, JSON.stringify(sandbox ?? null));
    this.detach();
  }

  /**
   * @param {string} address
   * @param {string} specName
   * @param {string} firstState
   */
  #dial(address, specName, firstState) {
    const kernelspec = this.#specs.find(({ name }) => name === specName);
    this.channel?.close();
    /** @type {Channel} */
    const channel = new Channel(
      address,
      (state) => (state === "dead" || (this.sandbox && !channel.accepted) ? this.#lost() : this.#showState(state)),
      (message) => this.#host.received(message, channel),
    );
    this.channel = channel;
    this.language = kernelspec?.spec.language ?? "";
    this.#showState(firstState);
    this.#host.attached(kernelspec);
    return channel;
  }

  /** Leaves the kernel in use running, without the notebook. */
  detach() {
    this.channel?.close();
    this.channel = undefined;
    this.language = "";
    sessionStorage.removeItem(currentKey);
    this.#showState("none");
    this.#host.attached(undefined);
  }

  async interrupt(address = this.channel?.address) {
    if (address) await request("POST", `${address}/interrupt`);
  }

  async restart(address = this.channel?.address) {
    if (!address || !(await confirmLoss("Restart the kernel?", "Its variables are lost. Its files stay.", "Restart"))) return;
    await request("POST", `${address}/restart`);
    toast("The kernel has restarted.");
    await this.refresh();
  }

  /** @param {string} address of a kernel */
  async stop(address) {
    const loss = "Its variables are lost, and so are its files unless the server was started with --workspace.";
    if (!(await confirmLoss("Stop the kernel?", loss, "Stop"))) return;
    if (this.address === address) this.detach();
    await request("DELETE", address);
    await this.refresh();
  }

  /** @param {string} name */
  #start(name) {
    const start = async () => {
      const model = await requestJSON("POST", "api/kernels", { name });
      // A list that was asked for earlier lacks this kernel.
      this.#refreshes++;
      this.#show(model);
      part("no-kernels", HTMLElement).hidden = true;
      return this.attach(model);
    };
    return (this.#starting = start().finally(() => (this.#starting = undefined)));
  }

  #lost() {
    if (!this.channel) return;
    let text = "The kernel was stopped. Running a cell starts a new one.";
    if (this.sandbox && this.channel.accepted) text = "The sandbox was stopped. Running a cell starts it again.";
    else if (this.sandbox) text = "The sandbox did not start. It may be damaged or deleted, or too many kernels are running.";
    this.detach();
    toast(text, true);
  }

  /** @param {Model} model */
  #show(model) {
    let card = this.#cards.get(model.id);
    if (!card) {
      card = new Card(model, this);
      this.#cards.set(model.id, card);
      part("kernels", HTMLElement).append(card.node);
    }
    card.update(model);
  }

  /** @param {string} state */
  #showState(state) {
    const label = part("state", HTMLElement);
    const title = this.sandbox?.name ?? shortName(this.language);
    const text = this.address ? `${title} · ${this.channel ? state : "not connected"}` : "No kernel";
    label.dataset.state = state;
    if (label.textContent !== text) label.textContent = text;
    for (const id of ["interrupt", "restart"]) part(id, HTMLButtonElement).disabled = !this.channel;
    for (const card of this.#cards.values()) {
      card.node.ariaCurrent = String(card.address === this.address);
      if (card.address === this.address) card.showState(state);
    }
  }
}

/** One kernel in the list. It is updated in place, so that keyboard focus survives a refresh. */
class Card {
  #title = element("span");
  #state = element("span", { class: "state" });
  #memory = element("span", { class: "muted" });
  #level = element("div");
  #chips = element("div", { class: "chips" });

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
    );
  }

  /** @param {string} state */
  showState(state) {
    this.#state.textContent = this.#state.dataset.state = state;
  }

  /** @param {Model} model */
  update(model) {
    this.model = model;
    const { status } = model;
    const { usage, limits } = status;
    this.#title.textContent = `${shortName(status.language)} ${status.version ?? ""}`;
    this.showState(model.execution_state);
    this.#memory.textContent = limits.memory > 0 ? `${formatSize(usage.memory)} of ${formatSize(limits.memory)}` : "";
    this.#level.style.width = `${limits.memory > 0 ? Math.min(100, (100 * usage.memory) / limits.memory) : 0}%`;
    const facts = [
      status.network ? "network on" : status.egress_allow.length > 0 ? `only ${status.egress_allow.join(", ")}` : "no network",
      `${formatDuration(status.timeout_s)} per cell`,
      limits.pids > 0 && `${limits.pids} processes`,
      limits.cpus > 0 && `${limits.cpus} CPUs`,
      status.image || (status.engine && `${status.engine} engine`),
      status.ephemeral && "ephemeral",
      status.rollback && "rollback",
      ...(status.checkpoints ?? []).map((/** @type {string} */ name) => `checkpoint ${name}`),
    ];
    this.#chips.replaceChildren(...facts.filter(Boolean).map((fact) => element("span", {}, fact)));
  }
}
