// process.stdout and process.stderr, written synchronously and in order.
"use strict";

const fs = require("node:fs");
const { isUint8Array } = require("node:util").types;

const { nextTick } = process;

/** @typedef {InstanceType<typeof import("./channel.js").Channel>} Channel */

/**
 * @param {Channel} channel
 * @param {1 | 2} fd
 */
function openStream(channel, fd) {
  const { Writable } = require("node:stream");
  const stream = new Writable({
    emitClose: false,
    write(chunk, _encoding, done) {
      channel.write(fd, chunk);
      done();
    },
  });
  const checkedWrite = stream.write.bind(stream);
  return Object.assign(stream, {
    fd,
    _isStdio: true,
    /**
     * Keeps no state, unlike Writable's own, which an interrupt in mid-write would jam for good.
     * @param {any} chunk
     * @param {any} [encoding]
     * @param {any} [done]
     */
    write(chunk, encoding, done) {
      if (typeof encoding === "function") [encoding, done] = [undefined, encoding];
      if (typeof chunk === "string") channel.write(fd, encoding ? Buffer.from(chunk, encoding) : chunk);
      else if (isUint8Array(chunk)) channel.write(fd, chunk);
      else return checkedWrite(chunk, encoding, done);
      // The console passes a callback that only swallows errors; queueing one per line would grow without bound in a loop.
      if (typeof done === "function" && done !== consoleHandlers[fd]) nextTick(done, null);
      return true;
    },
    /**
     * Later cells need the stream, so ending it only reports that all is written.
     * @param {any[]} args
     */
    end(...args) {
      if (typeof args.at(-1) === "function") nextTick(args.pop());
      if (args[0] != null) stream.write(args[0], args[1]);
      nextTick(() => stream.emit("finish"));
      return stream;
    },
    destroy: () => stream,
  });
}

const { console } = require("./world.js").global;
const consoleHandlers = [undefined, console._stdoutErrorHandler, console._stderrErrorHandler];

/**
 * Routes the process's streams, and so the console, through the channel.
 * @param {Channel} channel
 */
function captureStdio(channel) {
  for (const [name, fd] of /** @type {const} */ ([
    ["stdout", 1],
    ["stderr", 2],
  ])) {
    /** @type {import("node:stream").Writable | undefined} */
    let stream;
    Object.defineProperty(process, name, {
      configurable: true,
      enumerable: true,
      get: () => (stream ??= openStream(channel, fd)),
    });
  }
  const original = fs.writeSync;
  /** @type {(fd: number, ...rest: any[]) => number} */
  fs.writeSync = function writeSync(fd, ...rest) {
    if (fd === 1 || fd === 2) channel.switchTo(fd);
    return Reflect.apply(original, fs, [fd, ...rest]);
  };
}

module.exports = { captureStdio };
