// The library's WebSocket client against the `ws` package, and its retries against a server that misbehaves.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { test } = require("node:test");
const { Sender, WebSocketServer } = require("ws");
const { Sandbox } = require("kern-kernel");
const { proxyFor } = require("../src/proxy.js");
const { Decoder } = require("../src/websocket.js");

/** A seeded source of whole numbers below a bound. */
function numbers(seed) {
  return (bound) => (seed = (seed * 48271) % 0x7fffffff) % bound;
}

function decodeInPieces(bytes, next) {
  const decoder = new Decoder();
  const messages = [];
  for (let at = 0; at < bytes.length;)
    messages.push(...decoder.push(bytes.subarray(at, (at += 1 + next(next(2) ? 4 : 50_000)))));
  return messages;
}

test("messages survive any fragments and any chunks", () => {
  const next = numbers(1);
  for (let round = 0; round < 100; round++) {
    const frames = [];
    const wanted = [];
    const add = (payload, opcode, fin) => frames.push(...Sender.frame(payload, { opcode, fin, mask: false }));
    for (let count = 0; count < 4; count++) {
      const sizes = Array.from({ length: 1 + next(3) }, () => [0, 1, 125, 126, 65535, 65536][next(6)]);
      const parts = sizes.map((size) => Buffer.alloc(size, next(256)));
      for (const [index, part] of parts.entries()) {
        if (next(3) === 0) {
          add(Buffer.from("ping"), 9, true);
          wanted.push({ opcode: 9, payload: Buffer.from("ping") });
        }
        add(part, index ? 0 : 1, index === parts.length - 1);
      }
      wanted.push({ opcode: 1, payload: Buffer.concat(parts) });
    }
    assert.deepEqual(decodeInPieces(Buffer.concat(frames), next), wanted);
  }
});

test("random bytes give only the decoder's own errors", () => {
  const next = numbers(2);
  const likely = [0, 1, 2, 0x80, 0x81, 0x89, 126, 127, 255];
  let refused = 0;
  for (let round = 0; round < 3000; round++) {
    try {
      decodeInPieces(Buffer.from(Array.from({ length: 24 }, () => likely[next(likely.length)])), next);
    } catch (error) {
      assert.match(error.message, /^the (server sent|answer is too large)/);
      refused++;
    }
  }
  assert.ok(refused > 0);
});

test("a proxy is chosen by the scheme, and never for this machine or a host in NO_PROXY", () => {
  const env = { HTTPS_PROXY: "secure:1", http_proxy: "http://plain:2", NO_PROXY: ".a.test, b.test:8443" };
  const proxyOf = (url) => proxyFor(new URL(url), env)?.host;
  const direct = ["a.test", "x.a.test:1", "b.test:8443", "localhost", "127.0.0.2", "[::1]:1"];
  for (const host of direct) assert.equal(proxyOf(`https://${host}`), undefined, host);
  for (const host of ["aa.test", "b.test", "127.test"]) assert.equal(proxyOf(`https://${host}`), "secure:1");
  assert.equal(proxyOf("http://c.test"), "plain:2");
  env.HTTPS_PROXY = "socks5://ada:secret@host";
  assert.throws(() => proxyOf("https://c.test"), { message: "HTTPS_PROXY must be like http://host:port." });
});

/** Opens a Sandbox on a server whose `onRun` answers cells. It refuses the first connection as busy. */
async function openOn(t, onRun) {
  const sockets = new WebSocketServer({ noServer: true });
  const server = http.createServer((_, response) => response.writeHead(204).end());
  let isBusy = true;
  server.on("upgrade", (request, socket, head) => {
    if (isBusy) socket.end("HTTP/1.1 503 Busy\r\nRetry-After: 0.01\r\nContent-Length: 0\r\n\r\n");
    else sockets.handleUpgrade(request, socket, head, serve);
    isBusy = false;
  });
  function serve(socket) {
    socket.on("message", (text) => {
      const message = JSON.parse(text);
      const answer = (value) => socket.send(JSON.stringify(value));
      if (message.op === "run") onRun(message.code, answer, socket);
      else answer({ result: {} });
    });
  }
  await once(server.listen(0, "127.0.0.1"), "listening");
  const box = new Sandbox({ url: `http://127.0.0.1:${server.address().port}/`, token: "t" });
  t.after(() => box.close().then(() => server.close()));
  return box.open();
}

test("code of any length arrives, and pings are answered", async (t) => {
  const box = await openOn(t, (code, answer, socket) => {
    socket.once("pong", (data) => answer({ result: { stdout: code, stderr: String(data) } })).ping("hello");
  });
  for (const size of [0, 61, 62, 63, 64, 65, 65_400, 200_000]) {
    const { stdout, stderr } = await box.runCode("x".repeat(size) + "é");
    assert.deepEqual([stdout, stderr], ["x".repeat(size) + "é", "hello"]);
  }
});

test("a cell is sent again only if the server says that it has not started", async (t) => {
  const seen = [];
  const box = await openOn(t, (code, answer, socket) => {
    seen.push(code);
    if (code === "cut") socket.terminate();
    else if (code === "garbled") socket.send("{");
    else if (code === "refused") answer({ error: { message: "no", reason: "internal" } });
    else if (seen.at(-2) !== code) answer({ error: { message: "busy", retry_after: 0.01 } });
    else answer({ result: { stdout: "ran" } });
  });
  for (const code of ["cut", "garbled"])
    await assert.rejects(box.runCode(code), { reason: "connection_lost", message: /may have run/ });
  await assert.rejects(box.runCode("refused"), { reason: "internal" });
  assert.equal((await box.runCode("busy")).stdout, "ran");
  assert.deepEqual(seen, ["cut", "garbled", "refused", "busy", "busy"]);
});
