// @ts-check
// Pixels of the service's maps, for the canvases that lie over the picture.

import { h } from "../ui/dom.js";

const MAX_SIDE = 3072;
const MIN_SIDE = 1024;
const WHITE = 0xffffffff;

/** The size of a canvas over an image. A small one is enlarged, for fine outlines. @param {number[]} size */
export function canvasSize(size) {
  const longest = Math.max(...size);
  const scale = Math.min(MAX_SIDE / longest, Math.ceil(MIN_SIDE / longest));
  const [width, height] = size.map((side) => Math.max(1, Math.round(side * scale)));
  return { width, height };
}

/** Lays an element over a box of the image. @param {HTMLElement} element @param {number[]} box @param {number[]} size The image's. */
export function cover(element, box, size) {
  const [left, top, width, height] = box.map((side, place) => `${(100 * side) / size[place % 2]}%`);
  Object.assign(element.style, { left, top, width, height });
  return element;
}

/** "#rrggbb" as an opaque pixel of a canvas. @param {string} colour */
export const pixelOf = (colour) => new Uint32Array(Uint8Array.fromHex(`${colour.slice(1)}ff`).buffer)[0];

/** @param {HTMLCanvasElement} canvas */
export const contextOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @param {Blob} file @returns {Promise<HTMLImageElement>} */
export async function decoded(file) {
  const image = h("img", { src: URL.createObjectURL(file), alt: "", draggable: "false" });
  await image.decode();
  URL.revokeObjectURL(image.src);
  return image;
}

/** A base64 PNG's pixels at another size, unblended. @param {string} base64 @param {{ width: number, height: number }} size */
export async function pixelsOf(base64, { width, height }) {
  const bitmap = await createImageBitmap(new Blob([Uint8Array.fromBase64(base64)]), { colorSpaceConversion: "none" });
  const canvas = new OffscreenCanvas(width, height);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    canvas.getContext("2d", { willReadFrequently: true })
  );
  context.imageSmoothingEnabled = false;
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
}

/**
 * Draws each pixel in `colourOf` its value, and in white where `isEdge` holds between it and a neighbour.
 * A colour of 0 leaves the pixel clear.
 * @param {HTMLCanvasElement} canvas @param {Uint32Array} values @param {(value: number) => number} colourOf
 * @param {((value: number, neighbour: number) => boolean) | null} isEdge
 */
export function drawValues(canvas, values, colourOf, isEdge) {
  const { width, height } = canvas;
  const painted = new ImageData(width, height);
  const pixels = new Uint32Array(painted.data.buffer);
  let [last, colour] = [-1, 0];
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at++) {
      const value = values[at];
      if (value !== last) [last, colour] = [value, colourOf(value)];
      if (!colour) continue;
      const edge =
        isEdge &&
        ((x > 0 && isEdge(value, values[at - 1])) ||
          (x < width - 1 && isEdge(value, values[at + 1])) ||
          (y > 0 && isEdge(value, values[at - width])) ||
          (y < height - 1 && isEdge(value, values[at + width])));
      pixels[at] = edge ? WHITE : colour;
    }
  }
  contextOf(canvas).putImageData(painted, 0, 0);
}
