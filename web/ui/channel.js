// The WebSocket to one kernel. It redials under the same session id, so the server replays what was missed.

import { channelsURL } from "./api.js";
import { randomId } from "./dom.js";
import { parseExactly } from "./exactjson.js";

/**
 * @typedef {object} Message
 * @property {string} channel
 * @property {{msg_id: string, msg_type: string, date: string}} header
 * @property {{msg_id?: string}} parent_header
 * @property {any} content
 *
 * @typedef {object} Pending
 * @property {(reply: Message | undefined) => void} resolve
 * @property {Message} [reply]
 * @property {boolean} [idle]
 */

/** How many message ids are kept to spot a replay of something that did arrive. */
const rememberedIds = 4096;

export class Channel {
  /** Whether the server has ever taken the connection. */
  accepted = false;
  #session = randomId();
  #closed = false;
  #failures = 0;
  /** @type {WebSocket} */
  #socket;
  /** @type {string[]} */
  #unsent = [];
  /** @type {Set<string>} */
  #seen = new Set();
  /** @type {Map<string, Pending>} */
  #pending = new Map();
  #onState;
  #onMessage;

  /**
   * @param {string} address of a kernel or a sandbox, relative to the server's root
   * @param {(state: string) => void} onState
   * @param {(message: Message) => void} onMessage gets all but status messages and replies
   */
  constructor(address, onState, onMessage) {
    this.address = address;
    this.#onState = onState;
    this.#onMessage = onMessage;
    this.#socket = this.#dial();
  }

  get connected() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  /**
   * Sends a shell request. `done` gives the reply once the kernel is idle again, or undefined if the
   * channel closes first.
   * @param {string} type
   * @param {object} content
   * @param {object} [metadata]
   * @returns {{id: string, done: Promise<Message | undefined>}}
   */
  request(type, content, metadata = {}) {
    const id = this.#send("shell", type, content, metadata, {});
    return { id, done: new Promise((resolve) => this.#pending.set(id, { resolve })) };
  }

  /**
   * @param {Message} prompt an input_request
   * @param {string} value
   */
  answer(prompt, value) {
    this.#send("stdin", "input_reply", { status: "ok", value }, {}, prompt.header);
  }

  close() {
    this.#closed = true;
    this.#socket.close();
    for (const pending of this.#pending.values()) pending.resolve(undefined);
    this.#pending.clear();
  }

  /**
   * @param {string} channel
   * @param {string} type
   * @param {object} content
   * @param {object} metadata
   * @param {object} parent
   */
  #send(channel, type, content, metadata, parent) {
    const date = new Date().toISOString();
    const header = { msg_id: randomId(), msg_type: type, session: this.#session, username: "", version: "5.3", date };
    const frame = JSON.stringify({ channel, header, parent_header: parent, metadata, content });
    if (this.connected) this.#socket.send(frame);
    else this.#unsent.push(frame);
    return header.msg_id;
  }

  #dial() {
    const socket = new WebSocket(channelsURL(this.address, this.#session));
    socket.addEventListener("open", () => {
      if (this.#failures > 0) this.#onState(this.#pending.size > 0 ? "busy" : "idle");
      this.#failures = 0;
      this.accepted = true;
      for (const frame of this.#unsent.splice(0)) socket.send(frame);
    });
    socket.addEventListener("message", ({ data }) => {
      // Binary frames carry widgets' buffers, which this page has no use for.
      if (typeof data === "string" && !this.#closed) this.#receive(parseExactly(data));
    });
    socket.addEventListener("close", () => {
      if (this.#closed) return;
      this.#onState("reconnecting");
      const redial = () => {
        if (!this.#closed) this.#socket = this.#dial();
      };
      setTimeout(redial, Math.min(200 * 2 ** this.#failures++, 5000));
    });
    return socket;
  }

  /** @param {Message} message */
  #receive(message) {
    const { msg_id: id, msg_type: type } = message.header;
    if (this.#seen.has(id)) return;
    this.#seen.add(id);
    if (this.#seen.size > 2 * rememberedIds) this.#seen = new Set([...this.#seen].slice(rememberedIds));

    const parent = message.parent_header.msg_id ?? "";
    const pending = this.#pending.get(parent);
    if (type === "status") {
      if (pending) pending.idle = message.content.execution_state === "idle";
      this.#onState(message.content.execution_state);
    } else if (message.channel !== "shell") {
      this.#onMessage(message);
    } else if (pending) {
      pending.reply = message;
    }
    if (pending?.idle && pending.reply) {
      this.#pending.delete(parent);
      pending.resolve(pending.reply);
    }
  }
}
