// @ts-check
// Changing references in place: their labels and metadata, and the names of classes.

import { json, route, send } from "../service/api.js";
import { h } from "../ui/dom.js";
import { count } from "../ui/text.js";
import { dialog, field, labelField, toast } from "../ui/widgets.js";

/** @import { Database, StoredImage } from "../replies.d.ts" */

const MAX_IDS_PER_CALL = 5000;

/** @param {string} database @returns {Promise<Database>} */
export const readDatabase = (database) => json(route`/databases/${database}`);

/** @param {string} database */
const labelsOf = async (database) => (await readDatabase(database)).classes.map(({ label }) => label);

/** @param {string[]} ids @param {(some: string[]) => object} callOf */
async function inBatches(ids, callOf) {
  for (let done = 0; done < ids.length; done += MAX_IDS_PER_CALL)
    await send(callOf(ids.slice(done, done + MAX_IDS_PER_CALL)));
}

/** @param {string} database @param {string[]} ids @param {object} patch A JSON merge patch. */
export const changeReferences = (database, ids, patch) =>
  inBatches(ids, (some) => ({
    path: route`/databases/${database}/images`,
    method: "PATCH",
    json: { items: some.map((id) => ({ id, ...patch })) },
  }));

/** @param {string} database @param {string[]} ids */
export const deleteReferences = (database, ids) =>
  inBatches(ids, (some) => ({ path: route`/databases/${database}/deletions`, json: { ids: some } }));

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** The JSON merge patch that turns one value into the other. It leaves alone what has not changed. @param {unknown} before @param {unknown} after @returns {unknown} */
function mergePatch(before, after) {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]),
  );
  return Object.fromEntries(changed.map((key) => [key, mergePatch(before[key], after[key])]));
}

/** @param {string} text */
function metadataIn(text) {
  const fault = new Error('The metadata must be a JSON object, such as {"site": "north", "price": 5}.');
  let value;
  try {
    value = JSON.parse(text.trim() || "{}");
  } catch {
    throw fault;
  }
  if (!isObject(value)) throw fault;
  return value;
}

/** @param {string} database @param {StoredImage} reference */
export async function editReference(database, { id, label, metadata }) {
  const name = labelField("Label", label, await labelsOf(database), "Leave it empty for no label.", {
    required: false,
  });
  const text = h("textarea", { rows: 5, spellcheck: "false" }, JSON.stringify(metadata, null, 2));
  const save = () =>
    changeReferences(database, [id], {
      label: name.read() || null,
      metadata: mergePatch(metadata, metadataIn(text.value)),
    });
  await dialog(
    `Edit ${id}`,
    [name.element, field("Metadata", text, "JSON, which searches can filter on.")],
    "Save",
    save,
  );
}

/** Resolves to whether they were changed. @param {string} database @param {string[]} ids */
export async function relabel(database, ids) {
  const [name, amount] = [labelField("Label", "", await labelsOf(database)), count(ids.length, "reference")];
  return dialog(`Relabel ${amount}`, name.element, "Relabel", async () => {
    await changeReferences(database, ids, { label: name.read() });
    toast(`Labelled ${amount} as ${name.read()}.`);
    return true;
  });
}

/** Resolves to the new name, or to null. @param {string} database @param {string} label */
export async function renameClass(database, label) {
  const others = (await labelsOf(database)).filter((other) => other !== label);
  const name = labelField("New name", label, others);
  const merging = h("p.notice", { hidden: true }, "That class exists. The two will be merged, which cannot be undone.");
  const body = h(
    "div.stack",
    { oninput: () => (merging.hidden = !others.includes(name.read())) },
    name.element,
    merging,
  );
  return dialog(`Rename ${label}`, body, "Rename", async () => {
    const renaming = { label: name.read(), merge: !merging.hidden };
    if (renaming.label !== label)
      await send({ path: route`/databases/${database}/classes/${label}`, method: "PATCH", json: renaming });
    return renaming.label;
  });
}
