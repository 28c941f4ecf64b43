"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Host, Type } = require("./host.js");

const options = { timeout: 120_000 };
const PRELUDE = `
let laps = 0;
const go = () => console.log("go");
const spin = () => { go(); for (;;) laps++ };
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const forever = new Promise(() => {});`;
const HEALTHY = `
await sleep(1); await new Promise(setImmediate); await new Promise(process.nextTick);
await require("fs/promises").stat(".");
const before = laps; await sleep(20); laps === before`;

const BUSY = {
  "a loop": "spin()",
  "a loop that catches": "go(); for (;;) try { for (;;) laps++ } catch {}",
  "a loop after await": "await 0; spin()",
  "a loop after a timer": "await sleep(1); spin()",
  "a loop after I/O": "await require('fs/promises').stat('.'); spin()",
  "a loop in a timer": "setTimeout(spin); await forever",
  "a loop in an interval": "setInterval(spin, 1); await forever",
  "a loop in the first immediate": "setImmediate(spin); setImmediate(() => {}); await forever",
  "a loop in a later immediate":
    "setImmediate(() => {}); setImmediate(spin); setImmediate(() => {}); await forever",
  "a loop in a tick": "process.nextTick(spin); await forever",
  "a loop in a microtask": "queueMicrotask(spin)",
  "a loop in an I/O callback": "require('fs').stat('.', spin); await forever",
  "a loop under AsyncLocalStorage":
    "await new (require('async_hooks').AsyncLocalStorage)().run(1, () => sleep(1).then(spin))",
  "endless microtasks": "go(); for (;;) { await 0; laps++ }",
  "endless ticks": "go(); (function again() { laps++; process.nextTick(again) })()",
  "endless printing": "for (;;) { go(); console.error(laps++) }",
  "endless displays": "go(); for (;;) display(laps++)",
  "a regular expression": "go(); /(a+)+$/.test('a'.repeat(60) + '!')",
  "Atomics.wait": "go(); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
  "a value's own inspection": "({ [Symbol.for('nodejs.util.inspect.custom')]: spin })",
  "an error's own getter": "throw Object.defineProperty(new Error(), 'name', { get: spin })",
  "a pending await": "go(); await forever",
  "a sleeping loop": "go(); for (;;) { await sleep(1); laps++ }",
  "a sleeping loop in a function": "go(); await (async () => { for (;;) { await sleep(1); laps++ } })()",
  "a promise as the last value": "go(); (async () => { for (;;) { await sleep(1); laps++ } })()",
  "for await": "go(); for await (const _ of require('timers/promises').setInterval(1)) laps++",
  "a prompt in a loop that catches": "go(); for (;;) try { prompt() } catch {}",
};

test("an interrupt stops the cell and leaves the kernel whole", options, async (t) => {
  const host = new Host(t);
  await host.run(PRELUDE);
  for (const [name, code] of Object.entries(BUSY)) {
    await t.test(name, async () => {
      const { error } = await host.runAndInterrupt(code, { allow_stdin: true });
      assert.equal(error?.ename, "KeyboardInterrupt");
      assert.deepEqual(await host.run(HEALTHY), { result: "true" });
    });
  }
  const idle = await host.run(`
    const start = performance.eventLoopUtilization(); const used = process.cpuUsage();
    await sleep(500); const { user, system } = process.cpuUsage(used); user + system`);
  assert.ok(Number(idle.result) < 50_000, `the event loop spins: ${idle.result} us of CPU`);
  assert.doesNotMatch(host.stderr, /Uncaught/);
});

test("the very first cell can be interrupted", options, async (t) => {
  const { error } = await new Host(t).runAndInterrupt("console.log('go');\nfor (;;);");
  assert.match(error.traceback.join("\n"), /In\[1\]:\d/);
});

test("a timer that blocks the next cell is stopped by interrupting that cell", options, async (t) => {
  const host = new Host(t);
  await host.run(`${PRELUDE}; void process.once("SIGUSR2", () => setTimeout(spin))`);
  host.child.kill("SIGUSR2");
  await host.until(() => host.stdout.includes("go"));
  const blocked = host.run("globalThis.ran = true");
  host.interrupt();
  assert.equal((await blocked).error.ename, "KeyboardInterrupt");
  assert.equal((await host.run("typeof ran")).result, "'undefined'");
});

test("an interrupt of a finished request stops nothing", options, async (t) => {
  const host = new Host(t);
  await host.run("1");
  host.send(Type.interrupt, host.id);
  const busy = host.run("console.log('go'); for (const end = Date.now() + 300; Date.now() < end; ); 2");
  await host.until(() => host.stdout.includes("go"));
  host.child.kill("SIGINT");
  assert.deepEqual(await busy, { result: "2" });
});

test("an interrupt spares the timers of other cells, and a promise made earlier", options, async (t) => {
  const host = new Host(t);
  await host.run(`${PRELUDE}; let ticks = 0; (function again() { ticks++; setTimeout(again, 1) })()`);
  await host.runAndInterrupt(
    "const later = sleep(200).then(() => 7); await sleep(10).then(go).then(() => forever)",
  );
  assert.equal(
    (await host.run("const seen = ticks; while (ticks === seen) await sleep(1); later")).result,
    "7",
  );
});
