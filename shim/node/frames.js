// The frames of shim/PROTOCOL.md, as bytes.
"use strict";

const world = require("./world.js");

const Type = Object.freeze({
  start: 1,
  execute: 2,
  interrupt: 3,
  inputReply: 4,
  complete: 5,
  inspect: 6,
  isComplete: 7,
  history: 8,
  hostComm: 9,
  shutdown: 12,
  toolReply: 14,
  hello: 32,
  done: 33,
  fence: 34,
  result: 35,
  display: 36,
  clear: 37,
  error: 38,
  input: 39,
  comm: 40,
  tool: 42,
});

const HEADER = 16;
const MAX_FRAME = 256 << 20;
const { allocUnsafe, byteLength, concat } = Buffer;

/** @typedef {{ id: number, type: number, fields: Record<string, any>, text: string }} Frame `text` is part 1. */

/**
 * JSON.stringify escapes a lone surrogate, which the protocol forbids; it becomes U+FFFD.
 * @param {unknown} value
 * @param {(this: any, key: string, value: any) => unknown} [replacer]
 * @returns {string}
 */
function toJSON(value, replacer) {
  const text = JSON.stringify(value, replacer) ?? "null";
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, (escape) =>
    escape.length === 2 ? escape : "\ufffd",
  );
}

/**
 * Builds a frame with fence 0.
 * @param {number} type
 * @param {number} id
 * @param {string[]} parts JSON texts
 */
function encode(type, id, parts) {
  let offset = HEADER + 4 * parts.length;
  const sizes = parts.map((part) => byteLength(part));
  const size = sizes.reduce((sum, length) => sum + length, offset);
  if (size > MAX_FRAME) {
    throw new world.RangeError(
      `This output is ${size} bytes, over the limit of 256 MiB. Write it to a file instead.`,
    );
  }
  const frame = allocUnsafe(size);
  putWord(frame, 0, size - HEADER);
  putWord(frame, 4, id);
  putWord(frame, 8, 0);
  putWord(frame, 12, type | (parts.length << 16));
  for (let index = 0; index < parts.length; index++) {
    putWord(frame, HEADER + 4 * index, sizes[index]);
    offset += frame.write(parts[index], offset);
  }
  return frame;
}

/**
 * Writes a little-endian u32. Buffer's own method spends most of its time checking its arguments.
 * @param {Uint8Array} bytes
 * @param {number} at
 * @param {number} word
 */
function putWord(bytes, at, word) {
  bytes[at] = word;
  bytes[at + 1] = word >>> 8;
  bytes[at + 2] = word >>> 16;
  bytes[at + 3] = word >>> 24;
}

/** Cuts a byte stream into frames, in time linear in its length. */
class Decoder {
  /** @type {Buffer[]} */
  #held = [];
  #size = 0;
  #needed = HEADER;

  /**
   * @param {Buffer} chunk may be reused once this returns
   * @returns {Frame[]} the frames that the chunk completes
   */
  push(chunk) {
    /** @type {Frame[]} */
    const frames = [];
    if (this.#size + chunk.length < this.#needed) {
      this.#hold(chunk);
      return frames;
    }
    const bytes = this.#size ? concat([...this.#held, chunk]) : chunk;
    this.#held = [];
    this.#size = 0;
    for (let at = 0; ; at += this.#needed) {
      const left = bytes.length - at;
      this.#needed = left < HEADER ? HEADER : HEADER + bytes.readUInt32LE(at);
      if (left < this.#needed) {
        if (left) this.#hold(bytes.subarray(at));
        return frames;
      }
      frames.push(decode(bytes, at));
    }
  }

  /** @param {Buffer} bytes */
  #hold(bytes) {
    this.#held.push(concat([bytes]));
    this.#size += bytes.length;
  }
}

/**
 * @param {Buffer} bytes
 * @param {number} at where a whole frame starts
 * @returns {Frame}
 */
function decode(bytes, at) {
  const parts = bytes.readUInt16LE(at + 14);
  const start = at + HEADER + 4 * parts;
  const middle = start + bytes.readUInt32LE(at + HEADER);
  return {
    id: bytes.readUInt32LE(at + 4),
    type: bytes.readUInt16LE(at + 12),
    fields: JSON.parse(bytes.toString("utf8", start, middle)),
    text: parts > 1 ? bytes.toString("utf8", middle, middle + bytes.readUInt32LE(at + HEADER + 4)) : "",
  };
}

module.exports = { Decoder, Type, encode, toJSON };
