// The shim needs none of Node's internal modules, and its acorn is the pinned one.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const { Host } = require("./host.js");

const SHIM = path.join(__dirname, "..");
const ROOT = path.join(SHIM, "../..");
const read = (...parts) => fs.readFileSync(path.join(...parts), "utf8");

test("acorn is the release that package.json pins", () => {
  const pinned = JSON.parse(read(ROOT, "package.json")).devDependencies.acorn;
  assert.equal(require("../acorn/acorn.js").version, pinned);
  for (const file of ["dist/acorn.js", "LICENSE"]) {
    const same = read(SHIM, "acorn", path.basename(file)) === read(ROOT, "node_modules/acorn", file);
    assert.ok(same, `copy node_modules/acorn/${file} to shim/node/acorn`);
  }
});

test("only internals.js loads an internal module", () => {
  const sources = fs.readdirSync(SHIM).filter((name) => name.endsWith("js"));
  const users = sources.filter((name) => /["`]internal\/|\.binding\b/.test(read(SHIM, name)));
  assert.deepEqual(users, ["internals.js"]);
});

const BUSY = [
  "spin()",
  "await sleep(1); spin()",
  "setTimeout(spin); await forever",
  "setInterval(spin, 1); await forever",
  "setImmediate(() => {}); setImmediate(spin); setImmediate(() => {}); await forever",
  "setImmediate(spin); setImmediate(() => {}); await forever",
  "process.nextTick(spin); await forever",
  "console.log('go'); await forever",
];

for (const age of ["oldest", "newest"]) {
  const node = path.join(ROOT, `.tools/node-${age}/bin/node`);

  test(`the ${age} Node has each internal that the shim looks for`, async (t) => {
    const code = `Object.entries(require(${JSON.stringify(`${SHIM}/internals.js`)}))
      .filter(([name, get]) => !get() && !(name === "esmLoader" && require("module").registerHooks))`;
    assert.equal((await new Host(t, [], node).run(code)).result, "[]");
  });

  test(`the ${age} Node runs cells without its internals`, { timeout: 120_000 }, async (t) => {
    const host = new Host(t, ["--no-expose-internals"], node);
    const interrupt = async (code) =>
      assert.equal((await host.runAndInterrupt(code)).error?.ename, "KeyboardInterrupt", code);
    await interrupt("console.log('go'); for (;;);");
    assert.match((await host.run("require('internal/util')")).error.evalue, /Cannot find module/);
    assert.match((await host.run("const = 1")).error.ename, /SyntaxError/);

    const folder = path.join(host.folder, ".deps/node_modules/answer");
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, "index.js"), "module.exports = 42");
    assert.equal((await host.run("import answer from 'answer'; answer")).result, "42");
    assert.match((await host.run("import 'absent'")).error.evalue, /Cannot find package 'absent'$/);

    await host.run(`
      const spin = () => { console.log("go"); for (;;); };
      const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
      const forever = new Promise(() => {});`);
    for (const code of BUSY) {
      await interrupt(code);
      const healthy = "await sleep(1); await new Promise(setImmediate); answer";
      assert.equal((await host.run(healthy)).result, "42", code);
    }
    assert.equal(host.stderr, "");
  });
}
