// The Segment panel: its settings, the legend, the overlay's controls and the downloads.

import { download, json, remove, route } from "./api.js";
import { curlButton } from "./curl.js";
import { fill, h } from "./dom.js";
import { follow } from "./jobs.js";
import { folded, schemaFields } from "./schema.js";
import { lastPart, percent } from "./text.js";
import { action, field, form, options, warnings } from "./widgets.js";

const FORMATS = {
  overlay: ["Overlay, PNG", "overlay.png"],
  png: ["Class indices, PNG", "labels.png"],
  confidence: ["Confidence, PNG", "confidence.png"],
  geojson: ["Outlines, GeoJSON", "outlines.geojson"],
  coco: ["Run lengths, COCO", "coco.json"],
  json: ["Areas, JSON", "segments.json"],
};

const resultPath = (job, format) => route`/jobs/${job.id}/segmentation?format=${format}`;

/** A job keeps a copy of the picture, so it goes when its result does. A read-only key cannot delete it. */
const discard = (job) => job && remove(route`/jobs/${job.id}`).catch(() => {});

function downloads(job, pictureName) {
  const format = h("select", options(Object.entries(FORMATS).map(([name, [text]]) => [name, text])));
  const stem = lastPart(pictureName).replace(/\.\w+$/, "");
  const save = () => download(resultPath(job, format.value), `${stem}-${FORMATS[format.value][1]}`);
  return h("div.joined", field("Format", format), action("Download", save));
}

export function segmentPanel(question, overlay) {
  const [settings, result] = [h("div"), h("div.stack.answer")];
  const opacity = h("input", { type: "range", min: 0, max: 100, value: 50 });
  const outlines = h("input", { type: "checkbox", checked: true });
  const scope = h("p.muted");
  let subject = null; // the model and picture that the settings and the result belong to
  let latestJob = null;

  function show(job, found) {
    const classes = found.classes.filter(({ pixels }) => pixels).sort((one, other) => other.pixels - one.pixels);
    const total = classes.reduce((sum, { pixels }) => sum + pixels, 0);
    const disabled = !overlay.canHideClasses;
    outlines.disabled = disabled;
    const boxes = classes.map(({ colour }) =>
      h("input.swatch", { type: "checkbox", checked: true, disabled, style: `color:${colour}` }),
    );
    const row = ({ label, pixels }, place) => {
      const area = h("span.figure", { title: `${pixels.toLocaleString("en")} pixels` }, percent(pixels / total));
      return h("li", h("label", boxes[place], h("span", label)), area);
    };
    const paint = () => {
      const ticked = classes.filter((_, place) => boxes[place].checked);
      overlay.paint(ticked, { opacity: opacity.value / 100, outlines: outlines.checked });
    };
    const legend = classes.length
      ? h("ul.legend", { "aria-label": "Legend" }, classes.map(row))
      : h("p.muted", "No pixel is like any class.");
    const controls = h("div.stack", { oninput: paint }, legend, field("Opacity", opacity), field("Outlines", outlines));
    fill(
      result,
      warnings(found.warnings),
      h("h3", "Share of the labelled area"),
      controls,
      downloads(job, question.picture.name),
    );
    paint();
  }

  async function run(call) {
    const [place, asked] = [h("div"), subject];
    const job = await json({ ...call, form: { ...call.form, background: true } });
    if (asked !== subject) return discard(job);
    reset();
    latestJob = job;
    fill(result, place);
    const found = await follow(place, "Segmenting", job, { whileAway: true });
    if (job === latestJob) await overlay.load(found, resultPath(job, "overlay"));
    if (job === latestJob) show(job, found);
  }

  function settingsForm(schema) {
    const params = schemaFields(schema);
    const call = () => ({ path: "/segment", form: { ...question.fields(), params: params.values() } });
    return form([scope, folded("Settings", params.fields)], "Run segmentation", () => run(call()), curlButton(call));
  }

  function reset() {
    discard(latestJob);
    latestJob = null;
    fill(result);
    overlay.clear();
  }

  /** A new region leaves the last result on show; a new picture or model does not. */
  function update() {
    const { model, picture, region, methods } = question;
    const whole = picture.partial ? "the reference’s own region" : "the whole picture";
    fill(scope, region ? `Labels every pixel in the shape. Clear it for ${whole}.` : `Labels every pixel of ${whole}.`);
    if (subject?.model === model.model && subject.picture === picture) return;
    const able = methods.filter((method) => method.segment_params).map((method) => method.name);
    const method = methods.find(({ name }) => name === model.method);
    const unable = `${model.model} cannot segment. Train on two or more classes with one of: ${able.join(", ")}.`;
    subject = { model: model.model, picture };
    fill(settings, model.can_segment ? settingsForm(method.segment_params) : h("p.notice", unable));
    reset();
  }

  return { element: h("div.stack", settings, result), update };
}
