// @ts-check
// Images from the API. `src` cannot carry the key, so each is fetched, and only while it is in view.

import { h } from "../ui/dom.js";
import { blob } from "./api.js";

/** @typedef {string | (() => Promise<string>)} Path */

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) if (isIntersecting) /** @type {Thumbnail} */ (target).load();
  },
  { rootMargin: "200px" },
);

class Thumbnail extends HTMLElement {
  #request = new AbortController();
  #path;
  #image;

  /** @param {Path} path @param {string} alt */
  constructor(path, alt) {
    super();
    this.#path = path;
    this.#image = h("img", { alt });
    this.className = "thumb";
    this.append(this.#image);
  }

  connectedCallback() {
    if (!this.#image.src) observer.observe(this);
  }

  disconnectedCallback() {
    observer.unobserve(this);
    this.#request.abort();
  }

  async load() {
    observer.unobserve(this);
    const [image, { signal }] = [this.#image, (this.#request = new AbortController())];
    try {
      const path = typeof this.#path === "string" ? this.#path : await this.#path();
      image.src = URL.createObjectURL(await blob(path, { signal }));
      image.onload = () => URL.revokeObjectURL(image.src);
    } catch (error) {
      if (!signal.aborted) this.title = /** @type {Error} */ (error).message;
    }
  }
}
customElements.define("api-thumbnail", Thumbnail);

/** @param {Path} path Or a function that finds it. */
export const thumbnail = (path, alt = "") => new Thumbnail(path, alt);
