// A workspace, and the fresh boxes and kernels that run over it.
"use strict";

const { SandboxError } = require("./errors.js");
const files = require("./files.js");
const { Kernel } = require("./kernel.js");
const { PER_CALL, checkCall, checkText, readSettings, wrong } = require("./options.js");
const { checkPrivate } = require("./private.js");
const { run } = require("./run.js");
const { Session, deleteSandbox } = require("./session.js");
const { transfer, transferSync } = require("./snapshots.js");

/** @typedef {import("../index").PerCallOptions} PerCallOptions */

class Sandbox {
  #settings;
  /** @type {InstanceType<typeof Session> | undefined} */
  #session;
  /** @type {Promise<void> | undefined} */
  #opening;
  #isOpen = false;
  /** @type {Promise<unknown>} */
  #closing = Promise.resolve();

  /** @param {import("../index").SandboxOptions} [options] */
  constructor(options = {}) {
    this.#settings = readSettings(options);
    if (!this.#settings.server) checkPrivate(this.#settings.options);
  }

  get name() {
    return this.#settings.name ?? this.#session?.name ?? null;
  }

  /** @returns {Promise<this>} */
  async open() {
    await (this.#opening ??= this.#open());
    return this;
  }

  async close() {
    if (this.#session) this.#closing = Promise.all([this.#closing, this.#session.close()]);
    this.#session = this.#opening = undefined;
    this.#isOpen = false;
    await this.#closing;
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  async destroy() {
    await this.close();
    const { server, name } = this.#settings;
    if (server && name) await deleteSandbox({ ...server, name });
  }

  /**
   * @param {string} code
   * @param {{ language?: import("../index").Language } & PerCallOptions} [options]
   */
  async runCode(code, options = {}) {
    checkCall("runCode()", options, ["language", ...PER_CALL]);
    const language = checkText("language", options.language ?? "python");
    return run(this.#current(), { code: checkText("code", code), language }, options);
  }

  /**
   * @param {readonly string[]} command
   * @param {PerCallOptions} [options]
   */
  async run(command, options = {}) {
    checkCall("run()", options, PER_CALL);
    if (!Array.isArray(command) || !command.length)
      throw wrong("The command of run()", 'an argv array, such as ["sh", "-c", "ls | wc"]', command);
    const argv = Array.from(command, (word) => checkText("Each word of a command", word));
    return run(this.#current(), { argv }, options);
  }

  /** @param {import("../index").KernelOptions} [options] */
  async kernel(options = {}) {
    checkCall("kernel()", options, ["timeoutS", "language"]);
    const language = checkText("language", options.language ?? "python");
    const session = this.#current();
    const lasting = session.isLasting && !session.lastingKernels.has(language);
    if (lasting) session.lastingKernels.add(language);
    const giveBack = () => void (lasting && session.lastingKernels.delete(language));
    try {
      const { kernel } = await session.ask({ op: "start_kernel", language, lasting });
      return new Kernel(session, kernel, options.timeoutS ?? undefined, giveBack);
    } catch (error) {
      giveBack();
      throw error;
    }
  }

  /**
   * @param {string} path
   * @param {string | ArrayBuffer | ArrayBufferView} data
   */
  async writeFile(path, data) {
    return files.writeFile(this.#current(), path, data);
  }

  /**
   * @param {string} path
   * @param {{ maxBytes?: number | null }} [options]
   */
  async readFile(path, options = {}) {
    return files.readFile(this.#current(), path, options);
  }

  /** @param {string} [folder] */
  async listFiles(folder) {
    return files.listFiles(this.#current(), folder ?? "");
  }

  /** @param {string} destination */
  snapshot(destination) {
    transferSync("snapshot", this.#current().place, destination);
  }

  /** @param {string} source */
  restore(source) {
    transferSync("restore", this.#current().place, source);
  }

  /** @param {string} destination */
  async snapshotAsync(destination) {
    return transfer("snapshot", this.#current().place, destination);
  }

  /** @param {string} source */
  async restoreAsync(source) {
    return transfer("restore", this.#current().place, source);
  }

  async #open() {
    const session = (this.#session = new Session(this.#settings));
    try {
      await this.#closing;
      await session.open();
      this.#isOpen = !session.isClosed;
    } catch (error) {
      if (this.#session === session) await this.close();
      throw error;
    }
  }

  #current() {
    if (this.#session && this.#isOpen) return this.#session;
    throw new SandboxError("You must open the Sandbox first: `await sandbox.open()`, or use withSandbox().", {
      reason: "closed",
    });
  }
}

module.exports = { Sandbox };
