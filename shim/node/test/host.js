// A host for tests: starts the shim as the real one does, without a box, and speaks its frames.
"use strict";

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { Decoder, Type, encode } = require("../frames.js");

const SHIM = path.join(__dirname, "..");
const FLAGS = fs.readFileSync(path.join(SHIM, "flags.txt"), "utf8").trim().split("\n");
const MARK = /\xffkf\xfeenc\xfd[^]{4}/g;

class Host {
  frames = [];
  text = { stdout: "", stderr: "" };
  id = 0;
  #waiting = [];

  constructor(t, flags = [], node = process.execPath) {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "kern-node-"));
    this.child = spawn(node, [...FLAGS, ...flags, path.join(SHIM, "main.js")], {
      cwd: this.folder,
      env: { PATH: process.env.PATH },
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    this.closed = once(this.child, "close");
    this.closed.then(() => this.#wake());
    const decoder = new Decoder();
    this.child.stdio[3].on("error", () => {});
    this.child.stdio[3].on("data", (chunk) => {
      this.frames.push(...decoder.push(chunk));
      this.#wake();
    });
    for (const name of ["stdout", "stderr"]) {
      this.child[name].on("data", (chunk) => {
        this.text[name] += chunk.toString("latin1");
        this.#wake();
      });
    }
    t.after(async () => {
      this.child.kill("SIGKILL");
      await this.closed;
      fs.rmSync(this.folder, { recursive: true });
    });
    this.send(Type.start, 0, { deps: path.join(this.folder, ".deps") });
  }

  #wake() {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  get stdout() {
    return this.text.stdout.replace(MARK, "");
  }

  get stderr() {
    return this.text.stderr.replace(MARK, "");
  }

  send(type, id, fields = {}, ...parts) {
    this.child.stdio[3].write(encode(type, id, [JSON.stringify(fields), ...parts]));
  }

  async until(found) {
    for (;;) {
      const value = found();
      if (value) return value;
      if ((this.child.exitCode ?? this.child.signalCode) !== null)
        throw new Error(`the shim died: ${this.stderr}`);
      await new Promise((resolve) => this.#waiting.push(resolve));
    }
  }

  /** Resolves to the fields of `done`, with the result's text as `result`. */
  async request(type, fields, ...parts) {
    const id = ++this.id;
    this.frames = [];
    this.send(type, id, fields, ...parts);
    const done = await this.until(() =>
      this.frames.find((frame) => frame.type === Type.done && frame.id === id),
    );
    const result = this.frames.find((frame) => frame.type === Type.result);
    return { ...done.fields, result: result && JSON.parse(result.text)["text/plain"] };
  }

  run(code, fields = {}) {
    return this.request(Type.execute, { count: this.id + 1, store_history: true, ...fields }, code, "");
  }

  interrupt() {
    this.send(Type.interrupt, this.id);
    this.child.kill("SIGINT");
  }

  /** Runs a cell, and interrupts it once it has printed "go". */
  async runAndInterrupt(code, fields) {
    this.text.stdout = "";
    const done = this.run(code, fields);
    await this.until(() => this.stdout.includes("go"));
    this.interrupt();
    return done;
  }
}

module.exports = { Host, Type };
