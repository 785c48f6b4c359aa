// @ts-check
// An indexed PNG. A canvas writes only colours, and some browsers add noise to those.

const SIGNATURE = Uint8Array.fromHex("89504e470d0a1a0a");
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, entry) => {
  for (let bit = 0; bit < 8; bit++) entry = entry & 1 ? 0xedb88320 ^ (entry >>> 1) : entry >>> 1;
  return entry;
});

const bigEndian = (/** @type {number} */ number) => Uint8Array.from([24, 16, 8, 0], (shift) => number >>> shift);

/** @param {string} type @param {Uint8Array<ArrayBuffer>} data */
function chunk(type, data) {
  const name = new TextEncoder().encode(type);
  let crc = -1;
  for (const bytes of [name, data]) for (const byte of bytes) crc = CRC_TABLE[(crc ^ byte) & 0xff] ^ (crc >>> 8);
  return [bigEndian(data.length), name, data, bigEndian(~crc)];
}

/** @param {Uint8Array} indices @param {number[]} size @param {string[]} palette As "#rrggbb". @param {string} name */
export async function indexedPng(indices, [width, height], palette, name) {
  const rows = new Uint8Array((width + 1) * height); // each starts with its filter, which is none
  for (let y = 0; y < height; y++) rows.set(indices.subarray(y * width, (y + 1) * width), y * (width + 1) + 1);
  const packed = await new Response(new Blob([rows]).stream().pipeThrough(new CompressionStream("deflate"))).bytes();
  const chunks = [
    chunk("IHDR", Uint8Array.of(...bigEndian(width), ...bigEndian(height), 8, 3, 0, 0, 0)),
    chunk("PLTE", Uint8Array.fromHex(palette.join("").replaceAll("#", ""))),
    chunk("IDAT", packed),
    chunk("IEND", new Uint8Array()),
  ];
  return new File([SIGNATURE, ...chunks.flat()], name, { type: "image/png" });
}
