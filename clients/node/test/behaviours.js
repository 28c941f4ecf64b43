// What a program written for kern-sandbox relies on. It uses nothing that kern-kernel adds.
// tests/npm runs it with a private server and with a remote one. To run it on kern-sandbox itself:
//   LIBRARY=kern-sandbox OPTIONS='{"image": "..."}' KERN_SANDBOX_SNAPSHOT=1 node behaviours.js
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before, test } = require("node:test");

const kern = require(process.env.LIBRARY ?? "kern-kernel");
const OPTIONS = JSON.parse(process.env.OPTIONS ?? "{}");
const { MountRefused, SandboxError } = kern;

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "behaviours-"));
const heard = [];
const box = new kern.Sandbox({
  ...OPTIONS,
  env: { GREETING: "hi there", COUNT: 3 },
  timeoutS: 100,
  maxOutputBytes: 100_000,
  onStdout: (chunk) => heard.push(chunk),
});

/** kern-sandbox passes on kern's warning about a host that has no cgroups. */
const ownText = (stderr) => stderr.replace(/^kern: warning: .*\n/, "");

before(async () => assert.equal(await box.open(), box));
after(async () => {
  await box.close();
  fs.rmSync(folder, { recursive: true });
});

test("a cell gives its output, its value and its files", async () => {
  const code = `import os, sys
print(os.environ["GREETING"], os.environ["COUNT"], os.getcwd())
print("é😀", file=sys.stderr)
with open("made.txt", "w") as made: made.write("abc")
x = 6 * 7
x`;
  const result = await box.runCode(code);
  assert.ok(result instanceof kern.ExecutionResult && result.results[0] instanceof kern.Result);
  const { stdout, stderr, exitCode, success, fault, truncated, files } = result;
  assert.deepEqual(
    { stdout, stderr: ownText(stderr), exitCode, success, fault, truncated, files },
    {
      stdout: "hi there 3 /workspace\n",
      stderr: "é😀\n",
      exitCode: 0,
      success: true,
      fault: null,
      truncated: false,
      files: [{ path: "made.txt", size: 3, change: "created" }],
    },
  );
  assert.ok(Number.isInteger(result.durationMs));
  const [{ text, html, png }] = result.results;
  assert.deepEqual([text, html, png], ["42", undefined, null]);
  assert.equal(Buffer.concat(heard).toString(), stdout);
});

test("files last, variables do not, and an exception is no fault", async () => {
  const result = await box.runCode("with open('made.txt', 'a') as made: made.write('d')\nx");
  assert.deepEqual(result.files, [{ path: "made.txt", size: 4, change: "modified" }]);
  assert.deepEqual([result.exitCode, result.success, result.fault], [1, false, null]);
  assert.match(ownText(result.stderr), /^Traceback[^]*\nNameError: name 'x' is not defined\n$/);
});

test("a value has each of its forms, in the order shown", async () => {
  const code = `class Rich:
    def _repr_html_(self): return "<b>b</b>"
    def _repr_markdown_(self): return "**b**"
    def _repr_svg_(self): return "<svg/>"
    def _repr_json_(self): return {"a": [1]}
    def _repr_png_(self): return b"\\x89PNG\\r\\n\\x1a\\n"
    def _repr_jpeg_(self): return b"\\xff\\xd8\\xff"
    def __repr__(self): return "Rich"
display("first")
Rich()`;
  const [first, rich] = (await box.runCode(code)).results;
  assert.deepEqual([first.text, first.formats()], ["'first'", ["text/plain"]]);
  assert.deepEqual([rich.text, rich.html, rich.markdown, rich.svg], ["Rich", "<b>b</b>", "**b**", "<svg/>"]);
  assert.deepEqual(JSON.parse(rich.json), { a: [1] });
  assert.deepEqual([rich.png.toString("hex"), rich.jpeg.toString("hex")], ["89504e470d0a1a0a", "ffd8ff"]);
});

test("exit codes, commands and the shell", async () => {
  const exited = await box.runCode("import sys; sys.exit(3)");
  assert.deepEqual([exited.exitCode, ownText(exited.stderr), exited.fault], [3, "", null]);
  const ran = await box.run(["sh", "-c", 'echo "$1"; exit 4', "sh", "a $b; c"]);
  assert.deepEqual([ran.stdout, ran.exitCode, ran.fault], ["a $b; c\n", 4, null]);
  assert.equal((await box.runCode("echo $GREETING", { language: "bash" })).stdout, "hi there\n");
});

test("a call's own callbacks replace the Sandbox's, and cannot fail it", async () => {
  heard.length = 0;
  const errors = [];
  const onStderr = (chunk) => {
    errors.push(chunk);
    throw new Error("on purpose");
  };
  const result = await box.run(["sh", "-c", "echo out; echo err >&2"], { onStdout: null, onStderr });
  assert.deepEqual([result.stdout, ownText(result.stderr), result.success], ["out\n", "err\n", true]);
  assert.deepEqual([heard, String(Buffer.concat(errors))], [[], result.stderr]);
});

test("the deadline and the cap on output", async () => {
  const late = await box.runCode("import time; time.sleep(60)", { timeoutS: 0.3 });
  assert.deepEqual([late.fault.type, late.exitCode, late.success], ["timeout", 137, false]);
  const long = await box.runCode("print('x' * 300_000)");
  assert.deepEqual([long.stdout, long.truncated, long.success], ["x".repeat(100_000), true, true]);
});

test("the box has no network, and cannot write the system", async () => {
  const code = `import os, socket
print([name for _, name in socket.if_nameindex() if name.startswith(("lo", "e", "w"))], os.access("/usr", os.W_OK))`;
  assert.equal((await box.runCode(code)).stdout, "['lo'] False\n");
});

test("files are written, read and listed, and never outside the workspace", async () => {
  const bytes = Buffer.from([0, 255, 10]);
  await box.writeFile("in/deep/a b#?%é.json", bytes);
  await box.writeFile("in/x/../empty", "");
  assert.deepEqual(await box.readFile("./in/deep/a b#?%é.json", { maxBytes: 3 }), bytes);
  const listed = (await box.listFiles("in")).sort((a, b) => a.size - b.size);
  assert.deepEqual(listed, [
    { path: "in/empty", size: 0, change: "created" },
    { path: "in/deep/a b#?%é.json", size: 3, change: "created" },
  ]);
  assert.equal((await box.listFiles()).length, 3);

  fs.writeFileSync(path.join(folder, "secret"), "kept");
  await box.runCode(`import os; os.symlink(${JSON.stringify(folder)}, "out")`);
  for (const refused of [
    () => box.readFile("missing"),
    () => box.readFile("made.txt", { maxBytes: 3 }),
    () => box.readFile("../secret"),
    () => box.readFile("out/secret"),
    () => box.writeFile("in/../../secret", "lost"),
    () => box.writeFile("out/secret", "lost"),
    () => box.writeFile("in", "a folder"),
    () => box.listFiles("out"),
    () => box.listFiles("missing"),
    () => box.listFiles("made.txt"),
  ])
    await assert.rejects(refused, SandboxError, String(refused));
  assert.equal(fs.readFileSync(path.join(folder, "secret"), "utf8"), "kept");
});

test("a snapshot is there at once, and another Sandbox restores it", async () => {
  const archive = path.join(folder, "files.tar.gz");
  box.snapshot(archive);
  assert.equal(fs.readFileSync(archive).toString("hex", 0, 2), "1f8b");
  const restored = await kern.withSandbox({ ...OPTIONS, trackFiles: false }, async (other) => {
    other.restore(archive);
    assert.deepEqual((await other.run(["sh", "-c", ": > new"])).files, []);
    return other.readFile("made.txt");
  });
  assert.equal(String(restored), "abcd");
});

test("kernels keep their own variables, run cells in order, and die at a deadline", async () => {
  const [kernel, other] = await Promise.all([box.kernel(), box.kernel({ timeoutS: 100 })]);
  assert.ok(kernel instanceof kern.Kernel);
  const cells = ["n = 1", "n *= 5", "n += 2; print(n)", "1 / 0", "n, open('made.txt').read()"];
  const [, , printed, failed, last] = await Promise.all(cells.map((code) => kernel.runCode(code)));
  assert.deepEqual([printed.stdout, failed.exitCode, last.results[0].text], ["7\n", 1, "(7, 'abcd')"]);
  assert.match(failed.stderr, /ZeroDivisionError/);
  assert.match((await other.runCode("n")).stderr, /NameError/);

  const late = await kernel.runCode("import time; time.sleep(60)", { timeoutS: 0.2 });
  assert.equal(late.fault.type, "timeout");
  await assert.rejects(kernel.runCode("n"), { name: "SandboxError", message: /kernel is dead/ });
  await Promise.all([kernel.close(), other.close()]);
  await other.close();
  await assert.rejects(other.runCode("1"), SandboxError);
});

test("a Sandbox works only while it is open", async () => {
  assert.equal((await kern.runCode("echo once", { ...OPTIONS, language: "bash" })).stdout, "once\n");
  let used;
  const use = async (sandbox) => {
    used = sandbox;
    throw new RangeError("mine");
  };
  await assert.rejects(kern.withSandbox(OPTIONS, use), RangeError);
  for (const closed of [used, new kern.Sandbox(OPTIONS)]) {
    await assert.rejects(closed.runCode("1"), /open the Sandbox first/);
    await assert.rejects(closed.listFiles(), SandboxError);
    await closed.close();
  }
});

test("bad arguments are thrown", async () => {
  for (const refused of [
    () => box.run("ls -l"),
    () => box.run([]),
    () => box.run(["echo", "a\0b"]),
    () => box.runCode("1", { language: "cobol" }),
    () => box.runCode("1", { timeoutS: 0 }),
    () => box.kernel({ timeoutS: "5" }),
  ])
    await assert.rejects(refused, SandboxError, String(refused));

  const create = (options) => kern.withSandbox({ ...OPTIONS, ...options }, assert.fail);
  for (const [options, Kind] of [
    [{ timeoutS: -1 }, SandboxError],
    [{ maxOutputBytes: 0 }, SandboxError],
    [{ network: true, egressAllow: ["example.test"] }, SandboxError],
    [{ egressAllow: ["http://example.test/"] }, SandboxError],
    [{ profiles: ["--privileged"] }, SandboxError],
    [{ capDrop: "ALL" }, SandboxError],
    [{ mounts: { relative: "/data" } }, MountRefused],
    [{ mounts: { [folder]: ["/data", "rx"] } }, MountRefused],
    [{ mounts: { [folder]: "/proc" } }, OPTIONS.url ? SandboxError : MountRefused],
    [{ mounts: { [os.homedir()]: "/data" } }, OPTIONS.url ? SandboxError : MountRefused],
  ])
    await assert.rejects(create(options), Kind, JSON.stringify(options));
  if (!OPTIONS.url) assert.throws(() => new kern.Sandbox({ mounts: { "/": "/data" } }), MountRefused);
  assert.ok(new MountRefused("m") instanceof SandboxError);
  assert.match(kern.version, /^\d+\.\d+\.\d+/);
});

test("a workspace and mounts of the caller's are used, or refused by name", async () => {
  const [workspace, shown] = ["new/workspace", "shown"].map((name) => path.join(folder, name));
  fs.mkdirSync(shown);
  fs.writeFileSync(path.join(shown, "a"), "mounted\n");
  const options = { ...OPTIONS, language: "bash", workspace, mounts: { [shown]: ["/data", "ro"] } };
  const running = kern.runCode('read a < /data/a; echo "$a" > copy; echo > /data/b', options);
  if (OPTIONS.url) return assert.rejects(running, { name: "SandboxError", message: /^workspace / });
  assert.match((await running).stderr, /Read-only/);
  assert.equal(fs.readFileSync(path.join(workspace, "copy"), "utf8"), "mounted\n");
});
