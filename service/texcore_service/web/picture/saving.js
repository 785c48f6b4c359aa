// @ts-check
// Saving the drawn region as a labelled reference.

import { changeReferences } from "../references/editing.js";
import { json, route } from "../service/api.js";
import { state } from "../service/state.js";
import { h } from "../ui/dom.js";
import { dialog, field, labelField, options, toast } from "../ui/widgets.js";
import { trainAgain } from "./model-choice.js";
import { isPartial } from "./opening.js";

/** @import { Picture } from "./opening.js" */

const MAX_NAME_LENGTH = 200;

/**
 * An id that is the same whenever this part of this picture is saved, so that saving again replaces.
 * The hash is made here because `crypto.subtle` is missing on a page that comes over plain HTTP.
 * @param {Picture} picture @param {unknown} part
 */
export async function idOf({ name, file, fields, reference }, part) {
  const text = JSON.stringify([reference?.sha256, fields.page ?? 0, fields.bands ?? null, part]);
  const lanes = Uint32Array.of(0x811c9dc5, 0x9e3779b9);
  const reader = new Blob([file ?? "", text]).stream().getReader();
  for (let bytes; (bytes = (await reader.read()).value);) {
    for (const byte of bytes) {
      lanes[0] = Math.imul(lanes[0] ^ byte, 0x01000193);
      lanes[1] = Math.imul(lanes[1] ^ (lanes[0] >>> 13), 0x85ebca6b);
    }
  }
  return `${name.slice(-MAX_NAME_LENGTH).toWellFormed()}@${[...lanes].map((lane) => lane.toString(36)).join("")}`;
}

/** @param {import("./picture.js").Question} question @param {string | null} suggestedLabel */
export async function saveReference({ picture, work, region, model }, suggestedLabel) {
  const names = state.databases.map((database) => database.name);
  if (!names.length || !model) throw new Error("There is no database to save it in. Make one under References.");
  const label = labelField("Label", suggestedLabel, model.classes, "It is found as a match at once.");
  const train = h("input", { type: "checkbox", checked: true });
  const training = field(`Train ${model.name} again now`, train, "A model's classes change only when it is trained.");
  const offerTraining = () => (training.hidden = database.value !== model.database);
  const database = h("select", { onchange: offerTraining }, options(names, model.database));
  offerTraining();
  const save = async () => {
    if (!region && work.stored?.database === database.value) {
      await changeReferences(database.value, [work.stored?.id ?? ""], { label: label.read() });
    } else {
      const [id, metadata] = [await idOf(picture, region), { source: picture.name }];
      const form = { ...picture.fields, id, region, label: label.read(), metadata };
      await json({ path: route`/databases/${database.value}/images`, form });
    }
    toast(`Saved in ${database.value} as ${label.read()}.`);
    if (train.checked && !training.hidden) await trainAgain(model);
  };
  const what = region || isPartial(picture) ? "the region" : "the whole picture";
  await dialog(`Save ${what} as a reference`, [label.element, field("Database", database), training], "Save", save);
}
