"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Host, Type } = require("./host.js");

const options = { timeout: 120_000 };
const tools = ["echo", "fetch"];

const callsOf = (host) => host.frames.filter((frame) => frame.type === Type.tool);

function answer(host, frame, error) {
  const value = error ? null : JSON.parse(frame.text)[0];
  host.send(Type.toolReply, frame.id, { call: frame.fields.call, error }, JSON.stringify(value));
}

/** Runs a cell, and answers each of its calls with the first argument, or with the error. */
async function runAndAnswer(host, code, count, fields = {}, error) {
  const done = host.run(code, { tools, ...fields });
  for (let index = 0; index < count; index++) {
    const frame = await host.until(() => callsOf(host)[index]);
    assert.ok(callsOf(host).length - index <= 256, "more calls are open than the host takes");
    answer(host, frame, error);
  }
  return done;
}

test("a warm cell calls tools", options, async (t) => {
  const host = new Host(t);
  const same = "require('node:assert').deepStrictEqual(await fetch({ a: [1] }), { a: [1] }); fetch.name";
  assert.equal((await runAndAnswer(host, same, 1)).result, "'fetch'");

  const many = "(await Promise.all([...Array(300).keys()].map((n) => echo(n)))).every((n, at) => n === at)";
  assert.equal((await runAndAnswer(host, many, 300)).result, "true");

  const { error } = await runAndAnswer(host, "\nawait echo(1)", 1, {}, { ename: "KeyError", evalue: "k" });
  assert.deepEqual([error.ename, error.evalue], ["KeyError", "k"]);
  assert.match(error.traceback.join("\n"), /In\[3\]:2:7\n +await echo\(1\)/);

  for (const value of ["1n", "NaN", "[new Map()]", "Promise.resolve()", "'x'.repeat(17 << 20)"])
    assert.match((await host.run(`await echo(${value})`, { tools })).error.evalue, /^The arguments of echo/);

  await host.run("var late; echo(1).catch((error) => (late = error.message)); 0", { tools });
  answer(host, callsOf(host)[0]);
  assert.match((await host.run("late", { tools })).result, /ended before echo\(\) had answered/);

  const retrying = "async function retry() { for (;;) await echo(1).catch(() => (tries += 1)) }";
  const stuck = host.run(`var tries = 0; ${retrying}; await retry()`, { tools });
  await host.until(() => callsOf(host).length);
  host.interrupt();
  assert.equal((await stuck).error.ename, "KeyboardInterrupt");
  assert.equal((await host.run("tries", { tools })).result, "0");

  await host.run("const echo = 'mine'; fetch = 'also'", { tools });
  assert.equal((await host.run("[echo, fetch]", { tools })).result, "[ 'mine', 'also' ]");
  assert.equal(host.stderr, "");
});

test("the only cell of a run waits for its tools, and then ends", options, async (t) => {
  const host = new Host(t);
  const code = "echo('a').then((a) => setTimeout(() => echo(a + 'b').then(console.log))); 0";
  assert.equal((await runAndAnswer(host, code, 2, { last: true })).exit_code, 0);
  await host.until(() => host.stdout === "ab\n");
});
