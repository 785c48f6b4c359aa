// @ts-check
// An import's dry run: what the service understood, and the user's corrections.

import { deleteJob, resultOf } from "../service/jobs.js";
import { h } from "../ui/dom.js";
import { folded } from "../ui/schema.js";
import { count } from "../ui/text.js";
import { action, field, form, labelField, options, toastError, warnings } from "../ui/widgets.js";
import { correctionsOf, dryRun, forgetCorrections, sendArchive } from "./importing.js";

/** @import { ClassCount, ImportPlan, Job, Skips } from "../replies.d.ts" */
/** @import { Corrections } from "./importing.js" */

const MAX_CLASSES_LISTED = 60;
/** @type {Map<string, HTMLElement>} By job, so that a card keeps its fields when the list is drawn again. */
const cards = new Map();

/** @param {Skips} report @param {string} verb */
export function skips({ skipped = [], skipped_count: left, ignored_count: ignored }, verb) {
  const reasons = skipped.map(({ name, reason }) => h("li", h("strong", name), " ", reason));
  return [
    left > 0 &&
      h("details", { open: left <= 5 }, h("summary", `${verb} ${count(left, "file")}`), h("ul.skips", reasons)),
    ignored > 0 && h("p.muted", `${count(ignored, "hidden or system file")} ignored.`),
  ];
}

/** @param {string} label @param {ClassCount[]} classes */
function chips(label, classes) {
  const items = classes
    .slice(0, MAX_CLASSES_LISTED)
    .map((one) => h("li", one.label, " ", h("small", one.image_count.toLocaleString("en"))));
  const more = classes.length > items.length && h("li", `and ${classes.length - items.length} more`);
  return classes.length > 0 && h("div.field", h("strong", label), h("ul.chips", { "aria-label": label }, items, more));
}

/** @param {ImportPlan} plan */
function findings(plan) {
  const parts = [
    plan.mask_count > 0 && `${plan.mask_count} with a mask`,
    plan.annotation_count > 0 && `${plan.annotation_count} with annotations`,
    plan.metadata_count > 0 && `${plan.metadata_count} with metadata`,
    plan.unlabelled_count > 0 && `${plan.unlabelled_count} with no label`,
  ];
  return [
    h(
      "div",
      h("h2", `Ready to import ${count(plan.image_count, "image")}`),
      h("p.muted", ["Nothing is stored yet", ...parts.filter(Boolean)].join(" · ")),
    ),
    warnings(plan.warnings),
    chips("Classes", plan.classes),
    chips("Labels in masks and annotations", plan.shape_labels),
    skips(plan, "Leaves out"),
  ];
}

/** The fields, and the function that reads them. @param {ImportPlan} plan @param {Corrections} given */
function correctionFields(plan, given) {
  const levels = plan.folder_levels.map((names, place) => [
    String(place + 1),
    `Folders such as ${names.slice(0, 3).join(", ")}`,
  ]);
  const choices = [["", "The layout"], ...levels, ["label", "One label for all"], ["0", "No labels"]];
  const label = labelField("Label", given.label, [], null, { required: false });
  const labelled = h("div", { hidden: !given.label }, label.element);
  const onchange = () => (labelled.hidden = source.value !== "label");
  const source = h("select", { onchange }, options(choices, given.label ? "label" : String(given.class_level ?? "")));
  const ignore = h("input", { value: [given.ignore ?? []].flat().join(", "), placeholder: "*_old/*, *.bmp" });
  const [column, encoding] = [given.label_column, given.encoding].map((value) => h("input", { value }));
  const pair = h("input", { type: "checkbox", checked: given.pair_masks !== false });
  const replace = h("input", { type: "checkbox", checked: Boolean(given.replace) });
  const more = [
    field("Leave out", ignore, "Patterns of paths, between commas."),
    field("Label column", column, "Of a table beside the images."),
    field("Encoding", encoding, "Of names and tables, such as `cp932`."),
    field("Pair masks with images", pair),
    field("Replace references of the same id", replace),
  ];
  const read = () => ({
    class_level: /^\d+$/.test(source.value) ? Number(source.value) : null,
    label: (source.value === "label" && label.read()) || null,
    ignore: ignore.value.trim() ? ignore.value.trim().split(/\s*,\s*/) : null,
    label_column: column.value.trim() || null,
    encoding: encoding.value.trim() || null,
    pair_masks: pair.checked,
    replace: replace.checked,
  });
  const incomplete = () => source.value === "label" && !label.read();
  return {
    fields: [h("div.fields.pair", field("Classes come from", source), labelled), folded("More corrections", more)],
    read,
    incomplete,
  };
}

/** A dry run holds a copy of the upload, so it goes once it has served. @param {Job} job */
export async function discardDryRun(job) {
  await deleteJob(job.id);
  forgetCorrections(job.id);
  cards.delete(job.id);
}

/** @param {Job} job A dry run that has succeeded. */
export const planCard = (job) => cards.get(job.id) ?? newCard(job);

/** @param {Job} job */
function newCard(job) {
  const { fields, read, incomplete } = correctionFields(job.result, correctionsOf(job.id) ?? {});
  const source = { dry_run_id: job.id };
  const replan = async () => {
    if (incomplete()) return;
    card.inert = true;
    const next = await dryRun(job.subject, source, read());
    // If a correction fails, this plan stays, with what was typed.
    await resultOf(next).catch((error) => discardDryRun(next).then(() => Promise.reject(error)));
    await discardDryRun(job);
  };
  const run = async () => {
    if (incomplete()) throw new Error("Type the label, or choose where the classes come from.");
    if (card.inert) return; // a correction is being planned, and is to be seen first
    await sendArchive(job.subject, { ...source, ...read() });
    await discardDryRun(job);
  };
  const onchange = () =>
    replan()
      .catch(toastError)
      .finally(() => (card.inert = false));
  const parts = [findings(job.result), h("div.stack", { onchange }, fields)];
  const card = h(
    "div.card",
    form(
      parts,
      "Import",
      run,
      action("Discard", () => discardDryRun(job), "quiet"),
    ),
  );
  cards.set(job.id, card);
  return card;
}
