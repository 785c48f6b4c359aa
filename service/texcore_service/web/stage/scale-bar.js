// @ts-check
// A scale bar, for a picture whose pixel size is known.

import { h } from "../ui/dom.js";
import { length } from "../ui/units.js";

const MAX_BAR_PIXELS = 140;

export class ScaleBar {
  #element = h("div.scale-bar", { hidden: true });
  #viewer;
  /** @type {number | null} */
  #pixelSize = null;

  /** @param {import("./viewer.js").Viewer} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
    viewer.element.append(this.#element);
    viewer.addEventListener("change", () => this.show(this.#pixelSize));
  }

  /** @param {number | null} pixelSize In metres. */
  show(pixelSize) {
    this.#pixelSize = pixelSize;
    this.#element.hidden = !pixelSize;
    if (!pixelSize) return;
    const perScreenPixel = pixelSize / this.#viewer.scale;
    const longest = MAX_BAR_PIXELS * perScreenPixel;
    const decade = 10 ** Math.floor(Math.log10(longest));
    const metres = decade * ([5, 2].find((step) => step * decade <= longest) ?? 1);
    this.#element.style.width = `${metres / perScreenPixel}px`;
    this.#element.textContent = length(metres);
  }
}
