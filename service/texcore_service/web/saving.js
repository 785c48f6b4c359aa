// Saving the drawn region as a labelled reference.

import { json, listAll, route } from "./api.js";
import { h, newId } from "./dom.js";
import { dialog, field, options, toast } from "./widgets.js";

/** Resolves to whether it was saved. */
export async function saveReference({ picture, region, model }, suggestedLabel) {
  const names = (await listAll("/databases")).map((database) => database.name);
  if (!names.length) throw new Error("There is no database to save it in. Make one under References.");
  const known = h("datalist", { id: newId() }, options(model.classes));
  const label = h("input", { value: suggestedLabel, list: known.id, required: true, autocomplete: "off" });
  const database = h("select", options(names, model.database));
  const body = [
    field("Label", label, "It is found as a match at once. Train again for a model to learn from it."),
    known,
    field("Database", database),
  ];
  const saving = dialog(
    `Save ${region ? "the region" : "the whole picture"} as a reference`,
    body,
    "Save",
    async () => {
      const form = { ...picture.upload, region, label: label.value.trim(), metadata: { source: picture.name } };
      await json({ path: route`/databases/${database.value}/images`, form });
      toast(`Saved in ${database.value} as ${form.label}.`);
      return true;
    },
  );
  label.select();
  return saving;
}
