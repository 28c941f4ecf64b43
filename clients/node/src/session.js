// One opening of a Sandbox: its server, and a pool of links that grows with the calls under way.
"use strict";

const { randomBytes } = require("node:crypto");
const { setMaxListeners } = require("node:events");
const { closedError, fromProblem, respell, warn } = require("./errors.js");
const { call, readBody, waitToRetry } = require("./http.js");
const { Link } = require("./link.js");
const { PrivateServer } = require("./private.js");
const { newAgent } = require("./proxy.js");

const IDLE_LINKS = 4;
/** A remote link that has rested for longer must answer a ping before it is trusted with a cell. */
const TRUST_MS = 2000;
const PING_MS = 5000;
const RECONNECT_MS = 10_000;
const DELETE_MS = 10_000;
const KEEP_ALIVE = { keepAlive: true, maxSockets: 16, maxFreeSockets: 2 };

/**
 * Deletes a sandbox with its files, if it exists.
 * @param {import("./http.js").Place} place
 * @param {AbortSignal} [signal]
 */
async function deleteSandbox(place, signal) {
  try {
    await readBody(await call(place, "DELETE", "", { signal }));
  } catch (error) {
    if (/** @type {any} */ (error).reason !== "no_sandbox") throw error;
  }
}

class Session {
  /** @type {Set<string>} the languages for which a Kernel has asked for the sandbox's own interpreter */
  lastingKernels = new Set();

  /** @type {import("./http.js").Place | undefined} */
  #place;
  /** @type {InstanceType<typeof PrivateServer> | undefined} */
  #private;
  /** @type {import("node:http").Agent | undefined} */
  #agent;
  /** @type {Set<InstanceType<typeof Link>>} */
  #links = new Set();
  /** @type {InstanceType<typeof Link>[]} */
  #idle = [];
  #closing = new AbortController();
  /** Whether the server may have the sandbox. */
  #created = false;
  /** @type {NodeJS.Timeout | undefined} */
  #reconnection;
  /** @type {Session} that of the Sandbox; each of its forks has another */
  #root = this;
  /** @type {Set<Session>} the root has those of every generation */
  #forks = new Set();

  /** @param {import("./options.js").Settings} settings */
  constructor(settings) {
    this.settings = settings;
    this.name = settings.name ?? `node-${randomBytes(12).toString("hex")}`;
    setMaxListeners(0, this.#closing.signal);
  }

  get isClosed() {
    return this.#closing.signal.aborted;
  }

  /** Whether the sandbox outlives this session. */
  get isLasting() {
    return Boolean(this.settings.server && this.settings.name && this.#root === this);
  }

  get place() {
    if (!this.#place || this.isClosed) throw closedError();
    return this.#place;
  }

  /** The caller closes the session, also if this fails. */
  async open() {
    try {
      this.#closing.signal.throwIfAborted();
      const server =
        this.settings.server ?? (await (this.#private = new PrivateServer(this.settings.options)).ready);
      this.#place = { ...server, name: this.name };
      this.#agent = newAgent(server, KEEP_ALIVE);
      this.#release(await this.#connect(true));
    } catch (error) {
      throw this.isClosed ? closedError() : error;
    }
  }

  async close() {
    this.#closing.abort(closedError());
    clearTimeout(this.#reconnection);
    for (const link of this.#links) link.close(closedError());
    const forks = Array.from(this.#forks, (fork) => fork.close());
    this.#agent?.destroy();
    this.#root.#forks.delete(this);
    if (this.#private) return this.#private.close();
    if (this.#root.#private && this.#root.isClosed) return; // which removes all its forks at once
    await Promise.all(forks);
    if (this.isLasting || !this.#created || !this.#place) return;
    // A server that cannot be told deletes it by itself, later.
    await deleteSandbox(this.#place, AbortSignal.timeout(DELETE_MS)).catch(() => {});
  }

  /**
   * Returns all of the forks, or leaves none.
   * @param {unknown} kernel
   * @param {number} count
   * @param {AbortSignal} [signal]
   */
  async fork(kernel, count, signal) {
    /** @type {{ sandboxes: string[] }} */
    const { sandboxes } = await this.ask({ op: "fork", kernel, count }, signal);
    const forks = sandboxes.map((name) => this.#root.#adopt(name));
    try {
      this.#root.#closing.signal.throwIfAborted();
      signal?.throwIfAborted();
      await Promise.all(forks.map(async (fork) => fork.#release(await fork.#connect(false))));
    } catch (error) {
      await Promise.all(forks.map((fork) => fork.close()));
      throw error;
    }
    return forks;
  }

  /** @param {string} name */
  #adopt(name) {
    const fork = new Session({ ...this.settings, name });
    fork.#root = this;
    fork.#place = this.#place && { ...this.#place, name };
    fork.#agent = this.#place && newAgent(this.#place, KEEP_ALIVE);
    fork.#created = true;
    this.#forks.add(fork);
    return fork;
  }

  /**
   * Sends a request on a link. It is sent again only when the server says that it started nothing.
   * A cell that the signal interrupts still has a result.
   * @param {object} request
   * @param {AbortSignal} [signal]
   * @param {import("./link.js").Listener} [listener]
   * @returns {Promise<any>}
   */
  async ask(request, signal, listener) {
    for (const since = performance.now(); ;) {
      signal?.throwIfAborted();
      const link = this.#trustedLink() ?? (await this.#either(signal, (either) => this.#acquire(either)));
      let answer;
      try {
        signal?.throwIfAborted();
        answer = await link.ask(request, signal, listener);
      } finally {
        this.#release(link);
      }
      const { result, error } = answer;
      if (!error) return result ?? {};
      signal?.throwIfAborted();
      const again = await this.#either(signal, (either) => waitToRetry(error.retry_after, since, either));
      if (!again) throw fromProblem(error);
    }
  }

  /**
   * @param {string} method
   * @param {string} route
   * @param {Uint8Array} [body]
   */
  http(method, route, body) {
    return call(this.place, method, route, { body, agent: this.#agent, signal: this.#closing.signal });
  }

  /**
   * Gives `work` a signal that the caller's aborts, and so does `close`. AbortSignal.any leaks on Node 20.
   * @template T
   * @param {AbortSignal | undefined} signal
   * @param {(either: AbortSignal) => Promise<T>} work
   */
  async #either(signal, work) {
    const closing = this.#closing.signal;
    closing.throwIfAborted();
    if (!signal) return work(closing);
    const either = new AbortController();
    const abort = () => either.abort((signal.aborted ? signal : closing).reason);
    for (const source of [signal, closing]) source.addEventListener("abort", abort);
    try {
      return await work(either.signal);
    } finally {
      for (const source of [signal, closing]) source.removeEventListener("abort", abort);
    }
  }

  #trustedLink() {
    const link = this.#idle.at(-1);
    return link && (this.#root.#private || Date.now() - link.idleSince < TRUST_MS) ? this.#idle.pop() : undefined;
  }

  /** @param {AbortSignal} signal */
  async #acquire(signal) {
    const link = this.#idle.pop();
    if (link) {
      const cut = () => link.close(null);
      const timer = setTimeout(cut, PING_MS);
      signal.addEventListener("abort", cut);
      await link.ask({ op: "ping" }).catch(() => {});
      signal.removeEventListener("abort", cut);
      clearTimeout(timer);
      if (!link.isClosed) return link;
    }
    return this.#connect(false, signal);
  }

  /** @param {InstanceType<typeof Link>} link */
  #release(link) {
    if (link.isClosed) return;
    this.#idle.push(link);
    if (this.#idle.length > IDLE_LINKS) this.#idle[0].close(null);
  }

  /**
   * @param {boolean} create
   * @param {AbortSignal} signal
   */
  async #connect(create, signal = this.#closing.signal) {
    const link = await Link.connect(this.place, (closed) => this.#forget(closed), signal);
    this.#links.add(link);
    this.#created = true;
    const cut = () => link.close(signal.reason);
    signal.addEventListener("abort", cut);
    try {
      const { options, tools, name } = this.settings;
      const request = { op: "open", options, tools: [...tools.keys()], create, temporary: !name };
      for (const since = performance.now(); ;) {
        signal.throwIfAborted();
        const { result, error } = await link.ask(request);
        if (create) for (const warning of result?.warnings ?? []) warn(respell(warning));
        if (!error) return link;
        if (!(await waitToRetry(error.retry_after, since, signal))) throw fromProblem(error);
      }
    } catch (error) {
      link.close(error);
      throw error;
    } finally {
      signal.removeEventListener("abort", cut);
    }
  }

  /** @param {InstanceType<typeof Link>} link */
  #forget(link) {
    this.#links.delete(link);
    this.#idle = this.#idle.filter((other) => other !== link);
    this.#stayConnected();
  }

  /** A server stops a sandbox that has no link, and deletes a temporary one. */
  #stayConnected() {
    if (this.#links.size || this.isClosed || this.#private) return;
    clearTimeout(this.#reconnection);
    const reconnect = () => this.#links.size || this.ask({ op: "ping" }).catch(() => this.#stayConnected());
    this.#reconnection = setTimeout(reconnect, RECONNECT_MS).unref();
  }
}

module.exports = { Session, deleteSandbox };
