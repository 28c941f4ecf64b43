// The shim's three descriptors: frames on the control socket, text on the pipes, and the fences
// that order them. Every write is synchronous, so nothing is lost in a crash.
"use strict";

const { openSync, readSync, writeSync } = require("node:fs");
const { Decoder, Type, encode } = require("./frames.js");

const { byteLength, from: bufferFrom } = Buffer;
const FENCE_MARK = [0xff, 0x6b, 0x66, 0xfe, 0x65, 0x6e, 0x63, 0xfd, 0, 0, 0, 0];

/** @typedef {import("./frames.js").Frame} Frame */

/**
 * Opens a pipe anew, out of reach of a cell that closes it or a child that makes it non-blocking.
 * @param {number} fd
 */
function privateCopy(fd) {
  try {
    return openSync(`/proc/self/fd/${fd}`, "a");
  } catch {
    return fd;
  }
}

/**
 * @param {number} fd
 * @param {Uint8Array} bytes
 * @param {number} offset
 * @param {() => void} whenFull called when a non-blocking descriptor takes no more
 */
function writeAll(fd, bytes, offset, whenFull) {
  while (offset < bytes.length) {
    try {
      offset += writeSync(fd, bytes, offset);
    } catch (error) {
      if (!wouldBlock(error)) throw error;
      whenFull();
    }
  }
}

/** @param {any} error */
const wouldBlock = (error) => error.code === "EAGAIN" || error.code === "EINTR";

const pause = () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);

/**
 * Throws RangeError unless the stack has room for `depth` more calls.
 * @param {number} depth
 * @returns {number}
 */
const reserveStack = (depth) => (depth ? reserveStack(depth - 1) + 1 : 0);

class Channel {
  /** True while a frame is half read or half written: JavaScript must not be stopped then. */
  critical = false;
  /** The request that text belongs to. */
  owner = 0;

  #fd;
  /** @type {import("node:net").Socket | undefined} */
  #socket;
  #onFrame;
  #decoder = new Decoder();
  #buffer = Buffer.allocUnsafeSlow(64 << 10);
  #pipes = [-1, privateCopy(1), privateCopy(2)];
  #mark = bufferFrom(FENCE_MARK);
  #fences = 0;
  /** The stream that has carried text since the last fence, or 0. */
  #stream = 0;
  #blocking = false;

  /**
   * @param {number} fd the control socket
   * @param {(frame: Frame) => void} onFrame takes each frame, and must run no cell code. A closed socket reads as `shutdown`.
   */
  constructor(fd, onFrame) {
    this.#fd = fd;
    this.#onFrame = onFrame;
  }

  /**
   * Hands the socket to the event loop, which it keeps alive. Until then it can only be read by blocking.
   * @param {() => void} onReady called after frames have come
   */
  listen(onReady) {
    if (this.#socket) return void this.#socket.ref();
    const buffer = Buffer.allocUnsafeSlow(64 << 10);
    /** @param {number} size */
    const callback = (size) => {
      this.#take(buffer, size);
      onReady();
      return true;
    };
    const options = { fd: this.#fd, allowHalfOpen: true, onread: { buffer, callback } };
    this.#socket = new (require("node:net").Socket)(options);
    this.#socket.on("end", () => callback(0)).on("error", () => callback(0));
  }

  /** Lets the event loop end, although the socket is open. */
  unref() {
    this.#socket?.unref();
  }

  /**
   * Reads the socket without the event loop.
   * @param {boolean} wait whether to block until something comes
   * @returns {boolean} whether something came
   */
  read(wait) {
    if (!wait && !this.#socket) return false;
    const critical = this.critical;
    this.critical = true;
    try {
      this.#setBlocking(wait);
      const size = readSync(this.#fd, this.#buffer, 0, this.#buffer.length, null);
      this.#take(this.#buffer, size);
      return size > 0;
    } catch (error) {
      if (!wouldBlock(error)) this.#take(this.#buffer, 0);
      return false;
    } finally {
      this.#setBlocking(false);
      this.critical = critical;
    }
  }

  /**
   * Sends frames that no text of importance follows, in one write.
   * @param {Buffer[]} frames
   */
  send(...frames) {
    this.critical = true;
    try {
      this.#stream = 0;
      const bytes = frames.length > 1 ? Buffer.concat(frames) : frames[0];
      writeAll(this.#fd, bytes, 0, () => this.#setBlocking(true));
    } finally {
      this.#setBlocking(false);
      this.critical = false;
    }
  }

  /**
   * Sends a frame in its place among the text.
   * @param {Buffer} frame
   */
  sendFenced(frame) {
    // A stack overflow between the marks and the frame would leave the host waiting for the rest.
    reserveStack(100);
    this.critical = true;
    try {
      this.#mark.writeUInt32LE(++this.#fences, 8);
      frame.writeUInt32LE(this.#fences, 8);
      writeAll(this.#pipes[1], this.#mark, 0, pause);
      writeAll(this.#pipes[2], this.#mark, 0, pause);
      this.send(frame);
    } finally {
      this.critical = false;
    }
  }

  /**
   * Announces text on a stream, which needs a fence if the other stream spoke last.
   * @param {1 | 2} stream
   */
  switchTo(stream) {
    if (this.#stream && this.#stream !== stream) this.sendFenced(encode(Type.fence, this.owner, ["{}"]));
    this.#stream = stream;
  }

  /**
   * @param {1 | 2} stream
   * @param {string | Uint8Array} data
   */
  write(stream, data) {
    if (!data.length) return;
    this.switchTo(stream);
    const fd = this.#pipes[stream];
    if (typeof data !== "string") return writeAll(fd, data, 0, pause);
    let written = 0;
    try {
      written = writeSync(fd, data);
    } catch (error) {
      if (!wouldBlock(error)) throw error;
    }
    if (written < byteLength(data)) writeAll(fd, bufferFrom(data), written, pause);
  }

  /**
   * @param {Buffer} buffer
   * @param {number} size 0 at the end of the stream
   */
  #take(buffer, size) {
    const critical = this.critical;
    this.critical = true;
    if (size) for (const frame of this.#decoder.push(buffer.subarray(0, size))) this.#onFrame(frame);
    else this.#onFrame({ id: 0, type: Type.shutdown, fields: {}, text: "" });
    this.critical = critical;
  }

  /** @param {boolean} blocking */
  #setBlocking(blocking) {
    if (this.#blocking !== blocking) /** @type {any} */ (this.#socket)?._handle?.setBlocking(blocking);
    this.#blocking = blocking;
  }
}

module.exports = { Channel };
