// Images from the API. `src` cannot carry the key, so each is fetched, and only once it scrolls into view.

import { blob } from "./api.js";
import { h } from "./dom.js";

const paths = new WeakMap();

async function load(image) {
  try {
    image.src = URL.createObjectURL(await blob(await paths.get(image)()));
    image.onload = () => URL.revokeObjectURL(image.src);
  } catch (error) {
    image.title = error.message;
  }
}

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      load(target);
    }
  },
  { rootMargin: "200px" },
);

/** `path` may be a function that finds it. */
export function thumbnail(path, alt = "") {
  const image = h("img", { alt });
  paths.set(image, typeof path === "function" ? path : () => path);
  observer.observe(image);
  return h("span.thumb", image);
}
