// Stops JavaScript that will not return to the event loop, wherever it was called from.
//
// A cell that awaits hears the `interrupt` frame like any other. For a busy one, a worker thread
// (interrupt-worker.js) hears SIGINT, and has the inspector call `probe` on this thread, on top of
// the busy code. The probe reads the socket, so a stray signal stops nothing, and gives a verdict.
"use strict";

const { closeSync } = require("node:fs");
const { abandonCallback } = require("./timers.js");
const { global } = require("./world.js");

const PROBE = "kern-kernel:probe";
const PROBE_FILE = `${__dirname}/probe`;
const DELIVERERS = ["node:internal/stream_base_commons", `${__dirname}/channel.js`];
/** The states of the word that both threads share. */
const State = { asked: 0, settled: 1, askAgain: 2, terminate: 3, terminating: 4 };
/** How many probes may pass while waiting for a cell's own code, rather than Node's, to be on top. */
const PATIENCE = 25;
const HANDSHAKE_MS = 5000;

/** The worker adds one as it begins a probe, and one when that has been answered. */
const probeCount = new Int32Array(new SharedArrayBuffer(4));

const ignore = () => {};

/** @returns {() => boolean} tells whether a probe may have broken in since this call */
function watchProbes() {
  const before = Atomics.load(probeCount, 0);
  return () => before % 2 !== 0 || Atomics.load(probeCount, 0) !== before;
}

class Interrupter {
  #kernel;
  #started = false;
  /** @type {import("node:worker_threads").Worker | undefined} */
  #worker;
  #state = new Int32Array(new SharedArrayBuffer(4));
  #refusals = 0;

  /** @param {InstanceType<typeof import("./kernel.js").Kernel>} kernel */
  constructor(kernel) {
    this.#kernel = kernel;
    process.on("SIGINT", ignore);
    // The probe's own frames must leave room for the cell's.
    Error.stackTraceLimit = 20;
  }

  /** Lets SIGINT end an ephemeral run as it ends a script. It has no variables to keep. */
  serveOneRun() {
    process.off("SIGINT", ignore);
  }

  /** Lets the event loop end, although the worker runs. */
  unref() {
    this.#worker?.unref();
  }

  /** Starts the worker, once. It probes when it is up, so it misses no earlier interrupt. */
  start() {
    if (this.#started) return;
    this.#started = true;
    Object.defineProperty(global, PROBE, { value: () => this.#probe() });
    // An exit during a probe would have Node say, on stderr, that it waits for a debugger.
    const internals = /** @type {any} */ (process);
    const { reallyExit } = internals;
    internals.reallyExit = (/** @type {number} */ code) => {
      try {
        closeSync(2);
      } finally {
        reallyExit(code);
      }
    };
    /** @param {Error} error */
    const warn = (error) =>
      this.#kernel.channel.write(2, `kern-kernel: a busy cell cannot be interrupted: ${error.message}\n`);
    try {
      const { Worker } = require("node:worker_threads");
      this.#worker = new Worker(`${__dirname}/interrupt-worker.js`, {
        workerData: {
          state: this.#state,
          State,
          probeCount,
          expression: `this["${PROBE}"]() //# sourceURL=${PROBE_FILE}`,
        },
        // Before Node 20.18, a worker that is given `env` inherits no flags.
        env: {},
        execArgv: ["--expose-internals"],
        stdout: true,
        stderr: true,
        resourceLimits: { maxYoungGenerationSizeMb: 1 },
      });
      this.#worker.on("message", () => this.#kernel.recover()).on("error", warn);
    } catch (error) {
      warn(/** @type {Error} */ (error));
    }
  }

  #probe() {
    const verdict = this.#judge();
    Atomics.store(this.#state, 0, verdict);
    Atomics.notify(this.#state, 0);
    // Holding still until the order is queued makes it land on the code that was judged.
    // Atomics.wait cannot be used, as the cell below may be inside it.
    const deadline = Date.now() + HANDSHAKE_MS;
    while (Atomics.load(this.#state, 0) === State.terminate && Date.now() < deadline);
  }

  #judge() {
    const kernel = this.#kernel;
    const below = framesBelowProbe();
    // Bytes that the event loop has read must reach the decoder before any that the probe reads.
    const isDelivering = below.length > 0 && below.every((file) => DELIVERERS.includes(file));
    if (kernel.channel.critical || isDelivering) return State.askAgain;
    while (kernel.channel.read(false));
    if (!kernel.interruptPending) {
      this.#refusals = 0;
      return State.settled;
    }
    if (!below.length) return State.askAgain;
    const top = below.find((file) => file !== "") ?? "";
    // The top function runs on until its next call, and these would undo abandonCallback, which aborts Node.
    if (/^node:.*(?:_hooks|task_queues|timers)$/.test(top)) return State.askAgain;
    if ((!top || top.startsWith("node:") || top.startsWith(__dirname)) && ++this.#refusals < PATIENCE)
      return State.askAgain;
    this.#refusals = 0;
    kernel.running?.noteInterrupt();
    abandonCallback();
    return State.terminate;
  }
}

/** @returns {string[]} the files of the frames that the probe broke in on, innermost first */
function framesBelowProbe() {
  // This is the shim's own Error, so no cell sees the change.
  const { prepareStackTrace } = Error;
  Error.prepareStackTrace = (_error, sites) => sites;
  const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Error.prepareStackTrace = prepareStackTrace;
  const files = Array.from(sites, (site) => site.getScriptNameOrSourceURL() ?? "");
  return files.slice(files.indexOf(PROBE_FILE) + 1);
}

module.exports = { Interrupter, watchProbes };
