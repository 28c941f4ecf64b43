// Takes the host's requests, one at a time, and answers each with one `done`.
"use strict";

const { Bindings } = require("./bindings.js");
const { Channel } = require("./channel.js");
const { Execution } = require("./execution.js");
const { Type, encode, toJSON } = require("./frames.js");
const { Exit, installGlobals } = require("./globals.js");
const { History } = require("./history.js");
const { Interrupter } = require("./interrupt.js");
const { Modules } = require("./modules.js");
const { hideOwnFrames } = require("./stacks.js");
const { captureStdio } = require("./stdio.js");
const world = require("./world.js");

/** @typedef {import("./frames.js").Frame} Frame */

const exitProcess = process.exit.bind(process);
const { nextTick } = process;

const [MAJOR, MINOR] = process.versions.node.split(".").map(Number);
const AGE_WARNING =
  `kern-kernel: Node ${process.versions.node} is too old for this kernel, and may crash. ` +
  "Give Node 18.19 or newer with --node.\n";
const UNCAUGHT = ["uncaughtException", "unhandledRejection"];

class Kernel {
  bindings = new Bindings();
  history = new History();
  modules = new Modules();
  /** @type {InstanceType<typeof Execution> | undefined} the open `execute` */
  running;
  /** @type {InstanceType<typeof import("./tools.js").Tools> | undefined} once a cell has been given any */
  tools;
  /** The latest request that the host asked to interrupt. */
  interruptedID = 0;
  /** Whether a cell has asked the process to end. */
  exiting = false;

  /** @type {Frame[]} */
  #queue = [];
  /** @type {Frame | undefined} the open request, unless it is an `execute` */
  #answering;
  /** @type {Frame | undefined} */
  #inputReply;
  #closing = false;
  #isTooOld = MAJOR < 18 || (MAJOR === 18 && MINOR < 19);
  #interrupter;
  /** @type {Map<string, (error: unknown) => void>} */
  #listeners = new Map();

  /** @param {number} fd the control socket */
  constructor(fd) {
    this.channel = new Channel(fd, (frame) => this.#receive(frame));
    this.#interrupter = new Interrupter(this);
  }

  /** Prepares the process for cells, and waits for the first request. The event loop does the rest. */
  serve() {
    captureStdio(this.channel);
    installGlobals(this);
    hideOwnFrames();
    for (const event of UNCAUGHT) {
      const listener = (/** @type {unknown} */ error) => {
        if (process.listenerCount(event) === 1 || Exit.codeOf(error) !== undefined)
          this.#uncaught(event, error);
      };
      process.on(event, listener);
      this.#listeners.set(event, listener);
      // Cells and libraries clear listeners with `removeAllListeners`, and the kernel must outlive that.
      process.on("removeListener", (_, removed) => {
        if (removed === this.#listeners.get(event)) nextTick(() => process.on(event, listener));
      });
    }
    while (!this.#closing && !this.#queue.length) {
      this.channel.read(true);
      if (this.#queue[0]?.type === Type.start) this.#dispatch(this.#queue.splice(0, 1)[0]);
    }
    // An ephemeral run hears no more requests, and is spared the cost of listening for them.
    if (this.#queue[0]?.fields.last) this.#interrupter.serveOneRun();
    else this.listen(true);
    setImmediate(() => this.advance());
  }

  /** @param {boolean} wanted whether the event loop is to wait for the host */
  listen(wanted) {
    if (wanted) this.channel.listen(() => this.advance());
    else this.channel.unref();
  }

  /** Lets Node itself decide which errors end the process, as it does for a script. */
  stopCatchingErrors() {
    const listeners = [...this.#listeners];
    this.#listeners.clear();
    for (const [event, listener] of listeners) process.off(event, listener);
  }

  /** Whether the host waits for a request that it has asked to interrupt. */
  get interruptPending() {
    const id = this.interruptedID;
    return (
      this.running?.id === id || this.#answering?.id === id || this.#queue.some((frame) => frame.id === id)
    );
  }

  /** Acts on the frames that have come. Runs from the event loop only. */
  advance() {
    if (this.running?.id === this.interruptedID) this.running.interrupt();
    this.tools?.deliver();
    for (let frame; (frame = this.#queue.shift());) this.#dispatch(frame);
    if (this.#closing) exitProcess(0);
  }

  /** Carries on after JavaScript was stopped at an arbitrary point. */
  recover() {
    this.channel.critical = false;
    if (this.#answering) this.#done(this.#answering, {});
    this.advance();
  }

  /**
   * Asks the user, and blocks until the answer comes.
   * @param {string} prompt
   * @param {boolean} password
   * @param {string} caller the function that an error names
   * @returns {string | null} null at the end of input
   */
  ask(prompt, password, caller) {
    const cell = this.running;
    if (!cell?.options.allow_stdin) {
      throw new world.Error(
        `${caller}() needs a running cell and a client that takes input. Pass the value in the code.`,
      );
    }
    this.#inputReply = undefined;
    this.channel.send(encode(Type.input, cell.id, [toJSON({ prompt, password })]));
    for (;;) {
      if (this.interruptedID === cell.id) throw cell.noteInterrupt();
      if (this.#closing) exitProcess(0);
      const reply = /** @type {Frame | undefined} */ (this.#inputReply);
      if (reply) return reply.fields.eof ? null : (reply.fields.value ?? "");
      this.channel.read(true);
      // A comm or a tool's reply may have come too, and the event loop will not hear of it.
      if (this.#queue.length || this.tools) setImmediate(() => this.advance());
    }
  }

  /**
   * Ends the process for good in an ephemeral run, and otherwise only the cell.
   * @param {number | string | null} [code]
   * @returns {never}
   */
  exit(code) {
    if (!this.running?.options.last && !this.#closing) throw new Exit(Number(code ?? 0) & 0xff);
    this.exiting = true;
    return code === undefined ? exitProcess() : exitProcess(code);
  }

  /** Blocks until the host closes the socket or ends the box. */
  waitForClose() {
    while (!this.#closing) this.channel.read(true);
  }

  /** @param {Frame} frame */
  #receive(frame) {
    if (frame.type === Type.interrupt) this.interruptedID = frame.id;
    else if (frame.type === Type.inputReply) this.#inputReply = frame;
    else if (frame.type === Type.toolReply) this.tools?.take(frame);
    else if (frame.type === Type.shutdown) this.#closing = true;
    else this.#queue.push(frame);
  }

  /** @param {string} name of a module to load, or else to exit over */
  #preload(name) {
    try {
      this.modules.require(name);
    } catch (error) {
      const why = String(error).split("\n")[0];
      this.channel.write(
        2,
        `--preload names ${name}, which Node cannot require (${why}). Check the name, or add it with --setup.\n`,
      );
      process.exit(1);
    }
  }

  /** @param {Frame} frame */
  #dispatch(frame) {
    if (frame.type === Type.start) {
      this.modules.useDeps(frame.fields.deps);
      for (const name of frame.fields.preload ?? []) this.#preload(name);
      this.channel.send(
        encode(Type.hello, frame.id, [toJSON({ version: process.versions.node, shell: "plain" })]),
      );
    } else if (frame.type === Type.execute) {
      this.channel.owner = frame.id;
      if (this.#isTooOld && frame.fields.store_history) {
        this.#isTooOld = false;
        this.channel.write(2, AGE_WARNING);
      }
      if (!frame.fields.last) this.#interrupter.start();
      if (frame.fields.script || frame.fields.closing) {
        frame.fields.last = true;
        this.#interrupter.unref();
        this.channel.unref();
      }
      if (frame.fields.tools)
        (this.tools ??= new (require("./tools.js").Tools)(this)).define(frame.fields.tools);
      this.running = new Execution(this, frame);
      this.running.start();
    } else {
      this.#answering = frame;
      let fields = {};
      try {
        fields = this.#answer(frame);
      } catch {
        // A value that resists being looked at has no completions and no description.
      }
      this.#done(frame, fields);
    }
  }

  /**
   * @param {Frame} frame
   * @returns {object} the fields of its `done`
   */
  #answer({ id, type, fields }) {
    const code = fields.code ?? "";
    switch (type) {
      case Type.complete:
        return require("./complete.js").complete(this, code, fields.cursor_pos ?? 0);
      case Type.inspect:
        return require("./inspect.js").inspectAt(
          this,
          code,
          fields.cursor_pos ?? 0,
          fields.detail_level ?? 0,
        );
      case Type.isComplete:
        return require("./parse.js").completeness(code);
      case Type.history:
        return { history: this.history.query(fields) };
      case Type.hostComm:
        // There are no comm targets, and Jupyter asks a kernel to close a comm whose target it lacks.
        if (fields.kind === "open") {
          this.channel.sendFenced(
            encode(Type.comm, id, [toJSON({ kind: "close", comm_id: fields.comm_id }), "{}", "{}"]),
          );
        }
    }
    return {};
  }

  /**
   * @param {Frame} request
   * @param {object} fields
   */
  #done(request, fields) {
    const frame = encode(Type.done, request.id, [toJSON(fields)]);
    this.channel.critical = true;
    this.#answering = undefined;
    this.channel.send(frame);
  }

  /**
   * @param {string} event
   * @param {unknown} error thrown by a callback, or the reason of a rejection that nothing handles
   */
  #uncaught(event, error) {
    const cell = this.running;
    const exitCode = Exit.codeOf(error);
    if (cell && (cell.options.last || (exitCode !== undefined && !cell.stopped))) return cell.fail(error);
    if (exitCode === 0) return;
    const { traceback } = require("./traceback.js").describeError(error, this.history, false);
    const label = event === "uncaughtException" ? "Uncaught" : "Uncaught (in promise)";
    this.channel.write(2, `${label} ${traceback.join("\n")}\n`);
  }
}

module.exports = { Kernel };
