// @ts-check
// Deep zoom. When the preview is too coarse for the zoom, the service draws the part in view at the screen's resolution.

import { blob } from "../service/api.js";
import { toastError } from "../ui/widgets.js";
import { decoded } from "./raster.js";

const SETTLE_MS = 150;

export class Detail {
  #viewer;
  /** @type {{ image: HTMLImageElement, display: object } | null} */
  #picture = null;
  /** @type {HTMLElement | null} */
  #window = null;
  #request = new AbortController();
  #timer = 0;

  /** @param {import("./viewer.js").Viewer} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
    viewer.addEventListener("change", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#load(), SETTLE_MS);
    });
  }

  /** @param {{ image: HTMLImageElement, display: object }} picture The preview, and the fields that `/preview` drew it from. */
  show(picture) {
    this.#request.abort();
    this.#picture = picture;
  }

  async #load() {
    const [viewer, picture] = [this.#viewer, this.#picture];
    this.#request.abort();
    const wanted = Math.min(1, viewer.scale * devicePixelRatio);
    if (!picture || wanted <= picture.image.naturalWidth / viewer.size[0]) return this.#window?.remove();
    const [left, top] = viewer.within(viewer.toImage([0, 0])).map(Math.floor);
    const [right, bottom] = viewer.within(viewer.toImage(viewer.room)).map(Math.ceil);
    const bbox = [left, top, right - left, bottom - top];
    if (!bbox[2] || !bbox[3]) return;
    const size = Math.max(8, Math.ceil(Math.max(bbox[2], bbox[3]) * wanted));
    const { signal } = (this.#request = new AbortController());
    try {
      const image = await decoded(
        await blob({ path: "/preview", form: { ...picture.display, bbox, size } }, { signal }),
      );
      signal.throwIfAborted();
      image.className = "detail";
      this.#window?.remove();
      viewer.insert((this.#window = image), bbox);
    } catch (error) {
      if (!signal.aborted) toastError(error);
    }
  }
}
