// @ts-check
// A grey map from the service, as a glow over the picture.

import { h } from "../ui/dom.js";
import { canvasSize, drawValues, pixelsOf } from "./raster.js";

/** From a clear yellow to a strong red. @param {number} heat From 0 to 1. @param {number} opacity */
const glow = (heat, opacity) =>
  heat > 0
    ? (Math.ceil(255 * opacity * Math.min(1, 2 * heat)) << 24) | (40 << 16) | (Math.round(220 * (1 - heat)) << 8) | 255
    : 0;

export class HeatMap {
  /** @type {HTMLCanvasElement} */
  element = h("canvas.heat");
  /** @type {Uint32Array | null} */
  #values = null;

  /** @param {string} base64 @param {number[]} imageSize @returns A function that puts the map in place, to be called if it is still wanted. */
  async prepare(base64, imageSize) {
    const size = canvasSize(imageSize);
    const values = (await pixelsOf(base64, size)).map((pixel) => pixel & 0xff);
    return () => {
      Object.assign(this.element, size);
      this.#values = values;
    };
  }

  /**
   * @param {(level: number) => number} heatOf From the map's level to its heat, both from 0 to 1.
   * @param {number} opacity @param {number} [contour] The level above which parts are outlined.
   */
  paint(heatOf, opacity, contour) {
    if (!this.#values) return;
    const colours = Array.from({ length: 256 }, (_, level) => glow(Math.min(1, heatOf(level / 255)), opacity));
    const limit = (contour ?? 0) * 255;
    /** @type {(value: number, other: number) => boolean} */
    const crosses = (value, other) => value > limit !== other > limit;
    drawValues(this.element, this.#values, (value) => colours[value], contour === undefined ? null : crosses);
  }

  clear() {
    this.#values = null;
    this.element.width = this.element.height = 1;
  }
}
