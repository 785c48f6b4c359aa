// @ts-check
// A segmentation painted over the picture.

import { h } from "../ui/dom.js";
import { canvasSize, contextOf, cover, drawValues, pixelOf, pixelsOf } from "./raster.js";

/** @import { Segments } from "../replies.d.ts" */
/**
 * @typedef {object} Look
 * @property {{ colour: string, shownAs?: string }[]} classes Those on show, by their colours in the reply.
 * @property {number} opacity
 * @property {boolean} outlines
 */

/** What the labels cover: on a slide, the region if there is one. @param {Segments} found */
const boxOf = ({ png_bbox: box, image }) => box ?? [0, 0, image.width, image.height];

/** The picture turns grey, or its colours would mix with the classes' and no longer match the legend. @param {Look} look */
const greyness = ({ opacity }) => Math.min(1, opacity * 4);

/** @param {HTMLCanvasElement} canvas @param {Uint32Array} labels @param {Look} look @param {boolean} enlarged */
function drawLabels(canvas, labels, { classes, opacity, outlines }, enlarged) {
  const alpha = Math.max(1, Math.round(opacity * 255)) << 24;
  const tints = new Map(
    classes.map(({ colour, shownAs }) => [pixelOf(colour), (pixelOf(shownAs ?? colour) & 0xffffff) | alpha]),
  );
  /** Between two classes on show, only one draws the line, unless the canvas is finer than the image. @type {(label: number, other: number) => boolean} */
  const isEdge = (label, other) => other !== label && (enlarged || other < label || !tints.has(other));
  drawValues(canvas, labels, (label) => tints.get(label) ?? 0, outlines ? isEdge : null);
}

/** The palette of `labels_png` holds the classes' colours, so a pixel's colour tells its class. */
export class Overlay {
  /** @type {HTMLCanvasElement} */
  #canvas = h("canvas.overlay");
  #grey = h("div.grey");
  /** @type {HTMLElement} */
  element = h("div.layer", this.#grey, this.#canvas);
  /** @type {{ found: Segments, labels: Uint32Array | ImageBitmap } | null} */
  #result = null;

  /**
   * @param {Segments} found @param {Blob} [drawn] The service's own overlay, for more classes than a palette holds.
   * @returns A function that puts the result in place, to be called if it is still wanted.
   */
  async prepare(found, drawn) {
    const size = canvasSize(boxOf(found).slice(2));
    const labels = await (drawn ? createImageBitmap(drawn) : pixelsOf(found.labels_png, size));
    return () => {
      cover(Object.assign(this.#canvas, size), boxOf(found), [found.image.width, found.image.height]);
      this.#result = { found, labels };
    };
  }

  /** @param {Look} look */
  paint(look) {
    if (!this.#result) return;
    const { found, labels } = this.#result;
    const [, , width, height] = boxOf(found).map((side) => side / (found.png_downsample ?? 1));
    this.#grey.style.opacity = String(greyness(look));
    if (labels instanceof Uint32Array) drawLabels(this.#canvas, labels, look, this.#canvas.width > width);
    else contextOf(this.#canvas).drawImage(labels, 0, 0, width, height, 0, 0, this.#canvas.width, this.#canvas.height);
  }

  clear() {
    this.#result = null;
    this.#canvas.width = this.#canvas.height = 1;
    this.#grey.style.opacity = "0";
  }

  /** The picture with this overlay, as a PNG of the picture's size. @param {HTMLImageElement} image @param {Look} look @returns {Promise<Blob | null>} */
  async flattened(image, look) {
    if (!this.#result) return null;
    const { found } = this.#result;
    const [x, y, width, height] = boxOf(found).map((side) => (side * image.naturalWidth) / found.image.width);
    const size = { width: Math.max(1, Math.round(width)), height: Math.max(1, Math.round(height)) };
    const [canvas, layer] = [h("canvas", size), h("canvas", size)];
    drawLabels(layer, await pixelsOf(found.labels_png, size), look, false);
    const context = contextOf(canvas);
    context.drawImage(image, x, y, width, height, 0, 0, size.width, size.height);
    context.save();
    Object.assign(context, { globalCompositeOperation: "saturation", globalAlpha: greyness(look), fillStyle: "grey" });
    context.fillRect(0, 0, size.width, size.height);
    context.restore();
    context.drawImage(layer, 0, 0);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }
}
