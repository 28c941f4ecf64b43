// The thread that hears SIGINT while the main one is busy. See interrupt.js.
"use strict";

const { Session } = require("node:inspector");
const { setTimeout: sleep } = require("node:timers/promises");
const { parentPort, workerData } = require("node:worker_threads");
const { signalListener } = require("./internals.js");

/** @type {{ state: Int32Array, State: Record<string, number>, probeCount: Int32Array, expression: string }} */
const { state, State, probeCount, expression } = workerData;
const RETRY_MS = 2;
const RECOVERY_MS = 50;
const POLL_MS = 200;

let probing = false;
let signalled = false;

/**
 * @param {Session} session
 * @returns {Promise<number>} the main thread's verdict
 */
async function probe(session) {
  Atomics.store(state, 0, State.asked);
  Atomics.add(probeCount, 0, 1);
  const answered = new Promise((resolve) =>
    session.post("Runtime.evaluate", { expression, silent: true }, resolve),
  );
  // A probe at the very end of the stack overflows it, and gives no verdict.
  await Promise.race([answered, /** @type {any} */ (Atomics).waitAsync(state, 0, State.asked).value]);
  const verdict = Atomics.load(state, 0);
  if (verdict === State.terminate) {
    session.post("Runtime.terminateExecution");
    Atomics.store(state, 0, State.terminating);
  }
  await answered;
  Atomics.add(probeCount, 0, 1);
  return verdict;
}

async function onSignal() {
  signalled = true;
  if (probing) return;
  probing = true;
  // Connected only meanwhile: at its exit, Node waits for a debugger that is attached.
  const session = new Session();
  session.connectToMainThread();
  for (let verdict; verdict !== State.settled || signalled;) {
    signalled = false;
    verdict = await probe(session);
    // The probe may have read frames, which the event loop must now be told about.
    parentPort?.postMessage(null);
    if (verdict !== State.settled) await sleep(verdict === State.terminate ? RECOVERY_MS : RETRY_MS);
  }
  session.disconnect();
  probing = false;
}

// Node gives a worker no signals of its own accord. Where it cannot be made to, the worker polls.
const listen = signalListener();
if (listen) {
  process.on("SIGINT", onSignal);
  listen("SIGINT");
} else {
  setInterval(onSignal, POLL_MS);
}
// A port with a listener keeps the thread alive.
parentPort?.on("message", () => {});
onSignal();
