// @ts-check
// The search that is being put together. The browser stores it, so it outlasts a look at a match.

import { go } from "../ui/navigation.js";
import { Shelf } from "../ui/storage.js";

/**
 * @typedef {object} Example
 * @property {string} name
 * @property {boolean} liked
 * @property {{ image_id?: string, database?: string, image?: Blob, region?: unknown }} fields
 * @property {Blob | null} [cover] What is shown for it, unless it is a whole stored reference.
 *
 * @typedef {{ key: string, test: string, value: string }} Condition
 * @typedef {{ examples: Example[], conditions: Condition[], onePerPicture: boolean }} Search
 */

const COVER_SIDE = 160;
/** @type {Shelf<Search>} */
const searches = new Shelf("searches");

/** @returns {Promise<Search>} */
export const currentSearch = async () =>
  (await searches.get("current")) ?? { examples: [], conditions: [], onePerPicture: false };

/** @param {Search} search */
export const keepSearch = (search) => searches.put("current", search);

/** @param {unknown} region A box or a list of points. @param {number[]} size */
function boxOf(region, size) {
  if (!Array.isArray(region)) return /** @type {{ bbox: number[] } | null} */ (region)?.bbox ?? [0, 0, ...size];
  const [xs, ys] = [0, 1].map((axis) => region.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs) - Math.min(...xs), Math.max(...ys) - Math.min(...ys)];
}

/** @param {import("../picture/opening.js").Picture} picture @param {unknown} region @returns {Promise<Example>} */
export async function exampleOf({ name, image, size, fields, reference }, region) {
  const example = { name, liked: true, fields: { ...fields, region } };
  if (reference && !region) return example;
  const [x, y, width, height] = boxOf(region, size).map((value) => (value * image.naturalWidth) / size[0]);
  const [canvas, side] = [new OffscreenCanvas(COVER_SIDE, COVER_SIDE), Math.min(width, height)];
  canvas
    .getContext("2d")
    ?.drawImage(image, x + (width - side) / 2, y + (height - side) / 2, side, side, 0, 0, COVER_SIDE, COVER_SIDE);
  return { ...example, cover: await canvas.convertToBlob() };
}

/** Starts a new search from one example. @param {Example} example */
export async function searchFor(example) {
  await keepSearch({ examples: [example], conditions: [], onePerPicture: false });
  go("search");
}

/** @param {import("../picture/picture.js").Question} question */
export const searchFrom = async ({ picture, region }) => searchFor(await exampleOf(picture, region));
