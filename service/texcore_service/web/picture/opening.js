// @ts-check
// Opening a picture. The service draws it, so the page shows the pixels and orientation that queries will see.

import { blob, json, Refusal, route } from "../service/api.js";
import { decoded } from "../stage/raster.js";
import { h } from "../ui/dom.js";
import { dialog, field, problem } from "../ui/widgets.js";

/** @import { StoredImage } from "../replies.d.ts" */
/** @import { Layer, Point } from "./work.js" */
/**
 * @typedef {object} Picture
 * @property {string} name
 * @property {HTMLImageElement} image Perhaps smaller than `size`.
 * @property {Point} size
 * @property {Record<string, unknown>} fields The form fields that send or name it.
 * @property {Record<string, unknown>} display The form fields with which `/preview` draws it.
 * @property {File | null} file
 * @property {StoredImage | null} reference
 * @property {string[]} channels
 * @property {number} pages
 * @property {boolean} onMap Whether it is georeferenced.
 * @property {number | null} pixelSize In metres.
 */

const MAX_PREVIEW_SIDE = 4096;
const LAYER_FAULTS = ["image_stack", "too_many_bands", "invalid_page", "invalid_bands"];

/** @param {Record<string, unknown>} display */
async function preview(display) {
  const image = await decoded(await blob({ path: "/preview", form: { ...display, size: MAX_PREVIEW_SIDE } }));
  const info = await json({ path: "/image-info", form: { ...display, bands: null } });
  return {
    display,
    image,
    size: /** @type {Point} */ ([info.width, info.height]),
    channels: info.channels,
    onMap: Boolean(info.crs),
    pages: info.page_count,
    pixelSize: info.pixel_size ?? null,
  };
}

/** @param {File} file @param {Layer} layer @returns {Promise<Picture>} */
export async function openFile(file, layer) {
  const fields = { image: file, ...layer };
  return { name: file.name, fields, file, reference: null, ...(await preview(fields)) };
}

/** As `openFile`, but asks which part to read if it must. Null if the user backs out. @param {File} file */
export async function openNewFile(file) {
  try {
    return { layer: {}, picture: await openFile(file, {}) };
  } catch (error) {
    if (!(error instanceof Refusal && LAYER_FAULTS.includes(error.code))) throw error;
    const page = h("input", { type: "number", min: 0 });
    const bands = h("input", { pattern: " *\\d+ *(, *\\d+ *)*", placeholder: "All" });
    const body = [problem(error), h("div.fields", field("Page", page), field("Bands", bands))];
    return dialog(`Which part of ${file.name}?`, body, "Open", async () => {
      const layer = {
        page: page.value ? Number(page.value) : null,
        bands: bands.value ? bands.value.split(",").map(Number) : null,
      };
      return { layer, picture: await openFile(file, layer) };
    });
  }
}

/** @param {{ database: string, id: string }} stored @returns {Promise<StoredImage>} */
export const readReference = ({ database, id }) => json(route`/databases/${database}/images/${id}`);

/**
 * A query by name reads the stored page and bands, and leaves the reference out of its own matches.
 * @param {{ database: string, id: string }} stored @param {Layer} layer Its bands are for display only.
 * @returns {Promise<Picture>}
 */
export async function openReference(stored, layer) {
  const [reference, fields] = [await readReference(stored), { image_id: stored.id, database: stored.database }];
  return { name: stored.id, fields, file: null, reference, ...(await preview({ ...fields, bands: layer.bands })) };
}

/** Whether it is a stored reference that covers only part of its picture. @param {Picture} picture */
export const isPartial = ({ reference, size }) => Boolean(reference && reference.region.pixels < size[0] * size[1]);
