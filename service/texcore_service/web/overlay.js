// A segmentation painted over the picture.

import { blob } from "./api.js";
import { h } from "./dom.js";

const LONGEST_SIDE = 3072;
const MOST_IN_PALETTE = 255;
const WHITE = 0xffffffff;

/** "#rrggbb" as an opaque pixel of a canvas. */
const pixelOf = (colour) =>
  new Uint32Array(Uint8Array.from([...colour.match(/\w\w/g), "ff"], (hex) => parseInt(hex, 16)).buffer)[0];

export class Overlay {
  element = h("canvas.overlay");
  #context = this.element.getContext("2d", { willReadFrequently: true });
  #labels = null;
  #paintedByService = null;
  #scale = 1;

  /**
   * The palette of `labels_png` holds the classes' colours, so a pixel's colour tells its class.
   * With more classes than a palette holds, the service's own overlay is shown instead.
   */
  async load({ labels_png: base64, image, classes }, paintedPath) {
    this.#paintedByService = classes.length > MOST_IN_PALETTE ? await createImageBitmap(await blob(paintedPath)) : null;
    const file = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
    const longest = Math.max(image.width, image.height);
    const scale = Math.min(LONGEST_SIDE / longest, Math.ceil(1024 / longest)); // enlarged if small, for fine outlines
    const [width, height] = [image.width, image.height].map((side) => Math.max(1, Math.round(side * scale)));
    const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" });
    Object.assign(this.element, { width, height });
    this.#scale = scale;
    this.#context.imageSmoothingEnabled = false;
    this.#context.drawImage(bitmap, 0, 0, width, height);
    bitmap.close();
    this.#labels = new Uint32Array(this.#context.getImageData(0, 0, width, height).data.buffer);
    this.#context.clearRect(0, 0, width, height);
  }

  paint(classes, { opacity, outlines }) {
    const [{ width, height }, labels] = [this.element, this.#labels];
    // The picture turns grey, or its colours would mix with the classes' and no longer match the legend.
    this.#setGrey(Math.min(1, opacity * 4));
    if (this.#paintedByService) {
      this.#context.clearRect(0, 0, width, height);
      this.#context.globalAlpha = opacity;
      const bitmap = this.#paintedByService;
      this.#context.drawImage(bitmap, 0, 0, bitmap.width * this.#scale, bitmap.height * this.#scale);
      return;
    }
    const shown = new Set(classes.map(({ colour }) => pixelOf(colour)));
    // Between two classes on show, only one draws the line, unless the canvas is finer than the image.
    const edge = (label, other) => other !== label && (this.#scale > 1 || other < label || !shown.has(other));
    const painted = new ImageData(width, height);
    const pixels = new Uint32Array(painted.data.buffer);
    const alpha = Math.round(opacity * 255) << 24;
    for (let y = 0, at = 0; y < height; y++) {
      for (let x = 0; x < width; x++, at++) {
        const label = labels[at];
        if (!shown.has(label)) continue;
        const across = (x > 0 && edge(label, labels[at - 1])) || (x < width - 1 && edge(label, labels[at + 1]));
        const down = (y > 0 && edge(label, labels[at - width])) || (y < height - 1 && edge(label, labels[at + width]));
        pixels[at] = outlines && (across || down) ? WHITE : (label & 0xffffff) | alpha;
      }
    }
    this.#context.putImageData(painted, 0, 0);
  }

  clear() {
    this.element.width = this.element.height = 1;
    this.#setGrey(0);
  }

  get canHideClasses() {
    return !this.#paintedByService;
  }

  #setGrey(share) {
    this.element.parentNode.style.setProperty("--grey", share);
  }
}
