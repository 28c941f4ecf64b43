// Seeded property tests of all that the shim parses by itself.
"use strict";

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { Decoder, encode, toJSON } = require("../frames.js");
const { matchesGlob } = require("../history.js");
const { toOffset, trailingExpression } = require("../lookup.js");
const { Host } = require("./host.js");

const ROUNDS = Number(process.env.FUZZ_ROUNDS ?? 1);

function generator(seed = Number(process.env.FUZZ_SEED ?? 1)) {
  const below = (n) => (seed = (seed * 48271) % 0x7fffffff) % n;
  const pick = (items) => items[below(items.length)];
  const text = (pieces, most) => Array.from({ length: below(most + 1) }, () => pick(pieces)).join("");
  return { below, pick, text };
}

test("frames survive any cutting of the stream", () => {
  const { below, text } = generator();
  for (let round = 0; round < 300 * ROUNDS; round++) {
    const word = () => text(["a", "é", "🌾", '"', "\0"], 30);
    const frames = Array.from({ length: below(5) }, () => ({
      id: below(2 ** 30),
      type: below(50),
      fields: { key: word() },
      text: word(),
    }));
    const bytes = Buffer.concat(
      frames.map((frame) => encode(frame.type, frame.id, [toJSON(frame.fields), frame.text])),
    );
    const decoder = new Decoder();
    const decoded = [];
    for (let at = 0, size; at < bytes.length; at += size) {
      size = 1 + below(60);
      const chunk = Buffer.from(bytes.subarray(at, at + size));
      decoded.push(...decoder.push(chunk));
      chunk.fill(0xff);
    }
    assert.deepEqual(decoded, frames);
  }
});

test("JSON loses lone surrogates and nothing else", () => {
  const { text } = generator();
  for (let round = 0; round < 2000 * ROUNDS; round++) {
    const value = text(["\\", "ud800", "\ud83c", "\udf3e", '"'], 6);
    assert.equal(JSON.parse(toJSON(value)), value.toWellFormed());
  }
});

test("a glob matches as its regular expression does", () => {
  const { text } = generator();
  for (let round = 0; round < 2000 * ROUNDS; round++) {
    const [pattern, subject] = [text([..."ab*?"], 6), text([..."ab*\n"], 6)];
    const expression = new RegExp(`^${pattern.replaceAll("?", ".").replaceAll("*", ".*")}$`, "s");
    assert.equal(matchesGlob(pattern, subject), expression.test(subject), `${pattern} on ${subject}`);
  }
});

test("the expression before the cursor is found behind any code", () => {
  const { pick, text } = generator();
  const noise = [..."a1.?()[]{}'\"`\\ \n", "🌾", "𠮷", "new "];
  for (let round = 0; round < 2000 * ROUNDS; round++) {
    const before = text(noise, 10);
    assert.ok(before.trimEnd().endsWith(trailingExpression(before)), before);
    assert.equal(toOffset(`${before}tail`, [...before].length), before.length);
    const chain =
      pick(["a", "𠮷", "'s)'", "[1]"]) + text([".b", "?.c", "\n  .d", "[0]", "?.['(']", "(f(1), {})"], 4);
    assert.equal(trailingExpression(before + pick([";", " + ", "("]) + chain), chain);
  }
});

test(
  "a rewritten cell computes what the same code does in an async function",
  { timeout: 120_000 * ROUNDS },
  async (t) => {
    const { below, pick } = generator();
    const AsyncFunction = (async () => {}).constructor;
    const host = new Host(t);
    for (let round = 0; round < 150 * ROUNDS; round++) {
      const known = ["1"];
      const value = () =>
        pick([
          pick(known),
          `await ${pick(known)}`,
          `await(${pick(known)})+1`,
          `(2,${pick(known)})`,
          "`${3}`.length",
        ]);
      let code = "";
      for (const name of ["a", "b", "c", "d"].slice(below(4))) {
        const kind = pick(["const", "let", "var"]);
        const [statement, use] = pick([
          [`${kind} ${name} = ${value()}`, name],
          [`${kind}{${name}=${value()}}={}`, name],
          [`${kind}\n[, ${name}] = [0, ${value()}]`, name],
          [`let ${name}`, `(${name}??4)`],
          [`class ${name} { static v = 5 }`, `${name}.v`],
          [`function ${name}() { return 6 }`, `${name}()`],
          [`for (var ${name} of [${value()}]) {}`, name],
          [`if (1) var ${name} = ${value()}`, name],
        ]);
        code += statement + pick([";", "\n", ";;\r\n", " // note\n", "/* \n */"]);
        known.push(use);
      }
      const last = `0 + [${known}, ${value()}].join()`;
      const expected = await new AsyncFunction(`${code}return ${last}`)();
      assert.deepEqual(
        await host.run(code + last + pick(["", ";", " // end"])),
        { result: `'${expected}'` },
        code + last,
      );
    }
  },
);
