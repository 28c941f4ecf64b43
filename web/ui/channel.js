// The WebSocket to one kernel. It redials under the same session id and names the last message that it
// has, so the server replays what was missed: after a dropped connection, a pause or a reload.

import { channelsURL } from "./api.js";
import { randomId } from "./dom.js";
import { parseExactly, stringifyExactly } from "./exactjson.js";

/**
 * @typedef {object} Message
 * @property {string} channel
 * @property {{msg_id: string, msg_type: string, date: string}} header
 * @property {{msg_id?: string, session?: string}} parent_header
 * @property {any} content
 *
 * @typedef {object} Position where a channel is in its kernel's messages
 * @property {string} address of a kernel or a sandbox, relative to the server's root
 * @property {string} session
 * @property {string} lastId
 *
 * @typedef {object} ChannelHost
 * @property {(channel: Channel) => void} changed its state has, or a request has ended
 * @property {(message: Message, channel: Channel) => void} received gets all but replies, busy and idle
 * @property {(channel: Channel) => void} missed some messages are lost
 */

export class Channel {
  /** Whether the server has ever taken the connection. */
  accepted = false;
  /** Whether the kernel is being restarted. */
  restarting = false;
  /** The kernel's, as its last status message gave it. */
  kernelState = "starting";
  #failures = 0;
  /** @type {WebSocket | undefined} Undefined while the channel is paused. */
  #socket;
  /** Whether the socket has yet to show where its messages start. */
  #resuming = false;
  /** @type {string[]} */
  #unsent = [];
  /** @type {Map<string, (reply: Message | undefined) => void>} By the request's id. */
  #pending = new Map();
  /** The id of the request that waits for input. */
  #asking = "";
  #host;

  /**
   * It is paused until `open` is called.
   * @param {string} address
   * @param {ChannelHost} host
   * @param {Position} [position] from before a reload
   */
  constructor(address, host, position = { address, session: randomId(), lastId: "" }) {
    this.address = address;
    this.position = position;
    this.#host = host;
  }

  get state() {
    if (this.#failures > 0) return "reconnecting";
    return this.#pending.has(this.#asking) ? "waiting for input" : this.kernelState;
  }

  get paused() {
    return !this.#socket;
  }

  get hasWork() {
    return this.#pending.size > 0;
  }

  open() {
    if (!this.#socket) this.#dial();
  }

  /** Hangs up, so that the kernel can idle. The server keeps its messages for a while. */
  pause() {
    this.#socket?.close();
    this.#socket = undefined;
    this.#failures = 0;
  }

  /** Ends the channel, and every request with no reply. */
  close() {
    this.pause();
    this.#abandon([...this.#pending.keys()]);
  }

  /**
   * Sends a shell message, and returns its id.
   * @param {string} type
   * @param {object} content
   * @param {object} [metadata]
   */
  send(type, content, metadata = {}) {
    return this.#send("shell", type, content, metadata, {});
  }

  /**
   * @param {string} id of a request
   * @param {(reply: Message | undefined) => void} done gets its reply, which follows its output, or undefined if none will come
   */
  expect(id, done) {
    this.#pending.set(id, done);
  }

  /** @param {Message} prompt an input_request that is on the screen */
  askedBy(prompt) {
    this.#asking = prompt.parent_header.msg_id ?? "";
    this.#host.changed(this);
  }

  /**
   * @param {Message} prompt
   * @param {string} value
   */
  answer(prompt, value) {
    this.#send("stdin", "input_reply", { status: "ok", value }, {}, prompt.header);
    this.#asking = "";
    this.#host.changed(this);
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
    const header = { msg_id: randomId(), msg_type: type, session: this.position.session, username: "", version: "5.3", date };
    const frame = stringifyExactly({ channel, header, parent_header: parent, metadata, content });
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(frame);
    else this.#unsent.push(frame);
    return header.msg_id;
  }

  /** @param {string[]} ids */
  #abandon(ids) {
    for (const id of ids) this.#end(id, undefined);
  }

  /**
   * @param {string} id
   * @param {Message | undefined} reply
   */
  #end(id, reply) {
    const done = this.#pending.get(id);
    this.#pending.delete(id);
    done?.(reply);
  }

  #dial() {
    const socket = (this.#socket = new WebSocket(channelsURL(this.address, this.position.session, this.position.lastId)));
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => {
      const isReturn = this.accepted || this.position.lastId !== "" || this.#unsent.length < this.#pending.size;
      this.#failures = 0;
      this.#resuming = this.position.lastId !== "";
      this.accepted = true;
      for (const frame of this.#unsent.splice(0)) socket.send(frame);
      // Requests are answered in order. So one that has no reply by this one's was lost on the way.
      const earlier = [...this.#pending.keys()];
      if (isReturn && earlier.length > 0) this.expect(this.send("comm_info_request", { target_name: "none" }), () => this.#abandon(earlier));
      this.#host.changed(this);
    });
    socket.addEventListener("message", ({ data }) => {
      if (socket === this.#socket) this.#receive(parseExactly(typeof data === "string" ? data : jsonOf(data)));
    });
    socket.addEventListener("close", () => {
      if (socket !== this.#socket) return;
      setTimeout(() => socket === this.#socket && this.#dial(), Math.min(200 * 2 ** this.#failures++, 3000));
      this.#host.changed(this);
    });
  }

  /** @param {Message} message */
  #receive(message) {
    const { msg_id: id, msg_type: type } = message.header;
    const isFirst = this.#resuming;
    this.#resuming = false;
    if (id === this.position.lastId) return;
    if (isFirst) this.#host.missed(this);
    this.position.lastId = id;

    if (type === "status") {
      const state = message.content.execution_state;
      // A new kernel says "starting" before anyone can connect, so this is a restart.
      this.restarting = state === "starting";
      this.kernelState = state;
    } else if (message.channel === "shell") {
      this.#end(message.parent_header.msg_id ?? "", message);
    } else {
      return this.#host.received(message, this);
    }
    this.#host.changed(this);
  }
}

/**
 * Takes the message out of a binary frame. Its buffers are those of widgets that the page does not draw.
 * @param {ArrayBuffer} frame a count of parts, their offsets, and the parts
 */
function jsonOf(frame) {
  const numbers = new DataView(frame);
  return new TextDecoder().decode(frame.slice(numbers.getUint32(4), numbers.getUint32(0) > 1 ? numbers.getUint32(8) : undefined));
}
