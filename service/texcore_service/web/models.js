// The Models view: training one, and what a trained one holds.

import { databasesWithImages, download, json, listAll, remove, route } from "./api.js";
import { curlButton } from "./curl.js";
import { fill, h } from "./dom.js";
import { activeJobs, follow } from "./jobs.js";
import { heading, needsReferences, pageWithSidebar } from "./layout.js";
import { go, link } from "./navigation.js";
import { folded, schemaFields } from "./schema.js";
import { classCount, count, when } from "./text.js";
import { thumbnail } from "./thumbnails.js";
import { action, choiceCards, deleteButton, field, form, options, problem } from "./widgets.js";

async function trainingForm(wanted) {
  const [databases, methods] = await Promise.all([databasesWithImages(), json("/methods")]);
  if (!databases.length) return needsReferences("model", "A model learns from labelled images in a database.");
  const name = h("input", { maxlength: 100 });
  const nameAfterDatabase = () => (name.placeholder = database.value);
  const database = h("select", { onchange: nameAfterDatabase }, options(databases, wanted || databases.at(-1)));
  const seed = h("input", { type: "number", min: 0, value: 0, required: true });
  const seedField = field("Seed", seed, "The same images, settings and seed give the same model.");
  const settings = h("div");
  let method, params;
  const choose = (chosen) => {
    [method, params] = [chosen.name, schemaFields(chosen.params)];
    fill(settings, folded(`Settings of ${method}`, [...params.fields, seedField]));
  };
  const choices = methods.map((one) => {
    const radio = h("input", { type: "radio", name: "method", checked: one.default, onchange: () => choose(one) });
    const note = one.needs_download ? " Downloads pretrained weights on first use." : "";
    return field(one.name, radio, one.summary + (one.segment_params ? " Can segment." : "") + note);
  });
  nameAfterDatabase();
  choose(methods.find((one) => one.default));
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
    form(parts, "Train", train, curlButton(call)),
  ];
}

async function training(id) {
  const [job, place] = [await json(route`/jobs/${id}`), h("div")];
  follow(place, "Training", job).then(
    ({ model }) => location.replace(link("models", { model })),
    (error) => fill(place, problem(error)),
  );
  return [heading(job.subject, "Training carries on if you leave this page."), place];
}

function facts(model) {
  const seen = model.trained_on;
  const rows = {
    Method: model.method,
    "Trained on": seen ? `${count(seen.image_count, "image")} of ${seen.database}` : "Imported",
    "Matches from": model.database
      ? h("a", { href: link("references", { database: model.database }) }, model.database)
      : "No database",
    Reads: model.colour ? "Colour" : "Grey",
    Confidence: model.calibrated ? "Calibrated" : "Not calibrated",
    Segments: model.can_segment ? "Yes" : "No",
    File: `${(model.bytes / 1e6).toFixed(model.bytes < 1e6 ? 2 : 1)} MB`,
    Seed: String(model.seed),
  };
  const settings = Object.entries(model.params).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  return h(
    "dl.facts",
    Object.entries(rows).map(([term, value]) => h("div", h("dt", term), h("dd", value))),
    settings.length > 0 && h("div.whole", h("dt", "Settings"), h("dd", settings.join(" · "))),
  );
}

function classes({ model, method, classes: labels }) {
  if (!labels.length) return h("p.muted", "This model has no classes. It finds matches only.");
  if (method !== "ftcm")
    return [
      h("h2", "Classes"),
      h(
        "ul.chips",
        labels.map((label) => h("li", label)),
      ),
    ];
  const sheet = (label) => thumbnail(route`/models/${model}/atoms?label=${label}`, `The atoms of ${label}`);
  return [
    h("div", h("h2", "Atoms"), h("p.muted", "The small patterns from which each class rebuilds its blocks of pixels.")),
    h(
      "div.tiles.atoms",
      labels.map((label) => h("div.tile", sheet(label), h("strong", label))),
    ),
  ];
}

async function oneModel(title) {
  const model = await json(route`/models/${title}`);
  const path = route`/models/${model.model}`;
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
      h("a.button.primary", { href: link("picture", { model: model.model }) }, "Try on a picture"),
    ),
    facts(model),
    classes(model),
  ];
}

export async function modelsView(query) {
  const [models, jobs] = await Promise.all([listAll("/models"), activeJobs("training")]);
  const shown = "train" in query || query.job ? undefined : (query.model ?? models[0]?.model);
  const items = [
    ...jobs.map(({ id, subject }) => ({
      href: link("models", { job: id }),
      title: subject,
      note: "Training…",
      current: id === query.job,
    })),
    ...models.map(({ model, method, classes: labels }) => ({
      href: link("models", { model }),
      title: model,
      note: `${method} · ${classCount(labels)}`,
      current: model === shown,
    })),
  ];
  const adding = { href: link("models", { train: "" }), title: "New model", current: !shown && !query.job };
  const body = await (query.job ? training(query.job) : shown ? oneModel(shown) : trainingForm(query.train));
  return pageWithSidebar("Models", adding, items, h("div.stack.loose", body));
}
