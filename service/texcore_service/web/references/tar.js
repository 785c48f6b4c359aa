// A tar archive of files. The Blob refers to the files on disk, so its size costs no memory.

import { checkReadable } from "../service/api.js";

const BLOCK = 512;
const FILES_AT_ONCE = 100;
const LARGEST_PLAIN_SIZE = 8 ** 11 - 1;
const encoder = new TextEncoder();
const octal = (number, digits) => number.toString(8).padStart(digits, "0");
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const zero = octal(0, 7);
  const fields = { 0: "file", 100: "0000644", 108: zero, 116: zero, 124: octal(size, 11), 136: octal(0, 11) };
  Object.assign(fields, { 148: " ".repeat(8), 156: type, 257: "ustar", 263: "00" });
  for (const [offset, text] of Object.entries(fields)) block.set(encoder.encode(text), Number(offset));
  const checksum = block.reduce((sum, byte) => sum + byte);
  block.set(encoder.encode(`${octal(checksum, 6)}\0`), 148);
  return block;
}

/** A pax record, whose length counts its own digits. */
function record(name, value) {
  const rest = ` ${name}=${value}\n`;
  const bytes = encoder.encode(rest).length;
  return `${bytes + String(bytes + String(bytes).length).length}${rest}`;
}

/** The path goes in a pax header, which takes any length and alphabet. */
function member({ path, file }) {
  const pax = encoder.encode(record("path", path) + record("size", file.size));
  const plain = header("0", Math.min(file.size, LARGEST_PLAIN_SIZE));
  return [header("x", pax.length), pax, padding(pax.length), plain, file, padding(file.size)];
}

/** Looking at a file blocks the page, so this takes a few at a time. `progress` is told the share done. */
export async function tar(entries, progress, signal) {
  const parts = [];
  for (let done = 0; done < entries.length; done += FILES_AT_ONCE) {
    signal.throwIfAborted();
    progress(done / entries.length);
    const some = entries.slice(done, done + FILES_AT_ONCE);
    await Promise.all(some.map((entry) => checkReadable([entry]))); // this also lets the page draw
    parts.push(new Blob(some.flatMap(member)));
  }
  return new File([...parts, new Uint8Array(2 * BLOCK)], "folder.tar");
}
