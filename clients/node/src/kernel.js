// A warm interpreter in a Sandbox.
"use strict";

const { SandboxError } = require("./errors.js");
const files = require("./files.js");
const { PER_CALL, checkCall, checkText, wrong } = require("./options.js");
const { isToolOf, run } = require("./run.js");
const { transfer } = require("./snapshots.js");

/** The id of a sandbox's own kernel, which a fork is. */
const OWN = "own";

/** @typedef {import("../index").PerCallOptions} PerCallOptions */

/**
 * Waits for a promise that never rejects, unless the signal is aborted first.
 * @param {Promise<unknown>} promise
 * @param {AbortSignal} signal
 */
function waitUnlessAborted(promise, signal) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    promise.then(() => resolve(signal.removeEventListener("abort", abort)));
  });
}

class Kernel {
  #session;
  #id;
  #timeoutS;
  #onClose;
  /** @type {Promise<unknown>} settles when every earlier call has ended */
  #queue = Promise.resolve();
  /** @type {string | undefined} why the interpreter is gone */
  #endedBy;
  #restarts = 0;
  /** @type {Promise<void> | undefined} */
  #closing;

  /**
   * @param {InstanceType<typeof import("./session.js").Session>} session
   * @param {unknown} id
   * @param {number | undefined} timeoutS
   * @param {() => void | Promise<void>} onClose
   */
  constructor(session, id, timeoutS, onClose) {
    if (!onClose) throw new SandboxError("Get a Kernel with `await sandbox.kernel()`.");
    this.#session = session;
    this.#id = id;
    this.#timeoutS = timeoutS;
    this.#onClose = onClose;
  }

  get ended() {
    return Boolean(this.#endedBy || this.#closing || this.#session.isClosed);
  }

  /**
   * @param {string} code
   * @param {PerCallOptions} [options]
   */
  async runCode(code, options = {}) {
    checkCall("runCode()", options, PER_CALL);
    return this.#run({ code: checkText("code", code) }, options);
  }

  /**
   * @param {string} command
   * @param {PerCallOptions} [options]
   */
  async shell(command, options = {}) {
    checkCall("shell()", options, PER_CALL);
    return this.#run({ code: checkText("command", command), language: "bash" }, options);
  }

  /** @param {string} name */
  async checkpoint(name) {
    return this.#must("checkpoint", name);
  }

  /** @param {string} name */
  async rollback(name) {
    return this.#must("rollback", name);
  }

  async interrupt() {
    if (!this.ended) await this.#session.ask({ op: "interrupt", kernel: this.#id });
  }

  async restart() {
    this.#checkOpen();
    this.#restarts++;
    const restarted = this.#session.ask({ op: "restart", kernel: this.#id }).then(() => {
      this.#endedBy = undefined;
    });
    this.#queue = Promise.allSettled([this.#queue, restarted]).then(() => {});
    await restarted;
  }

  /**
   * @param {number} [count]
   * @param {{ signal?: AbortSignal | null }} [options]
   * @returns {Promise<Kernel[]>}
   */
  async fork(count = 1, options = {}) {
    checkCall("fork()", options, ["signal"]);
    if (count !== (count | 0)) throw wrong("The count of fork()", "a whole number", count);
    const signal = options.signal ?? undefined;
    const sessions = await this.#inTurn(signal, () => this.#session.fork(this.#id, count, signal));
    return sessions.map((session) => new Kernel(session, OWN, this.#timeoutS, () => session.close()));
  }

  /**
   * @param {string} path
   * @param {string | ArrayBuffer | ArrayBufferView} data
   */
  async writeFile(path, data) {
    this.#checkOpen();
    return files.writeFile(this.#session, path, data);
  }

  /**
   * @param {string} path
   * @param {{ maxBytes?: number | null }} [options]
   */
  async readFile(path, options = {}) {
    this.#checkOpen();
    return files.readFile(this.#session, path, options);
  }

  /** @param {string} [folder] */
  async listFiles(folder) {
    this.#checkOpen();
    return files.listFiles(this.#session, folder ?? "");
  }

  /** @param {string} destination */
  async snapshotAsync(destination) {
    this.#checkOpen();
    return transfer("snapshot", this.#session.place, destination);
  }

  close() {
    return (this.#closing ??= this.#stop());
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  async #stop() {
    // If the server cannot be told, the interpreter ends with its sandbox.
    if (this.#id !== OWN) await this.#session.ask({ op: "stop_kernel", kernel: this.#id }).catch(() => {});
    await this.#onClose();
  }

  #checkOpen() {
    if (this.#closing)
      throw new SandboxError("The Kernel was closed. Get another with sandbox.kernel().", {
        reason: "closed",
      });
  }

  /**
   * @param {"checkpoint" | "rollback"} action
   * @param {string} name
   */
  async #must(action, name) {
    const result = await this.#run({ [action]: checkText(`The name of a ${action}`, name) }, {});
    if (result.success) return result;
    throw new SandboxError(result.error?.evalue ?? result.fault?.message ?? result.stderr, {
      reason: action,
    });
  }

  /**
   * @param {Record<string, unknown>} work
   * @param {PerCallOptions} options
   */
  #run(work, options) {
    return this.#inTurn(options.signal, () => {
      const restarts = this.#restarts;
      const timeoutS = options.timeoutS ?? this.#timeoutS;
      return run(this.#session, { ...work, kernel: this.#id }, { ...options, timeoutS }, (last) => {
        if (last.ended && restarts === this.#restarts)
          this.#endedBy =
            last.fault?.message ?? `an earlier cell ended it, with exit code ${last.exit_code ?? 0}.`;
      });
    });
  }

  /**
   * Runs calls in the order in which they were made. On separate links they would race.
   * @template T
   * @param {AbortSignal | null | undefined} signal
   * @param {() => Promise<T>} call
   */
  async #inTurn(signal, call) {
    if (isToolOf(this.#session, this.#id)) {
      throw new SandboxError(
        "A tool cannot use the kernel whose cell waits for it. Use sandbox.runCode(), or another kernel.",
        { reason: "deadlock" },
      );
    }
    const earlier = this.#queue;
    let leave = () => {};
    this.#queue = new Promise((resolve) => (leave = () => resolve(earlier)));
    try {
      await (signal ? waitUnlessAborted(earlier, signal) : earlier);
      this.#checkOpen();
      if (this.#endedBy) {
        const message = `The kernel is dead: ${this.#endedBy}\nCall restart(), or get another with sandbox.kernel().`;
        throw new SandboxError(message, { reason: "kernel_ended" });
      }
      return await call();
    } catch (error) {
      if (error instanceof SandboxError && error.reason === "no_kernel") this.#endedBy = error.message;
      throw error;
    } finally {
      leave();
    }
  }
}

module.exports = { Kernel };
