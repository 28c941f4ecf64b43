// A warm interpreter in a Sandbox.
"use strict";

const { SandboxError } = require("./errors.js");
const { PER_CALL, checkCall, checkText } = require("./options.js");
const { isToolOf, run } = require("./run.js");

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
   * @param {() => void} onClose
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

  close() {
    return (this.#closing ??= this.#stop());
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  async #stop() {
    // If the server cannot be told, the interpreter ends with its sandbox.
    await this.#session.ask({ op: "stop_kernel", kernel: this.#id }).catch(() => {});
    this.#onClose();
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
   * Runs calls in the order in which they were made. On separate links they would race.
   * @param {Record<string, unknown>} work
   * @param {PerCallOptions} options
   */
  async #run(work, options) {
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
      await (options.signal ? waitUnlessAborted(earlier, options.signal) : earlier);
      this.#checkOpen();
      if (this.#endedBy) {
        const message = `The kernel is dead: ${this.#endedBy}\nCall restart(), or get another with sandbox.kernel().`;
        throw new SandboxError(message, { reason: "kernel_ended" });
      }
      const restarts = this.#restarts;
      const timeoutS = options.timeoutS ?? this.#timeoutS;
      return await run(this.#session, { ...work, kernel: this.#id }, { ...options, timeoutS }, (last) => {
        if (last.ended && restarts === this.#restarts)
          this.#endedBy =
            last.fault?.message ?? `an earlier cell ended it, with exit code ${last.exit_code ?? 0}.`;
      });
    } catch (error) {
      if (error instanceof SandboxError && error.reason === "no_kernel") this.#endedBy = error.message;
      throw error;
    } finally {
      leave();
    }
  }
}

module.exports = { Kernel };
