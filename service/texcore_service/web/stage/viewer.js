// A picture that can be zoomed and moved. Points are `[x, y]`, in pixels of the image or of the screen.

import { fill, h } from "../ui/dom.js";
import { cover } from "./raster.js";

const MARGIN = 20;
const MOST_SCALE = 64;
const MOST_FITTED_SCALE = 4;
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** Sends `change` whenever the picture moves. */
export class Viewer extends EventTarget {
  size = [1, 1];
  scale = 1;
  #origin = [0, 0];
  #fitted = true;
  #layers = h("div.layers");

  constructor(element) {
    super();
    this.element = element;
    element.prepend(this.#layers);
    new ResizeObserver(() => element.clientWidth && (this.#fitted ? this.fit() : this.moveBy([0, 0]))).observe(element);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** The layers are stretched over the image's size, so a preview may be smaller than the image. */
  show(size, ...layers) {
    this.size = size;
    fill(this.#layers, layers);
    this.fit();
  }

  /** Adds a layer that lies over a box of the image, below the other overlays. */
  insert(layer, box) {
    cover(layer, box, this.size);
    this.#layers.firstChild.after(layer);
  }

  get room() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  get middle() {
    return this.room.map((side) => side / 2);
  }

  get #fittedScale() {
    const scales = this.room.map((side, axis) => Math.max(1, side - 2 * MARGIN) / this.size[axis]);
    return Math.min(MOST_FITTED_SCALE, ...scales);
  }

  screenPoint({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  toScreen = (point) => point.map((value, axis) => value * this.scale + this.#origin[axis]);
  toImage = (point) => point.map((value, axis) => (value - this.#origin[axis]) / this.scale);

  /** The nearest point of the image. */
  within = (point) => point.map((value, axis) => clamp(value, 0, this.size[axis]));

  fit() {
    this.scale = this.#fittedScale;
    this.#place(this.middle.map((middle, axis) => middle - (this.size[axis] * this.scale) / 2));
    this.#fitted = true;
  }

  zoom(factor, about = this.middle) {
    const fixed = this.toImage(about);
    this.scale = clamp(this.scale * factor, Math.min(1, this.#fittedScale / 2), MOST_SCALE);
    this.#place(about.map((value, axis) => value - fixed[axis] * this.scale));
  }

  moveBy(step) {
    this.#place(this.#origin.map((value, axis) => value + step[axis]));
  }

  /** Moves just far enough to show a point of the image. */
  reveal(point) {
    const step = this.toScreen(point).map((value, axis) => clamp(value, MARGIN, this.room[axis] - MARGIN) - value);
    if (step.some((value) => Math.abs(value) > 0.5)) this.moveBy(step);
  }

  #place(origin) {
    const shown = this.size.map((side) => side * this.scale);
    this.#origin = origin.map((value, axis) => clamp(value, MARGIN - shown[axis], this.room[axis] - MARGIN));
    this.#fitted = false;
    const [left, top, width, height] = [...this.#origin, ...shown].map((value) => `${value}px`);
    Object.assign(this.#layers.style, { left, top, width, height });
    this.#layers.classList.toggle("coarse", this.scale > MOST_FITTED_SCALE);
    this.dispatchEvent(new Event("change"));
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // a trackpad's pinch sets ctrlKey
    this.zoom(Math.exp(-clamp(pixels, -200, 200) / 400), this.screenPoint(event));
  }
}
