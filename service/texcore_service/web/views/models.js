// @ts-check
// The Models view: training one, and what a trained one holds.

import { staleNotice } from "../picture/model-choice.js";
import { download, json, remove, route } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { jobStates } from "../service/jobs.js";
import { databasesWithImages, isActive, live, modelNamed, state } from "../service/state.js";
import { thumbnail } from "../service/thumbnails.js";
import { fill, h } from "../ui/dom.js";
import { draftOf, forgetDraft, withDraft } from "../ui/drafts.js";
import { facts, heading, needsReferences, pageWithSidebar, sidebar, table } from "../ui/layout.js";
import { currentAddress, go, link } from "../ui/navigation.js";
import { folded, schemaFields } from "../ui/schema.js";
import { classCount, count, sentence, when } from "../ui/text.js";
import { action, choiceCards, deleteButton, field, form, options } from "../ui/widgets.js";
import { reportOf } from "./reports.js";

/** @import { Job, MethodInfo, ModelVersion } from "../replies.d.ts" */

/** @param {string | undefined} wanted The database. */
function trainingForm(wanted) {
  const [databases, { methods }] = [databasesWithImages(), state];
  if (!databases.length) return needsReferences("model", "A model learns from labelled images in a database.");
  if (wanted && draftOf("training").Database !== wanted) forgetDraft("training");
  const name = h("input", { maxlength: 100 });
  const nameAfterDatabase = () => (name.placeholder = database.value);
  const database = h("select", { onchange: nameAfterDatabase }, options(databases, wanted || databases.at(-1)));
  const seed = h("input", { type: "number", min: 0, value: 0, required: true });
  const seedField = field("Seed", seed, "The same images, settings and seed give the same model.");
  const settings = h("div");
  let [method, params] = ["", schemaFields({})];
  const choose = (/** @type {MethodInfo} */ chosen) => {
    [method, params] = [chosen.name, schemaFields(chosen.params)];
    fill(settings, folded(`Settings of ${method}`, [...params.fields, seedField]));
  };
  const choices = methods.map((one) => {
    const radio = h("input", { type: "radio", name: "method", checked: one.default, onchange: () => choose(one) });
    const note = one.needs_download ? " Downloads pretrained weights on first use." : "";
    return field(one.name, radio, one.summary + (one.segment_params ? " Can segment." : "") + note);
  });
  nameAfterDatabase();
  choose(methods.find((one) => one.default) ?? methods[0]);
  const call = () => {
    const model = { name: name.value.trim() || database.value, database: database.value, method };
    return { path: "/models", json: { ...model, params: params.values(), seed: seed.valueAsNumber } };
  };
  const parts = [
    h("div.fields", field("Database", database), field("Name", name, "Reuse one for a new version.")),
    choiceCards("Method", choices),
    settings,
  ];
  const train = async () => go("models", { job: (await json(call())).id });
  return [
    heading("Train a model", "A model learns a database’s classes, and finds its images again."),
    withDraft("training", form(parts, "Train", train, curlButton(call))),
  ];
}

/** A training that has succeeded gives way to its model. @param {Job} job */
async function trained({ id, result }) {
  if (currentAddress().query.job === id) location.replace(link("models", { model: result.model }));
  return { body: null };
}

/** @param {ModelVersion} model */
function modelFacts(model) {
  const { trained_on: seen, database } = model;
  const rows = {
    Method: model.method,
    "Trained on": seen ? `${count(seen.image_count, "image")} of ${seen.database}` : "Imported",
    "Matches from": database ? h("a", { href: link("references", { database }) }, database) : "No database",
    Reads: model.colour ? "Colour" : "Grey",
    Confidence: model.calibrated ? "Calibrated" : "Not calibrated",
    Segments: model.can_segment ? "Yes" : "No",
    File: `${(model.bytes / 1e6).toFixed(model.bytes < 1e6 ? 2 : 1)} MB`,
    Seed: String(model.seed),
  };
  const settings = Object.entries(model.params).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  return facts(rows, settings.length > 0 && h("div.whole", h("dt", "Settings"), h("dd", settings.join(" · "))));
}

/** @param {ModelVersion} model */
function classes({ model, method, classes: labels, heads }) {
  if (!labels.length) return h("p.muted", "This model has no classes. It finds matches only.");
  const iou = heads.find(({ name }) => name === "pixels")?.validation?.iou;
  if (iou) {
    const rows = labels.map((label) => [label, iou[label]?.toFixed(2) ?? "–"]);
    return [h("h2", "Classes"), table("Classes", ["Class", "IoU on held-out annotations"], rows)];
  }
  if (method !== "ftcm")
    return [
      h("h2", "Classes"),
      h(
        "ul.chips",
        labels.map((label) => h("li", label)),
      ),
    ];
  const sheet = (/** @type {string} */ label) =>
    thumbnail(route`/models/${model}/atoms?label=${label}`, `The atoms of ${label}`);
  return [
    h("div", h("h2", "Atoms"), h("p.muted", "The small patterns from which each class rebuilds its blocks of pixels.")),
    h(
      "div.tiles.atoms",
      labels.map((label) => h("div.tile", sheet(label), h("strong", label))),
    ),
  ];
}

/** @param {string} title */
function oneModel(title) {
  const model = modelNamed(title);
  if (!model) throw new Error(`There is no model ${title}.`);
  const [path, newest] = [route`/models/${model.model}`, modelNamed(model.name)?.model];
  return [
    heading(
      model.model,
      `${classCount(model.classes)} · ${when(model.created_at)}`,
      deleteButton(
        model.model,
        "Other versions and the database stay.",
        () => remove(path),
        () => go("models"),
      ),
      action("Export", () => download(`${path}/export`, `${model.model}.safetensors`)),
      h("a.button", { href: link("quality", { new: "evaluation", model: model.model }) }, "Evaluate"),
      h("a.button.primary", { href: link("picture", { model: model.model }) }, "Try on a picture"),
    ),
    newest !== model.model &&
      h("p.notice", "The newest version is ", h("a", { href: link("models", { model: newest }) }, newest), "."),
    staleNotice(() => modelNamed(title)),
    modelFacts(model),
    classes(model),
  ];
}

/** @param {Record<string, string>} query */
export async function modelsView(query) {
  const shown = "train" in query || query.job ? undefined : (query.model ?? state.models[0]?.model);
  const side = () => {
    const jobs = state.jobs.filter((job) => job.kind === "training" && (isActive(job) || job.state === "failed"));
    const items = [
      ...jobs.map((job) => ({
        href: link("models", { job: job.id }),
        title: job.subject,
        note: isActive(job) ? "Training…" : `${sentence(job.state)} ${when(job.ended_at)}`,
        current: job.id === query.job,
      })),
      ...state.models.map(({ model, method, classes: labels }) => ({
        href: link("models", { model }),
        title: model,
        note: `${method} · ${classCount(labels)}`,
        current: model === shown,
      })),
    ];
    return sidebar(
      "Models",
      [{ href: link("models", { train: "" }), title: "New model", current: !shown && !query.job }],
      items,
    );
  };
  const versions = () => state.models.filter(({ name }) => name === modelNamed(shown)?.name);
  const body = query.job
    ? await reportOf(query.job, () => link("models", { train: "" }), trained)
    : shown
      ? live(versions, () => oneModel(shown))
      : trainingForm(query.train);
  return pageWithSidebar(
    live(() => [state.models, jobStates("training")], side),
    body,
  );
}
