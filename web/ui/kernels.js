// The list of kernels, and the kernel or the sandbox that the notebook runs on.

import { request, requestJSON } from "./api.js";
import { Card, kernelAddress, shortName } from "./card.js";
import { Channel } from "./channel.js";
import { announce, confirmLoss, element, glyph, onSingleClick, part } from "./dom.js";

/** @import { Model } from "./card.js" */
/** @import { Message, Position } from "./channel.js" */
/** @import { Sandbox } from "./sandboxes.js" */

/**
 * @typedef {{name: string, spec: {display_name: string, language: string}}} Kernelspec
 *
 * @typedef {object} KernelsHost
 * @property {() => string} language that the notebook names
 * @property {() => boolean} keepsFiles whether a kernel's files outlast it
 * @property {() => unknown} attached the kernel or the sandbox in use has changed
 * @property {(message: Message, channel: Channel) => void} received
 * @property {(channel: Channel) => void} missed
 *
 * @typedef {object} KernelsState what a reload needs
 * @property {string} [address] of the kernel in use, or of the open sandbox
 * @property {Kernelspec} [kernelspec] of that
 * @property {Sandbox} [sandbox]
 * @property {Position[]} channels
 */

/** @param {Sandbox} sandbox */
const sandboxAddress = (sandbox) => `api/sandboxes/${sandbox.name}`;

export class Kernels {
  /** @type {string | undefined} Of the kernel in use, or of the open sandbox. */
  address;
  /** @type {Kernelspec | undefined} Of the same. */
  kernelspec;
  /** @type {Sandbox | undefined} The open one. It is connected only once a cell has been run. */
  sandbox;
  /** @type {Map<string, Channel>} By address. One that is left stays open while it has cells to run. */
  #channels = new Map();
  /** @type {Kernelspec[]} */
  #specs = [];
  /** @type {Map<string, Card>} By address. */
  #cards = new Map();
  /** @type {Promise<Channel> | undefined} */
  #starting;
  #refreshes = 0;
  #online = true;
  #host;

  /** @param {KernelsHost} host */
  constructor(host) {
    this.#host = host;
    this.#showState();
  }

  /** @returns {KernelsState} */
  get state() {
    const { address, kernelspec, sandbox } = this;
    return { address, kernelspec, sandbox, channels: [...this.#channels.values()].map((channel) => channel.position) };
  }

  /** The channel of the kernel in use, unless it is paused. */
  get #channel() {
    const channel = this.#channels.get(this.address ?? "");
    return channel?.paused ? undefined : channel;
  }

  /**
   * Returns to the kernels that this tab used before a reload.
   * @param {KernelsState} state
   * @param {(channelAt: (address: string) => Channel | undefined) => void} resumeCells
   */
  restore({ address, kernelspec, sandbox, channels }, resumeCells) {
    Object.assign(this, { address, kernelspec, sandbox });
    for (const position of channels) this.#channelAt(position.address, position);
    resumeCells((at) => this.#channels.get(at));
    for (const channel of this.#channels.values()) {
      channel.kernelState = channel.hasWork ? "busy" : "connecting";
      if (channel.hasWork) channel.open();
    }
    if (address && !sandbox) this.#channelAt(address).open();
    this.#use(address, kernelspec, sandbox);
  }

  async #loadSpecs() {
    /** @type {Kernelspec[]} */
    const specs = Object.values((await requestJSON("GET", "api/kernelspecs")).kernelspecs);
    this.#specs = specs.sort((a, b) => b.name.localeCompare(a.name));
    // Only a notebook or a sandbox asks for Bash.
    const buttons = specs.filter(({ spec }) => spec.language !== "bash").map(({ name, spec }) => {
      const label = `Start a ${shortName(spec.language)} kernel`;
      const button = element("button", { class: "small", "aria-label": label, title: label }, glyph("plus"), shortName(spec.language));
      return onSingleClick(button, () => this.#start(name));
    });
    part("starters", HTMLElement).replaceChildren(...buttons);
  }

  /** @param {boolean} online whether the server answers; while it does not, no state is known */
  setOnline(online) {
    if (!online) this.#specs = []; // the next server may have others
    this.#online = online;
    this.#showState();
  }

  async refresh() {
    if (this.#specs.length === 0) await this.#loadSpecs();
    const turn = ++this.#refreshes;
    const { sandbox } = this;
    const response = await request("GET", "api/kernels?status=1");
    /** @type {Model[]} */
    const models = await response.json();
    if (turn !== this.#refreshes) return;
    for (const address of new Set([...this.#cards.keys(), ...this.#channels.keys()])) {
      if (!address.startsWith(kernelAddress("")) || models.some((model) => kernelAddress(model.id) === address)) continue;
      // A router's list lacks the kernels of a worker that does not answer, and they may still be running.
      if (response.headers.has("Kern-Missing-Workers")) this.#cards.get(address)?.forgetState();
      else this.#lose(address);
    }
    for (const model of models) this.#show(model);
    this.#showState();
    if (sandbox && !this.#channel) Object.assign(sandbox, { state: (await requestJSON("GET", sandboxAddress(sandbox))).state });
    this.#showState();
  }

  /** Gives the channel of the kernel in use, after starting one if there is none. */
  async connect() {
    if (this.#starting) return this.#starting;
    if (this.address) return this.#open(this.address);
    if (this.#specs.length === 0) await this.#loadSpecs();
    const language = this.#host.language();
    const kernelspec = this.#specs.find(({ spec }) => spec.language === language);
    if (!kernelspec) throw new Error(`This server has no ${shortName(language)} kernel.`);
    return this.#starting ?? this.#start(kernelspec.name);
  }

  /**
   * Runs the notebook on a kernel from now on.
   * @param {Model} model
   */
  attach(model) {
    const address = kernelAddress(model.id);
    if (this.#channelAt(address).paused) this.#channelAt(address).kernelState = model.execution_state;
    this.#use(address, this.#specs.find(({ name }) => name === model.name));
    return this.#open(address);
  }

  /**
   * Runs the notebook in a sandbox from now on. It starts no box.
   * @param {Sandbox} sandbox
   */
  openSandbox(sandbox) {
    this.#use(sandboxAddress(sandbox), this.#specs.find(({ name }) => name === `kern-${sandbox.language}`), { ...sandbox });
  }

  /** Leaves the kernel or the sandbox in use running, without the notebook. */
  detach() {
    this.#use(undefined, undefined);
  }

  async interrupt(address = this.address) {
    if (address) await request("POST", `${address}/interrupt`);
  }

  async restart(address = this.address) {
    if (!address || !(await confirmLoss("Restart the kernel?", "Its variables are lost. Its files stay.", "Restart"))) return;
    await request("POST", `${address}/restart`);
    await this.refresh();
  }

  /** @param {string} address of a kernel */
  async stop(address) {
    const loss = this.#host.keepsFiles() ? "Its variables are lost. Its files stay." : "Its variables are lost, and so are its files.";
    if (!(await confirmLoss("Stop the kernel?", loss, "Stop"))) return;
    if (this.address === address) this.detach();
    await request("DELETE", address);
    await this.refresh();
  }

  /**
   * @param {string | undefined} address
   * @param {Kernelspec | undefined} kernelspec
   * @param {Sandbox} [sandbox]
   */
  #use(address, kernelspec, sandbox) {
    if (address !== this.address) announce("");
    Object.assign(this, { address, kernelspec, sandbox });
    for (const channel of this.#channels.values()) this.#pauseIfLeft(channel);
    this.#showState();
    this.#host.attached();
  }

  /** @param {Channel} channel */
  #pauseIfLeft(channel) {
    if (channel.address !== this.address && !channel.hasWork) channel.pause();
  }

  /**
   * @param {string} address
   * @param {Position} [position]
   */
  #channelAt(address, position) {
    const host = { changed: this.#changed.bind(this), received: this.#received.bind(this), missed: this.#missed.bind(this) };
    const channel = this.#channels.get(address) ?? new Channel(address, host, position);
    this.#channels.set(address, channel);
    return channel;
  }

  /** @param {string} address */
  #open(address) {
    const channel = this.#channelAt(address);
    channel.open();
    this.#showState();
    return channel;
  }

  /** @param {Channel} channel */
  #changed(channel) {
    const refused = channel.state === "reconnecting" && !channel.accepted && !channel.address.startsWith(kernelAddress(""));
    if (channel.kernelState === "dead" || refused) return this.#lose(channel.address);
    if (channel.restarting && channel.address === this.address) announce("The kernel has restarted. Its variables are gone.");
    this.#pauseIfLeft(channel);
    this.#showState();
  }

  /**
   * @param {Message} message
   * @param {Channel} channel
   */
  #received(message, channel) {
    const isForeign = message.header.msg_type === "execute_input" && message.parent_header.session !== channel.position.session;
    const directive = isForeign && /^%kern +(restart|rollback)\b.*/m.exec(message.content.code)?.[0];
    if (directive && channel.address === this.address) announce(`Another client ran "${directive}" on this kernel.`);
    this.#host.received(message, channel);
  }

  /** @param {Channel} channel */
  #missed(channel) {
    // A sandbox may have a new kernel, whose first cell says so.
    if (channel.address === this.address && !this.sandbox) announce("The server did not keep all that this kernel sent while the page was away.");
    this.#host.missed(channel);
  }

  /** @param {string} name */
  #start(name) {
    const start = async () => {
      const model = await requestJSON("POST", "api/kernels", { name });
      // A list that was asked for earlier lacks this kernel.
      this.#refreshes++;
      this.#show(model);
      return this.attach(model);
    };
    return (this.#starting = start().finally(() => (this.#starting = undefined)));
  }

  /** @param {string} address of a kernel or a sandbox that has stopped */
  #lose(address) {
    const channel = this.#channels.get(address);
    this.#channels.delete(address);
    channel?.close();
    this.#cards.get(address)?.node.remove();
    this.#cards.delete(address);
    if (address === this.address && this.sandbox) {
      this.sandbox.state = "stopped";
      const failed = "The sandbox did not start. It may be damaged or deleted, or too many kernels are running.";
      announce(channel?.accepted ? "The sandbox was stopped. Its variables are gone. Running a cell starts it again." : failed);
    } else if (address === this.address) {
      this.detach();
      announce(`The kernel was stopped. Its variables ${this.#host.keepsFiles() ? "" : "and files "}are gone. Running a cell starts a new one.`);
    }
    this.#showState();
  }

  /** @param {Model} model */
  #show(model) {
    const address = kernelAddress(model.id);
    const card = this.#cards.get(address) ?? new Card(model, this);
    if (!this.#cards.has(address)) part("kernels", HTMLElement).append(card.node);
    this.#cards.set(address, card);
    card.update(model);
    // Status messages are newer than any list, but a client that has just connected has had none.
    const channel = this.#channels.get(address);
    if (channel && !channel.hasWork) channel.kernelState = model.execution_state;
  }

  #showState() {
    const label = part("state", HTMLElement);
    const state = this.#online ? (this.#channel?.state ?? this.sandbox?.state ?? "none") : "unknown";
    const title = this.sandbox?.name ?? shortName(this.kernelspec?.spec.language ?? "");
    const text = !this.#online ? "No server" : this.address ? `${title} · ${state}` : "No kernel";
    label.dataset.state = state;
    if (label.textContent !== text) label.textContent = text;
    const running = this.#online && this.address !== undefined && state !== "stopped" && state !== "damaged";
    for (const id of ["interrupt", "restart"]) part(id, HTMLButtonElement).disabled = !running;
    part("no-kernels", HTMLElement).hidden = this.#cards.size > 0 || !this.#online;
    for (const [address, card] of this.#cards) {
      const channel = this.#channels.get(address);
      card.node.ariaCurrent = String(address === this.address);
      card.showState(!this.#online ? "unknown" : channel && !channel.paused ? channel.state : card.model.execution_state);
    }
  }
}
