// @ts-check
// A grid of any length that scrolls with the page. Only the cells near the screen exist, and only their pages are kept.

import { h } from "./dom.js";
import { toastError } from "./widgets.js";

const PAGE_SIZE = 200;
const SPARE_ROWS = 2;
const CAPTION_PIXELS = 48;
/** Browsers cut off a taller element. Past this, a pixel of scrolling moves the rows by more than one. */
const MAX_HEIGHT = 8_000_000;
/** Pages that are only scrolled past are not fetched. */
const SETTLE_MS = 60;

/** @template Item */
export class VirtualGrid extends HTMLElement {
  #rows = h("div.tiles");
  /** @type {Map<number, Item[] | null>} Null while a page is on its way. */
  #pages = new Map();
  /** @type {Map<number, HTMLElement>} */
  #cells = new Map();
  #resizing = new ResizeObserver(() => this.#draw());
  #timer = 0;
  #source;

  /**
   * @param {object} source
   * @param {number} source.length
   * @param {(offset: number, limit: number) => Promise<Item[]>} source.load
   * @param {(item: Item, place: number) => HTMLElement} source.cell A square picture over two lines of text.
   */
  constructor(source) {
    super();
    this.#source = source;
  }

  connectedCallback() {
    this.append(this.#rows);
    this.#resizing.observe(document.documentElement);
    addEventListener("scroll", this.#draw, { passive: true });
    this.#draw();
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    removeEventListener("scroll", this.#draw);
    clearTimeout(this.#timer);
  }

  #draw = () => {
    const { length, cell } = this.#source;
    const style = getComputedStyle(this.#rows);
    const columns = style.gridTemplateColumns.split(" ");
    const [cellHeight, gap] = [parseFloat(columns[0]) + CAPTION_PIXELS, parseFloat(style.rowGap)];
    const pitch = cellHeight + gap;
    const fullHeight = Math.ceil(length / columns.length) * pitch;
    const height = Math.min(fullHeight, MAX_HEIGHT);
    this.style.height = `${height}px`;

    const scrolled = Math.max(0, Math.min(-this.getBoundingClientRect().top, height - innerHeight));
    const skipped = scrolled && (scrolled * (fullHeight - height)) / (height - innerHeight);
    const firstRow = Math.max(0, Math.floor((scrolled + skipped) / pitch) - SPARE_ROWS);
    const first = firstRow * columns.length;
    const end = Math.min(length, first + (Math.ceil(innerHeight / pitch) + 1 + 2 * SPARE_ROWS) * columns.length);
    Object.assign(this.#rows.style, { gridAutoRows: `${cellHeight}px`, top: `${firstRow * pitch - skipped}px` });

    for (const [place, element] of this.#cells) {
      if (place >= first && place < end && !element.matches(".waiting")) continue;
      element.remove();
      this.#cells.delete(place);
    }
    /** @type {HTMLElement | null} */
    let next = null;
    for (let place = end - 1; place >= first; place--) {
      let element = this.#cells.get(place);
      if (!element) {
        const item = this.#pages.get(Math.floor(place / PAGE_SIZE))?.[place % PAGE_SIZE];
        element = /** @type {HTMLElement} */ (item ? cell(item, place) : h("div.tile.waiting", h("span.thumb")));
        this.#cells.set(place, this.#rows.insertBefore(element, next));
      }
      next = element;
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#loadPages(first, end), this.#pages.size ? SETTLE_MS : 0);
  };

  /** @param {number} first @param {number} end */
  #loadPages(first, end) {
    const [low, high] = [first, end - 1].map((place) => Math.floor(place / PAGE_SIZE));
    for (const page of this.#pages.keys()) if (page < low - 1 || page > high + 1) this.#pages.delete(page);
    for (let page = low; page <= high; page++) {
      if (this.#pages.has(page)) continue;
      this.#pages.set(page, null);
      this.#source.load(page * PAGE_SIZE, PAGE_SIZE).then(
        (items) => {
          this.#pages.set(page, items);
          if (this.isConnected) this.#draw();
        },
        (error) => {
          this.#pages.delete(page);
          toastError(error);
        },
      );
    }
  }
}
customElements.define("virtual-grid", VirtualGrid);
