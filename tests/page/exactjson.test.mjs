// The page's JSON reader gives back what it was given, for seeded random documents.

import assert from "node:assert/strict";
import { test } from "node:test";

import { parseExactly, stringifyExactly } from "../../web/ui/exactjson.js";

let seed = 1;
const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
const pick = (...choices) => choices[below(choices.length)];
const some = (make) => Array.from({ length: below(4) }, make);

const string = () => JSON.stringify(some(() => pick('"', "\\", "1.0", "NaN", '9":', "\n", "é", "$1", "7", "\ud800")).join(""));
const number = () => pick("0", "-0", "1.0", "1e-07", "1E5", "18446744073709551617", "0.1", "NaN", "-Infinity", "1e999", `${below(1e6)}`);

function value(depth) {
  const list = () => `[${some(() => value(depth - 1))}]`;
  const keys = () => [...new Set(some(() => pick(string(), `"${below(20)}"`, '"__proto__"')))];
  const object = () => `{${keys().map((key) => `${key}:${value(depth - 1)}`)}}`;
  return pick(string, number, () => "null", ...(depth > 0 ? [list, object, object] : []))();
}

test("any document comes back unchanged", () => {
  for (let round = 0; round < 5000; round++) {
    const text = value(4);
    assert.equal(stringifyExactly(parseExactly(text)), text);
  }
});

test("ordinary values are ordinary", () => {
  assert.deepEqual(parseExactly('{"a": [1, -2.5, "3"]}'), { a: [1, -2.5, "3"] });
});

test("a string of millions of escapes is read", () => {
  assert.equal(parseExactly(JSON.stringify(['\n"'.repeat(3e6), 1]))[0].length, 6e6);
});

test("what is not JSON is still refused", () => {
  for (const text of ["01", "1.0.0", "[1.0 2]", "{1.0: 2}", "{NaN: 2}", '"open', "-NaN", "1.", '{"1":}']) {
    assert.throws(() => parseExactly(text), SyntaxError, text);
  }
});
