"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Host, Type } = require("./host.js");

const options = { timeout: 120_000 };

// Each row is a run of cells, and then the last one's result or a pattern for its error.
const CELLS = [
  [
    "const a = 1",
    "let a = 2",
    "var a = 3",
    "class a {}",
    "const a = 4",
    "function a() {}",
    "const a = 5; a",
    "5",
  ],
  ["const b = 1; const b = 2; let b = 3; b++; b", "4"],
  ["const c = 1", "c = 2", /^TypeError: Assignment to constant/],
  ["const d = 1", "[d] = [2]", /^TypeError/],
  ["function bump() { e++ }", "const e = 1", "bump()", /^TypeError/],
  ["const f = 1; for (f of [2]);", /^TypeError/],
  ["const g = 1; { let g = 2; g++ } g", "1"],
  ["const h = 1", "const h = missing", "h", "1"],
  ["const i = 1", "const i = missing", "i = 2", /^TypeError/],
  ["const j = missing", "j", /^ReferenceError/],
  ["let k = missing", "let k = 2; k", "2"],
  ["let l = 1", "let l", "[l]", "[ undefined ]"],
  ["let m = 1", "var m", "m", "1"],
  ["const n = 1; const readN = () => n", "const n = 2", "readN()", "2"],
  ["const { o, p: [q = 2, ...r] } = { o: 1, p: [undefined, 3] }; [o, q, r]", "[ 1, 2, [ 3 ] ]"],
  ["const{s}={s:1};let[t]=[2];s+t", "3"],
  ["let u\n;[u] = [1]\nlet v\n(() => {})\nu", "1"],
  ["class W { static of() { return new W() } }\n[W.name, W.of() instanceof W]", "[ 'W', true ]"],
  ["const named = () => {}; named.name", "'named'"],
  ["'use strict'; const x = 1; undeclared = x", /^ReferenceError/],
  ["'use strict'; await 0; function mode() { return this }", "[mode()]", "[ undefined ]"],
  ["const crypto = require('crypto'), name = 1, require = 2; require", "2"],
  ["const require = module.require.bind(module); const { URL } = globalThis; typeof URL", "'function'"],
  ["const y = early(await 1); function early(value) { return value + 1 }", "early(y)", "3"],
  ["await 0; for (var z = 0; z < 2; z++) { var inner = z }", "[z, inner]", "[ 2, 1 ]"],
  [
    "await 0; for (var key in { one: 1 }); for (var [w] of [[2]]); if (w) var x2 = 3\nelse;",
    "[key, w, x2]",
    "[ 'one', 2, 3 ]",
  ],
  ["await 0; try { throw 1 } catch (thrown) { var kept = thrown }", "kept", "1"],
  ["await(1)+await[2][0]+await await 3", "6"],
  ["const first = await 1, second = await first", "first + second", "2"],
  ["let sum = 0; for await (const part of [1, Promise.resolve(2)]) sum += part; sum", "3"],
  ["async function idle() { await 1 }; await idle(); `${idle}`", "'async function idle() { await 1 }'"],
  ["await 0 // note\n/* more */ ;; 1, 2; // end", "2"],
  [";await 1", "1"],
  ["new Error().stack.replace(/\\d+/g, 'n')", "'Error\\n    at In[n]:n:n'"],
  ["let tight;class Tight {};typeof Tight", "'function'"],
  ["await 0; ({ then: 1 })", "{ then: 1 }"],
  ["class Late extends (await Array) { [await 'x']() { return 1 } }; new Late().x()", "1"],
  ["Promise.resolve(5)", "5"],
  ["Promise.reject(new RangeError('no'))", /^RangeError: no/],
  ["{ a: 1, b: 2 }", "{ a: 1, b: 2 }"],
  ["{ let local = 1 }", "typeof local", "'undefined'"],
  ["if (true) 1", undefined],
  ["1; const quiet = 2", undefined],
  ["#!/usr/bin/env node\nconst bang = 1\r\nbang", "1"],
  [
    "export const ex = 1; export function ey() { return 2 }\nexport default { ex }\nexport { ex as other }",
    "ex + ey()",
    "3",
  ],
  ["export default function () {}\n(1)", "export default class Named {}", "Named.name", "'Named'"],
  [
    "sep\nimport path, { sep, join as glue } from 'node:path'\nimport * as os from 'os'\n[glue('a', 'b'), path.sep, typeof os.EOL]",
    "[ 'a/b', '/', 'string' ]",
  ],
  ["import { nothing } from 'node:path'", /^SyntaxError: .*export named 'nothing'/],
  ["await 0; function where() { return import.meta.url }", "where().startsWith('file:///')", "true"],
  ["(await import('node:path')).sep", "'/'"],
  ["const lazily = () => import('node:path')", "(await lazily()).sep", "'/'"],
  [
    "require('fs').writeFileSync('d.json', '[1]')",
    "import data from './d.json' with { type: 'json' }; data",
    "[ 1 ]",
  ],
  ["return 1", /^SyntaxError/],
  ["if (true) { import 'fs' }", /^SyntaxError/],
  ["{ let twice; let twice }", /^SyntaxError/],
  ["20 + 1", "_ * 2", "42"],
  ["const _ = 'mine'", "1", "_", "'mine'"],
  ["[-0, 1n, null]", "[ -0, 1n, null ]"],
  ["'\\ud800'", "'\\ud800'"],
  ["throw null", /^Error: null/],
  ["throw new (class Mine extends Error {})('\\ud800')", /^Mine: \ufffd$/],
  ["throw new Proxy({}, { get() { throw 1 }, getPrototypeOf() { throw 2 } })", /^Error/],
  [
    "const revoked = Proxy.revocable({}, {}); revoked.revoke(); typeof revoked.proxy; [revoked.proxy].length",
    "1",
  ],
  ["({ [Symbol.for('nodejs.util.inspect.custom')]() { throw 1 } }) && 1", "1"],
  [
    "try { display.png('not base64!') } catch (error) { globalThis.caught = error } caught instanceof TypeError",
    "true",
  ],
  ["(function deep() { try { deep() } catch { display(1) } })(); 1", "1"],
];

test("cells mean what they would in a script, and can be run again", options, async (t) => {
  const host = new Host(t);
  for (const row of CELLS) {
    const [cells, expected] = [row.slice(0, -1), row.at(-1)];
    await t.test(JSON.stringify(cells), async () => {
      let done;
      for (const cell of cells) done = await host.run(cell);
      if (expected instanceof RegExp) assert.match(`${done.error?.ename}: ${done.error?.evalue}`, expected);
      else assert.deepEqual(done, { result: expected });
    });
  }
});

test("a traceback gives the line and column of the source", options, async (t) => {
  const host = new Host(t);
  for (const code of [
    "missing",
    "const a = 1; let b; const c = missing",
    "import 'fs'\nclass A {}\n\n  await 1; await missing",
    "await 0\r\nvar v = 1\r\nmissing",
    "await f()\nfunction f() { return missing }",
  ]) {
    const before = code.slice(0, code.indexOf("missing")).split("\n");
    const { error } = await host.run(code);
    const [, line, column] = /In\[\d+\]:(\d+):(\d+)/.exec(error.traceback[1]);
    assert.equal(Number(line), before.length, code);
    // V8 points at the statement or the assignment that the failing name begins.
    assert.match(code.split("\n")[line - 1].slice(column - 1), /^(?:return |await |= )?missing/, code);
    assert.doesNotMatch(error.traceback.join("\n"), /node:|\.js|\$kern|\$cell/);
  }
});

test("the shim outlives the replacing of globals and prototypes", options, async (t) => {
  const host = new Host(t);
  await host.run(`
    Object.prototype.toJSON = Object.prototype.then = Object.prototype.get = () => { throw 1 };
    Array.prototype.map = Array.prototype.join = String.prototype.replace = Promise.prototype.then = Map.prototype.get = null;
    JSON = Object = Promise = Reflect = Symbol = Error = Buffer = process = setImmediate = console = globalThis = null`);
  assert.deepEqual(await host.run("const kept = await 2; display.html('<b>'); [kept]"), { result: "[ 2 ]" });
  assert.equal((await host.run("missing")).error.ename, "ReferenceError");
  assert.deepEqual((await host.request(Type.complete, { code: "kep", cursor_pos: 3 })).matches, ["kept"]);
  const { error } = await host.runAndInterrupt("require('fs').writeSync(1, 'go'); for (;;);");
  assert.equal(error.ename, "KeyboardInterrupt");
});

const SCRIPTS = [
  ["const n = 2; for (const m of [1]) m + n", { exit_code: 0 }, ""],
  ["const n = 2; const require = 1; n + require", { exit_code: 0, result: "3" }, ""],
  ["{ n: 2 }", { exit_code: 0, result: "{ n: 2 }" }, ""],
  ["setTimeout(() => console.log('late'), 20); 1", { exit_code: 0, result: "1" }, "late\n"],
  ["process.exitCode = 3; void process.on('exit', (code) => console.log(code))", { exit_code: 3 }, "3\n"],
  ["try { process.exit(4) } finally { console.log('no') }", { exit_code: 4 }, ""],
  ["void setTimeout(() => process.exit(5), 1); void setInterval(() => {}, 5)", { exit_code: 5 }, ""],
  ["void process.on('exit', () => process.exit(6))", { exit_code: 6 }, ""],
  [
    "void process.once('beforeExit', () => setTimeout(() => console.log('more')))",
    { exit_code: 0 },
    "more\n",
  ],
  ["setInterval(() => {}, 5); throw new RangeError()", { exit_code: 1, ename: "RangeError" }, ""],
  ["void setTimeout(() => missing, 1)", { exit_code: 1, ename: "ReferenceError" }, ""],
  ["void Promise.reject(new TypeError())", { exit_code: 1, ename: "TypeError" }, ""],
  ["void process.on('exit', () => missing)", { exit_code: 1, ename: "ReferenceError" }, ""],
  ["await new Promise(() => {})", { exit_code: 13, ename: "Error" }, ""],
  ["process.on('beforeExit', () => {}); await new Promise(() => {})", { exit_code: 13, ename: "Error" }, ""],
  [
    "import { setTimeout } from 'timers/promises'; await setTimeout(5, require.main === module)",
    { exit_code: 0, result: "true" },
    "",
  ],
];

for (const [code, expected, stdout] of SCRIPTS) {
  test(`the last cell ends like a script: ${code}`, options, async (t) => {
    const host = new Host(t);
    const { exit_code, result, error } = await host.run(code, { last: true });
    assert.deepEqual(
      { exit_code, result, ename: error?.ename },
      { result: undefined, ename: undefined, ...expected },
    );
    host.child.stdio[3].end();
    await host.closed;
    assert.equal(host.stdout, stdout);
  });
}

for (const how of ["shutdown", "a closed socket"]) {
  test(`${how} runs the exit listeners`, options, async (t) => {
    const host = new Host(t);
    await host.run("setInterval(() => {}, 5); process.on('exit', () => console.log('bye'))");
    if (how === "shutdown") host.send(Type.shutdown, 0);
    else host.child.stdio[3].end();
    assert.deepEqual(await host.closed, [0, null]);
    assert.deepEqual([host.stdout, host.stderr], ["bye\n", ""]);
  });
}

const COMPLETIONS = [
  ["box.in|", ["inner"]],
  ["box?.inner.it|", ["items"]],
  ["box\n  .inner\n  .items[0].toFi|", ["toFixed"]],
  ["box['inner'].it|", ["items"]],
  ["box['two|", ["two words"]],
  ["box.pure.toUp|", ["toUpperCase"]],
  ["box.loud.|", []],
  ["box.touch().|", []],
  ["trap.|", []],
  ["trap.a.|", []],
  ["spin().|", []],
  ["'a.b'.toUp|", ["toUpperCase"]],
  ["[1, 2].flatM|", ["flatMap"]],
  ["new Map().ent|", ["entries"]],
  ["f(...bo|)", ["box"]],
  ["`${box.in|", ["inner"]],
  ["huge.subar|", ["subarray"]],
  ["require('fs').promises.readF|", ["readFile"]],
  ["process.stdout.writableEnd|", ["writableEnded"]],
  ["import x from 'node:zl|", ["node:zlib"]],
  ["require('./no|", ["./note.txt"]],
  ["const fresh = 1; fres|", ["fresh"]],
  ["// bo|", []],
  ["1.|", []],
  ["'🌾'; 𠮷|", ["𠮷野"]],
];

test("completion is not upset by the probe that looks for an interrupt", options, async (t) => {
  const host = new Host(t);
  await host.run("function slow() { let n = 0; while (n < 1e4) n++; return ''; }");
  const stray = setInterval(() => host.child.kill("SIGINT"), 10);
  t.after(() => clearInterval(stray));
  for (let i = 0; i < 200; i++) {
    const { matches } = await host.request(Type.complete, { code: "slow().toUp", cursor_pos: 11 });
    assert.deepEqual(matches, ["toUpperCase"]);
  }
});

test("completion and inspection run no side effect", options, async (t) => {
  const host = new Host(t);
  await host.run(`
    let touched = 0; const 𠮷野 = 1, huge = new Uint8Array(5e7), spin = () => { for (;;); };
    const box = { inner: { items: [1] }, "two words": 2, get pure() { return "" }, get loud() { return touched++ }, touch: () => touched++ };
    const trap = new Proxy({}, { get: () => touched++, ownKeys: () => [\`\${touched++}\`], getPrototypeOf: () => (touched++, null) });
    require("fs").writeFileSync("note.txt", "")`);
  for (const [marked, expected] of COMPLETIONS) {
    const request = { code: marked.replace("|", ""), cursor_pos: [...marked].indexOf("|") };
    const { matches, cursor_start, cursor_end } = await host.request(Type.complete, request);
    assert.deepEqual(matches, expected, marked);
    assert.equal(cursor_end, request.cursor_pos);
    for (const match of matches)
      assert.ok(match.startsWith([...marked].slice(cursor_start, cursor_end).join("")), marked);
    await host.request(Type.inspect, { ...request, detail_level: 1 });
  }
  for (const code of ["box", "trap", "box.loud"])
    await host.request(Type.inspect, { code, cursor_pos: code.length });
  assert.equal((await host.run("touched")).result, "0");
});
