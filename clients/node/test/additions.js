// What kern-kernel adds to kern-sandbox's API. tests/npm runs it with a private server and with a remote one.
"use strict";

const assert = require("node:assert/strict");
const { getEventListeners } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { Sandbox, SandboxError, runCode, withSandbox } = require("kern-kernel");

const OPTIONS = JSON.parse(process.env.OPTIONS ?? "{}");

class NotFound extends Error {}

let onStarted = () => {};
const started = () => new Promise((resolve) => (onStarted = resolve));
const tools = {
  echo: (...args) => args,
  later: async (value) => new Promise((resolve) => setImmediate(resolve, value)),
  started: () => void onStarted(),
  hang: () => new Promise(() => onStarted()),
  fails() {
    throw new NotFound("no such row");
  },
  gives: (kind) => ({ map: new Map(), big: "x".repeat(17 << 20), half: "😀".slice(0, 1) + "\\ud83d" })[kind],
  fresh: async (code) => (await box.runCode(code, { language: "sh" })).stdout,
  again: () => python.runCode("1"),
};
const box = new Sandbox({ ...OPTIONS, tools, timeoutS: 100 });
let python, node;

before(async () => {
  await box.open();
  [python, node] = await Promise.all([box.kernel(), box.kernel({ language: "node" })]);
});
after(() => box.close());

async function valueOf(running) {
  const result = await running;
  assert.ok(result.success, result.forModel());
  return result.results.at(-1)?.text;
}

test("Python and Node cells call tools, in a kernel and in a fresh box", async () => {
  for (const place of [python, box]) {
    const code = "echo(1, 'é', limit=None), later({'a': [True]}), started()";
    assert.equal(await valueOf(place.runCode(code)), "([1, 'é', {'limit': None}], {'a': [True]}, None)");
  }
  const code =
    "JSON.stringify([await echo(1, { a: 2 }), (await Promise.all(Array(300).fill(1).map((n) => later(n)))).length])";
  for (const running of [node.runCode(code), box.runCode(code, { language: "node" })])
    assert.equal(await valueOf(running), `'[[1,{"a":2}],300]'`);
  assert.equal(
    await valueOf(python.runCode("fresh('echo inner'), gives('half')")),
    "('inner\\n', '\ufffd\\\\ud83d')",
  );
});

test("a tool's failure is raised in the cell", async () => {
  const { error } = await node.runCode("await fails()");
  assert.deepEqual([error.ename, error.evalue], ["NotFound", "no such row"]);
  for (const [code, pattern] of [
    ["fails()", /NotFound: no such row/],
    ["gives('map')", /TypeError: The result of gives\(\) must be JSON: JSON cannot hold a Map/],
    ["gives('big')", /over 16 MiB/],
    ["again()", /cannot use the kernel whose cell waits for it/],
    ["toString()", /NameError/],
  ])
    assert.match((await python.runCode(code)).stderr, pattern);
});

test("a signal interrupts its own call, and keeps the variables", async () => {
  for (const [kernel, busy] of [
    [python, "kept = 5; hang()"],
    [node, "var kept = 5; started(); for (;;);"],
  ]) {
    const [running, waiting] = [new AbortController(), new AbortController()];
    const hasStarted = started();
    const first = kernel.runCode(busy, { signal: running.signal });
    const second = kernel.runCode("kept = 0", { signal: waiting.signal });
    const third = kernel.runCode("kept");
    await hasStarted;
    waiting.abort(new RangeError("not wanted"));
    await assert.rejects(second, RangeError);
    running.abort();
    await assert.rejects(first, { name: "AbortError" });
    assert.equal(await valueOf(third), "5");
    assert.equal(getEventListeners(running.signal, "abort").length, 0);
  }

  const stop = new AbortController();
  const fresh = box.run(["sh", "-c", "echo go; sleep 60"], {
    signal: stop.signal,
    onStdout: () => stop.abort(),
  });
  await assert.rejects(fresh, { name: "AbortError" });
  await assert.rejects(box.run(["touch", "never"], { signal: stop.signal }), { name: "AbortError" });
  await assert.rejects(runCode("1", { ...OPTIONS, signal: stop.signal }), { name: "AbortError" });
  assert.deepEqual(await box.listFiles(), []);
});

test("interrupt, checkpoint, rollback, shell and restart", async () => {
  const hasStarted = started();
  const running = python.runCode("rows = [1, 2]; hang()");
  await hasStarted;
  await python.interrupt();
  assert.equal((await running).error.ename, "KeyboardInterrupt");

  await python.checkpoint("a");
  await python.runCode("rows.clear()");
  assert.match((await python.rollback("a")).forModel(), /Files stay/);
  assert.equal(await valueOf(python.runCode("echo(*rows)")), "[1, 2]");
  await assert.rejects(python.rollback("missing"), { name: "SandboxError", message: /missing/ });

  await python.shell("mkdir sub && cd sub && A=1");
  assert.equal((await python.shell("echo $PWD $A")).stdout, "/workspace/sub 1\n");

  const hinted = await python.runCode("import not_installed");
  assert.ok(hinted.runtimeNotes.length > 1 && hinted.codeStderr.startsWith("Traceback"), hinted.stderr);
  assert.equal(hinted.earlierFault, null);

  const late = await python.runCode("print('before'); hang()", { timeoutS: 1 });
  assert.deepEqual([late.fault.type, late.stateLost, python.ended], ["timeout", true, true]);
  assert.match(late.forModel(), /timeoutS/);
  const [, after] = await Promise.all([python.restart(), python.runCode("echo('rows' in dir())")]);
  assert.deepEqual([after.results[0].text, python.ended], ["[False]", false]);
});

test("a result has a short text, and shows itself without running the cell's script", async () => {
  const result = await node.runCode(
    "console.log('x\\n'.repeat(1e5)); display.html('<script>1</script>'); 42",
  );
  assert.ok(result.forModel().length < 30_000 && result.forModel().includes("42"));
  const shown = result[Symbol.for("Jupyter.display")]()["text/html"];
  assert.ok(shown.includes("<iframe sandbox ") && !shown.includes("<script"));
  const missing = await box.run(["no-such-program"]);
  assert.equal(missing.fault.type, "exec_failed");
});

test("a snapshot that fails loses nothing", async (t) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "additions-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const [good, bad] = ["good.tgz", "bad.tgz"].map((name) => path.join(folder, name));
  await box.writeFile("a", new Uint16Array([1, 2, 3]).subarray(1));
  await box.snapshotAsync(good);
  fs.writeFileSync(bad, Buffer.alloc(4 << 20, "no archive"));
  await box.writeFile("a", "later");
  for (const source of [bad, folder, `${bad}.missing`])
    await assert.rejects(
      box.restoreAsync(source),
      (error) => /^restore/.test(error.message) && !/answer/.test(error.message),
    );
  assert.throws(() => box.snapshot(path.join(folder, "no/such.tgz")), SandboxError);
  assert.equal(String(await box.readFile("a")), "later");
  await box.restoreAsync(good);
  assert.deepEqual([...(await box.readFile("a"))], [2, 0, 3, 0]);
  assert.deepEqual(fs.readdirSync(folder), ["bad.tgz", "good.tgz"]);
});

test("what cannot be honoured is refused by name", async () => {
  for (const options of [
    ...[{ timeout: 5 }, { memory_mb: 5 }, { memoryMb: NaN }, { memoryMb: "1g" }, { env: new Map() }],
    ...[{ user: "root" }, { apparmor: "x" }, { capDrop: [] }, { persist: true }, { tmpfs: ["/x"] }],
    ...[{ pycCache: true }, { enforceLimits: false }],
    ...(OPTIONS.url ? [] : [{ name: "chat-1" }, { labels: { team: "a" } }]),
    ...[
      { name: "../a" },
      { tools: { a: 1 } },
      { tools: { "a-b"() {} } },
      { onStdout: true },
      { url: "host:1" },
    ],
  ]) {
    const message = new RegExp(`^(Sandbox has no option )?${Object.keys(options)[0]}\\b`);
    await assert.rejects(withSandbox({ ...OPTIONS, ...options }, assert.fail), {
      name: "SandboxError",
      message,
    });
  }
  await assert.rejects(python.runCode("1", { timeout: 1 }), /no option timeout. Did you mean timeoutS\?/);
  await assert.rejects(box.writeFile("b", { a: 1 }), /a string or bytes/);
  await assert.rejects(box.readFile("/etc/passwd"), /escapes the workspace/);
  await assert.rejects(box.readFile("sub"), /is a folder/);
});

test("a note names the option as it is spelled here", async () => {
  let notes = "";
  const onStderr = (chunk) => (notes += chunk);
  const result = await runCode("seq 1000", { ...OPTIONS, language: "sh", maxOutputBytes: 100, onStderr });
  assert.match(notes, /Raise it with maxOutputBytes/);
  assert.match(result.forModel(), /passed maxOutputBytes/);
});

test("closing ends what is under way, and a Sandbox opens again", async () => {
  const hasStarted = started();
  const running = assert.rejects(python.runCode("hang()"), { reason: "closed" });
  await hasStarted;
  await box[Symbol.asyncDispose]();
  await running;
  await python[Symbol.asyncDispose]();
  assert.ok(node.ended);

  const opening = assert.rejects(box.open(), { reason: "closed" });
  await box.close();
  await opening;
  await Promise.all([box.open(), box.open()]);
  assert.deepEqual(await box.listFiles(), []);
});

if (OPTIONS.url) {
  test("a named sandbox keeps its files and variables until it is destroyed", async () => {
    const options = { ...OPTIONS, name: "chat-1" };
    await withSandbox(options, async (first) => {
      await (await first.kernel()).runCode("n = 41; open('f', 'w').close()");
      assert.match((await (await first.kernel()).runCode("n")).stderr, /NameError/);
    });
    const second = await new Sandbox(options).open();
    assert.equal(await valueOf((await second.kernel()).runCode("n + 1")), "42");
    assert.equal((await second.listFiles()).length, 1);
    await second.destroy();
    await second.destroy();
    await assert.rejects(new Sandbox({ ...options, token: "wrong" }).open(), { reason: "bad_token" });
  });
} else {
  test("Node cells run on the caller's node", async () => {
    const result = await box.runCode("process.execPath", { language: "node" });
    assert.equal(result.results[0].text, `'${process.execPath}'`);
  });
}

test("a fork has the variables, the tools and its own files, and closes with its Sandbox", async () => {
  let kernel, a, b;
  const own = { twice: (n) => 2 * n, again: () => kernel.fork(), sibling: () => valueOf(b.runCode("x")) };
  const left = await withSandbox({ ...OPTIONS, tools: own, preload: ["colorsys"] }, async (sandbox) => {
    await sandbox.writeFile("data", "old");
    kernel = await sandbox.kernel();
    const first = kernel.runCode("import sys; x = [1]; 'colorsys' in sys.modules");
    [a, b] = await kernel.fork(2);
    assert.equal(await valueOf(first), "True");
    assert.match((await kernel.runCode("again()")).error.evalue, /cannot use the kernel/);
    await assert.rejects(kernel.fork(0), /from 1 to 256/);
    await assert.rejects(kernel.fork("2"), /whole number/);
    await assert.rejects((await sandbox.kernel({ language: "node" })).fork(), /only a Python kernel/);
    await kernel.close();

    await a.writeFile("data", "new");
    assert.equal(await valueOf(a.runCode("x.append(twice(1)); sibling()")), "'[1]'");
    const [child] = await a.fork();
    await a.close();
    await assert.rejects(a.readFile("data"), { reason: "closed" });
    assert.equal(await valueOf(child.runCode("x, open('data').read()")), "([1, 2], 'new')");
    for (const place of [b, sandbox]) assert.equal(String(await place.readFile("data")), "old");
    assert.deepEqual(await child.listFiles(), [{ path: "data", size: 3, change: "created" }]);
    return child;
  });
  assert.ok(left.ended && b.ended);
  await assert.rejects(left.runCode("1"), { reason: "closed" });
});
