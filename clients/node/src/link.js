// A link is a WebSocket to one sandbox. It carries one request at a time, and keeps Node alive only then.
"use strict";

const { randomBytes } = require("node:crypto");
const { SandboxError, messageOf } = require("./errors.js");
const { call } = require("./http.js");
const { Decoder, Opcode, encode } = require("./websocket.js");

/** @typedef {{ result?: any, error?: import("./errors.js").Problem }} Answer */
/** @typedef {(event: any, link: Link) => void} Listener must not throw */

const MAX_REQUEST = 64 << 20;
const KEEP_ALIVE_MS = 30_000;
/** How long the server gets to end a cancelled request, before the link is cut instead. */
const CANCEL_MS = 10_000;

/**
 * The server takes no half of a surrogate pair, such as `slice` leaves. It becomes U+FFFD, as in a Buffer.
 * @param {string} json
 */
function wellFormed(json) {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|(\\ud[89a-f]..)/g, (escape, half) => (half ? "\ufffd" : escape));
}

class Link {
  /** When its last request ended. */
  idleSince = 0;

  #socket;
  #onClose;
  /** @type {{ resolve: (answer: Answer) => void, reject: (error: unknown) => void, listener?: Listener } | undefined} */
  #open;
  /** @type {unknown} */
  #closedBy;

  /**
   * @param {import("./http.js").Place} place
   * @param {(link: Link) => void} onClose
   * @param {AbortSignal} signal
   */
  static async connect(place, onClose, signal) {
    const headers = {
      connection: "Upgrade",
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": randomBytes(16).toString("base64"),
    };
    return new Link((await call(place, "GET", "/link", { headers, signal })).socket, onClose);
  }

  /**
   * @param {import("node:net").Socket} socket
   * @param {(link: Link) => void} onClose
   */
  constructor(socket, onClose) {
    this.#socket = socket.setNoDelay().setKeepAlive(true, KEEP_ALIVE_MS).unref();
    this.#onClose = onClose;
    const decoder = new Decoder();
    socket.on("data", (chunk) => {
      try {
        for (const { opcode, payload } of decoder.push(chunk)) this.#receive(opcode, payload);
      } catch (error) {
        this.#lose(error);
      }
    });
    socket.on("error", (error) => this.#lose(error));
    for (const event of ["end", "close"]) socket.on(event, () => this.#lose("the server closed it"));
  }

  get isClosed() {
    return this.#closedBy !== undefined;
  }

  /**
   * Sends a request once, and resolves to its answer. After an abort, that comes when the server has stopped it.
   * @param {object} request
   * @param {AbortSignal} [signal]
   * @param {Listener} [listener] takes the events before the answer
   * @returns {Promise<Answer>}
   */
  async ask(request, signal, listener) {
    if (this.isClosed) throw this.#closedBy;
    const text = JSON.stringify(request);
    if (Buffer.byteLength(text) > MAX_REQUEST)
      throw new SandboxError("The code is over 64 MiB. Pass data with writeFile().", { reason: "too_large" });
    /** @type {NodeJS.Timeout | undefined} */
    let timer;
    const cancel = () => {
      this.send('{"op":"cancel"}');
      timer = setTimeout(() => this.close(signal?.reason), CANCEL_MS);
    };
    signal?.addEventListener("abort", cancel);
    this.#socket.ref();
    try {
      return await new Promise((resolve, reject) => {
        this.#open = { resolve, reject, listener };
        this.send(text);
      });
    } finally {
      signal?.removeEventListener("abort", cancel);
      clearTimeout(timer);
      this.#socket.unref();
      this.idleSince = Date.now();
    }
  }

  /** @param {string} text a message that has no answer */
  send(text) {
    if (!this.isClosed) this.#socket.write(encode(Opcode.text, Buffer.from(wellFormed(text))));
  }

  /** @param {unknown} error what an open request fails with */
  close(error) {
    if (this.isClosed) return;
    this.#closedBy = error ?? null;
    this.#socket.destroy();
    this.#open?.reject(error);
    this.#open = undefined;
    this.#onClose(this);
  }

  /** @param {unknown} cause */
  #lose(cause) {
    const message =
      `The connection to kern-kernel was lost (${messageOf(cause)}). ` +
      "The call may have run, in whole or in part, so it was not sent again.";
    this.close(new SandboxError(message, { reason: "connection_lost", cause }));
  }

  /**
   * @param {number} opcode
   * @param {Buffer} payload
   */
  #receive(opcode, payload) {
    if (opcode === Opcode.ping) this.#socket.write(encode(Opcode.pong, payload));
    if (opcode === Opcode.close) this.#lose(payload.toString("utf8", 2) || "the server closed it");
    const open = this.#open;
    if (opcode !== Opcode.text || !open) return;
    const message = JSON.parse(payload.toString());
    if (message.event) return open.listener?.(message, this);
    this.#open = undefined;
    open.resolve(message);
  }
}

module.exports = { Link };
