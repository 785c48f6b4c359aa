// @ts-check
// What the user has done on each picture. The browser stores it, so it outlasts a reload, Back and other pictures.

import { deleteJob } from "../service/jobs.js";
import { link } from "../ui/navigation.js";
import { Shelf } from "../ui/storage.js";

/**
 * @typedef {[number, number]} Point
 * @typedef {{ tool: string, points: Point[] }} Shape
 * @typedef {{ id: number, name: string }} PaintClass
 * @typedef {{ classId: number, width: number, points: Point[] }} Stroke The eraser's class is 0.
 * @typedef {{ page?: number | null, bands?: number[] | null }} Layer
 *
 * @typedef {object} Work
 * @property {string} key
 * @property {string} name
 * @property {{ database: string, id: string } | null} stored Null for a file, which is kept under the same key.
 * @property {Layer} layer
 * @property {string} panel
 * @property {Shape | null} shape
 * @property {Shape | null} draft
 * @property {PaintClass[]} classes
 * @property {Stroke[]} strokes
 * @property {{ id: string, model: string, region: unknown } | null} segmentation Its job, and what was asked.
 * @property {string} [method] What learns from the strokes, if not the default method.
 * @property {boolean} [correcting] Whether the strokes correct the chosen model's result.
 * @property {string} [savedAs] The model that the strokes were last saved in.
 * @property {number} touched
 */

const MAX_UNPAINTED = 20;
/** @type {Shelf<Work>} */
const works = new Shelf("work");
/** @type {Shelf<File>} */
const files = new Shelf("files");

/** @param {string} key @param {string} name @param {Partial<Work>} start @returns {Work} */
const blank = (key, name, start) => ({
  ...{ key, name, stored: null, layer: {}, panel: "Classify", shape: null, draft: null },
  ...{ classes: [], strokes: [], segmentation: null, touched: 0, ...start },
});

/** @param {Work} work */
export const keep = (work) => works.put(work.key, Object.assign(work, { touched: Date.now() }));

/** @param {Work} work */
export const addressOf = (work) => link("picture", work.stored ?? { file: work.key });

/** Newest first. */
export const recentWork = async () => (await works.all()).sort((one, other) => other.touched - one.touched);

/** A job keeps a copy of the picture, so it goes when its result does. A read-only key cannot delete it. @param {Work} work */
export function discardSegmentation(work) {
  if (work.segmentation) deleteJob(work.segmentation.id).catch(() => {});
  work.segmentation = null;
}

/** @param {Work} work */
export async function forget(work) {
  discardSegmentation(work);
  await Promise.all([works.delete(work.key), files.delete(work.key)]);
}

/** Painted pictures stay until the user removes them. Looking through references does not push out drawings. */
async function forgetOldest() {
  const unpainted = (await recentWork()).filter((work) => !work.strokes.length);
  const groups = Map.groupBy(unpainted, (work) => Boolean(work.stored && !work.shape));
  await Promise.all([...groups.values()].flatMap((group) => group.slice(MAX_UNPAINTED)).map(forget));
}

/** @param {File} file @param {Partial<Work>} start */
export async function startWork(file, start = {}) {
  const work = blank(crypto.getRandomValues(new BigUint64Array(1))[0].toString(36), file.name, start);
  await Promise.all([files.put(work.key, file), keep(work)]);
  forgetOldest();
  return work;
}

/** @param {string} database @param {string} id */
export async function workOnReference(database, id) {
  const key = `${database}/${id}`;
  forgetOldest();
  return (await works.get(key)) ?? blank(key, id, { stored: { database, id } });
}

/** @param {string} key */
export const workOnFile = (key) => works.get(key);

/** @param {Work} work */
export const fileOf = (work) => files.get(work.key);
