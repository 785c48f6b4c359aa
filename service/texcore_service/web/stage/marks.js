// @ts-check
// Fixed marks on the picture: a stored reference's own region, and boxes.

import { blob } from "../service/api.js";
import { h } from "../ui/dom.js";
import { toastError } from "../ui/widgets.js";
import { canvasSize, contextOf, cover, drawValues } from "./raster.js";

const MASK_SIDE = 2048;
const SHADE = 0x99000000;

/** @param {import("../replies.d.ts").StoredImage} reference @param {HTMLCanvasElement} canvas */
async function drawOutline({ image, region, thumbnail }, canvas) {
  // A thumbnail is clear outside the region, whether that was a shape or a mask.
  const bitmap = await createImageBitmap(await blob(`${thumbnail}?size=${MASK_SIDE}`));
  const [context, [x, y, width, height]] = [
    contextOf(canvas),
    region.bbox.map((side) => (side * canvas.width) / image.width),
  ];
  context.drawImage(bitmap, x, y, width, height);
  bitmap.close();
  const inside = new Uint32Array(context.getImageData(0, 0, canvas.width, canvas.height).data.buffer).map(
    (pixel) => pixel >>> 31,
  );
  drawValues(
    canvas,
    inside,
    (value) => (value ? 0 : SHADE),
    (value, other) => value !== other,
  );
}

/** Outlines the reference's region, and shades the rest of its picture. @param {import("../replies.d.ts").StoredImage} reference */
export function referenceOutline(reference) {
  const canvas = h("canvas.outline", canvasSize([reference.image.width, reference.image.height]));
  drawOutline(reference, canvas).catch(toastError);
  return canvas;
}

/** @param {number[]} box x, y, width and height. @param {number[]} size The image's. */
export function matchBox(box, size) {
  return cover(h("div.box", h("span", "Match")), box, size);
}
