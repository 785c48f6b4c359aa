// @ts-check
// What the service learns from strokes: a segmentation at once, or a stored model.

import { blob, json, Refusal, route } from "../service/api.js";
import { modelNamed, state } from "../service/state.js";
import { h } from "../ui/dom.js";
import { stemOf, unusedName } from "../ui/text.js";
import { dialog, field } from "../ui/widgets.js";
import { chooseModel } from "./model-choice.js";
import { indexedPng } from "./png.js";
import { idOf } from "./saving.js";
import { colourOf, rasterise } from "./strokes.js";

/** @import { Picture } from "./opening.js" */
/** @import { Point, Work } from "./work.js" */

const MAX_LIVE_PIXELS = 4_194_304;
export const MAX_PAINTED_PIXELS = 150_000_000;
const OFFLINE_METHOD = "patchnet";

/** @type {WeakMap<Picture, Promise<{ fields: object, size: Point }>>} */
const reduced = new WeakMap();

/** @param {Picture} picture */
export const isReduced = ({ size }) => size[0] * size[1] > MAX_LIVE_PIXELS;

/** @param {Picture} picture */
async function reduce({ name, size, display }) {
  const side = Math.floor(Math.max(...size) * Math.sqrt(MAX_LIVE_PIXELS / (size[0] * size[1]))) - 2;
  const image = new File([await blob({ path: "/preview", form: { ...display, size: side } })], `${stemOf(name)}.png`);
  const bitmap = await createImageBitmap(image);
  const small = /** @type {Point} */ ([bitmap.width, bitmap.height]);
  bitmap.close();
  return { fields: { image }, size: small };
}

/** The picture as it is sent while painting: a smaller copy, if the service would refuse it whole. @param {Picture} picture */
async function livePicture(picture) {
  const { size, fields } = picture;
  if (!isReduced(picture)) return { size, fields };
  if (!reduced.has(picture))
    reduced.set(
      picture,
      reduce(picture).catch((error) => (reduced.delete(picture), Promise.reject(error))),
    );
  return /** @type {Promise<{ fields: object, size: Point }>} */ (reduced.get(picture));
}

/** The strokes as form fields, and the classes that have pixels. @param {Work} work @param {Picture} picture @param {Point} size */
async function annotationsOf({ classes, strokes }, picture, size) {
  const ids = classes.map(({ id }) => id);
  const mask = rasterise(strokes, ids, size, size[0] / picture.size[0]);
  const painted = classes.filter((_, place) => mask.includes(place + 1));
  const names = ["_background_", ...classes.map(({ name }) => name)];
  const annotations = await indexedPng(
    mask,
    size,
    ["#000000", ...ids.map(colourOf)],
    `${stemOf(picture.name)}-strokes.png`,
  );
  return { painted, fields: { annotations, class_names: names } };
}

/**
 * The call that segments the picture from its strokes. Null while too few classes are painted.
 * @param {Work} work @param {Picture} picture @param {string | undefined} model The one whose result they correct.
 */
export async function liveCall(work, picture, model) {
  const { fields, size } = await livePicture(picture);
  const strokes = await annotationsOf(work, picture, size);
  if (strokes.painted.length < (model ? 1 : 2)) return null;
  return { path: "/segment", form: { ...fields, ...strokes.fields, model, method: model ? null : work.method } };
}

/** Asks, and changes the work's method if the default one cannot fetch its weights. @param {Work} work @param {{ path: string, form: { method?: string | null } }} call */
export async function segmentFromStrokes(work, call) {
  try {
    return await json(call);
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "weights_unavailable") throw error;
    work.method = call.form.method = OFFLINE_METHOD;
    return json(call);
  }
}

/**
 * Stores the painted picture and starts training on it. Resolves to the job, or to null if the user backs out.
 * @param {Work} work @param {Picture} picture @param {string | undefined} corrected The model that the strokes correct.
 */
export function saveAsModel(work, picture, corrected) {
  const taken = [...state.databases, ...state.models].map(({ name }) => name);
  const value = modelNamed(corrected)?.name ?? work.savedAs ?? unusedName(stemOf(picture.name), taken);
  const name = h("input", { value, required: true, maxlength: 100 });
  const hint =
    "A new name makes a database and a model. A model's name adds this picture to its database, and trains its next version.";
  return dialog("Save as a model", field("Name", name, hint), "Save and train", async () => {
    const wanted = name.value.trim();
    const { database: own, method = work.method, params, seed } = modelNamed(wanted) ?? {};
    const database = own ?? wanted;
    if (!state.databases.some((one) => one.name === database))
      await json({ path: "/databases", json: { name: database } });
    const { fields } = await annotationsOf(work, picture, picture.size);
    const form = { ...picture.fields, ...fields, id: await idOf(picture, "painted") };
    await json({ path: route`/databases/${database}/annotated-images`, form });
    const job = await json({ path: "/models", json: { name: wanted, database, method, params, seed } });
    work.savedAs = wanted;
    chooseModel(wanted);
    return job;
  });
}
