// The client's side of RFC 6455, as far as a link needs it. Node 20 has none, and a later one's takes
// no Unix socket.
"use strict";

const { randomFillSync } = require("node:crypto");

const Opcode = { continuation: 0, text: 1, close: 8, ping: 9, pong: 10 };
const FINAL = 0x80;
const MASKED = 0x80;
/** A longer message would not fit in a string. */
const MAX_MESSAGE = require("node:buffer").constants.MAX_STRING_LENGTH;

const masks = Buffer.alloc(4096);
let masksUsed = masks.length;

/**
 * @param {number} opcode
 * @param {Buffer} payload
 */
function encode(opcode, payload) {
  const size = payload.length;
  const start = size < 126 ? 6 : size < 65536 ? 8 : 14;
  const frame = Buffer.allocUnsafe(start + size);
  frame[0] = FINAL | opcode;
  frame[1] = MASKED | (start === 6 ? size : start === 8 ? 126 : 127);
  if (start === 8) frame.writeUInt16BE(size, 2);
  if (start === 14) frame.writeBigUInt64BE(BigInt(size), 2);
  if (masksUsed === masks.length) {
    randomFillSync(masks);
    masksUsed = 0;
  }
  masks.copy(frame, start - 4, masksUsed, (masksUsed += 4));
  for (let at = 0; at < size; at++) frame[start + at] = payload[at] ^ frame[start - 4 + (at & 3)];
  return frame;
}

/** Cuts a server's bytes into messages, in time linear in their length. */
class Decoder {
  /** @type {Buffer[]} */
  #held = [];
  #heldSize = 0;
  #needed = 2;
  /** @type {Buffer[]} */
  #fragments = [];
  #messageSize = 0;

  /**
   * Throws at bytes that are no frame of a link.
   * @param {Buffer} chunk
   * @returns {Generator<{ opcode: number, payload: Buffer }>} whole texts, and control frames
   */
  *push(chunk) {
    this.#held.push(chunk);
    if ((this.#heldSize += chunk.length) < this.#needed) return;
    let bytes = this.#held.length > 1 ? Buffer.concat(this.#held) : chunk;
    for (;;) {
      const start = bytes[1] === 126 ? 4 : bytes[1] === 127 ? 10 : 2;
      this.#needed = start;
      if (bytes.length < start) break;
      if (bytes[1] & MASKED || bytes[0] & 0x70) throw new Error("the server sent a malformed frame");
      const size =
        start === 2 ? bytes[1] : start === 4 ? bytes.readUInt16BE(2) : Number(bytes.readBigUInt64BE(2));
      if (this.#messageSize + size > MAX_MESSAGE)
        throw new Error("the answer is too large; lower maxOutputBytes");
      this.#needed += size;
      if (bytes.length < this.#needed) break;
      const message = this.#take(bytes[0], bytes.subarray(start, start + size));
      bytes = bytes.subarray(start + size);
      if (message) yield message;
    }
    this.#held = bytes.length ? [bytes] : [];
    this.#heldSize = bytes.length;
  }

  /**
   * @param {number} first a frame's first byte
   * @param {Buffer} payload
   */
  #take(first, payload) {
    const opcode = first & 0x0f;
    if (opcode >= Opcode.close) return { opcode, payload };
    if (opcode !== (this.#fragments.length ? Opcode.continuation : Opcode.text))
      throw new Error("the server sent a frame that is not text");
    this.#fragments.push(payload);
    this.#messageSize += payload.length;
    if (!(first & FINAL)) return undefined;
    const parts = this.#fragments.splice(0);
    this.#messageSize = 0;
    return { opcode: Opcode.text, payload: parts.length > 1 ? Buffer.concat(parts) : payload };
  }
}

module.exports = { Decoder, Opcode, encode };
