// @ts-check
// The Segment panel: its settings, the legend and the overlay's controls.

import { blob, json, Refusal, route } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { follow, readJob } from "../service/jobs.js";
import { state } from "../service/state.js";
import { Overlay } from "../stage/overlay.js";
import { fill, h } from "../ui/dom.js";
import { folded, schemaFields } from "../ui/schema.js";
import { count, percent } from "../ui/text.js";
import { area } from "../ui/units.js";
import { field, form, problem, warnings } from "../ui/widgets.js";
import { downloads } from "./downloads.js";
import { isPartial } from "./opening.js";
import { discardSegmentation, keep } from "./work.js";

/** @import { ClassArea, Segments } from "../replies.d.ts" */
/** @import { Panel, Question } from "./picture.js" */

const MAX_PALETTE_CLASSES = 255;

/** Past a palette's size the PNG holds indices, of which a canvas keeps too little. @param {Segments} found */
const hasPalette = (found) => found.classes.length <= MAX_PALETTE_CLASSES;

/** @param {string} jobId @param {string} format */
const fileOf = (jobId, format) => blob(route`/jobs/${jobId}/segmentation?format=${format}`);

/** @param {ClassArea} entry @param {HTMLInputElement} box */
function legendRow(entry, box) {
  const notes = [
    entry.area_m2 != null && area(entry.area_m2),
    entry.held_out_iou != null && `held-out IoU ${entry.held_out_iou.toFixed(2)}`,
  ];
  const share = h("span.figure", { title: count(entry.pixels, "pixel") }, percent(entry.fraction));
  return h("li", h("label", box, h("span", entry.label)), h("small", notes.filter(Boolean).join(" · ")), share);
}

/** @returns {Panel} */
export function segmentPanel() {
  const overlay = new Overlay();
  const [settings, result, scope] = [h("div"), h("div.stack.answer"), h("p.muted")];
  const outdated = h("p.notice", { hidden: true }, "This result is for an earlier shape. Run it again for this one.");
  const opacity = h("input", { type: "range", min: 0, max: 100, value: 50 });
  const outlines = h("input", { type: "checkbox", checked: true });
  /** @type {Question} */
  let question;
  /** Counts results, so that a late one can tell that it is no longer wanted. */
  let turn = 0;

  /** @param {string} jobId @param {Segments} found */
  function show(jobId, found) {
    const { picture } = question;
    const classes = found.classes.filter(({ pixels }) => pixels).sort((one, other) => other.pixels - one.pixels);
    const boxes = classes.map(({ colour }) =>
      h("input.swatch", { type: "checkbox", checked: true, disabled: !hasPalette(found), style: `color:${colour}` }),
    );
    const look = () => ({
      classes: classes.filter((_, place) => boxes[place].checked),
      opacity: opacity.value / 100,
      outlines: outlines.checked,
    });
    const rows = classes.map((entry, place) => legendRow(entry, boxes[place]));
    const legend = rows.length
      ? h("ul.legend", { "aria-label": "Legend" }, rows)
      : h("p.muted", "No pixel is like any class.");
    const fileIn = (/** @type {string} */ format) =>
      format === "shown" && hasPalette(found)
        ? overlay.flattened(picture.image, look())
        : fileOf(jobId, format === "shown" ? "overlay" : format);
    fill(
      result,
      warnings(found.warnings),
      h("h3", "Share of the labelled area"),
      h(
        "div.stack",
        { oninput: () => overlay.paint(look()) },
        legend,
        hasPalette(found) && [field("Opacity", opacity), field("Outlines", outlines)],
      ),
      downloads(picture, fileIn),
    );
    overlay.paint(look());
  }

  function reset() {
    fill(result);
    overlay.clear();
    outdated.hidden = true;
    return ++turn;
  }

  /** @param {string} jobId @param {number} mine */
  async function showJob(jobId, mine) {
    const job = await readJob(jobId);
    const found = await follow(mine === turn ? result : h("div"), "Segmenting", job);
    const place = await overlay.prepare(found, hasPalette(found) ? undefined : await fileOf(jobId, "overlay"));
    if (mine !== turn) return;
    place();
    show(jobId, found);
    markOutdated();
  }

  function markOutdated() {
    const asked = question.work.segmentation;
    outdated.hidden = !result.querySelector("h3") || JSON.stringify(asked?.region) === JSON.stringify(question.region);
  }

  /** @param {{ path: string, form: object }} call */
  async function run(call) {
    const [mine, { work, model, region }] = [reset(), question];
    discardSegmentation(work);
    const { id } = await json({ ...call, form: { ...call.form, background: true } });
    keep(Object.assign(work, { segmentation: { id, model: model?.model, region } }));
    await showJob(id, mine).catch((error) => mine === turn && Promise.reject(error));
  }

  /** @param {import("../replies.d.ts").ModelVersion} model */
  function settingsForm(model) {
    const able = state.methods.filter((method) => method.segment_params);
    const schema = able.find(({ name }) => name === model.method)?.segment_params;
    if (!model.can_segment || !schema) {
      const names = able.map((method) => method.name).join(", ");
      return h("p.notice", `${model.model} cannot segment. Train on two or more classes with one of: ${names}.`);
    }
    const params = schemaFields(schema);
    const call = () => ({
      path: "/segment",
      form: { model: model.model, ...question.picture.fields, region: question.region, params: params.values() },
    });
    return form([scope, folded("Settings", params.fields)], "Run segmentation", () => run(call()), curlButton(call));
  }

  /** @param {Question} next */
  function update(next) {
    const same = next.picture === question?.picture && next.model?.model === question.model?.model;
    const { model, picture, region, work } = (question = next);
    const whole = isPartial(picture) ? "the reference’s own region" : "the whole picture";
    fill(scope, region ? `Labels every pixel in the shape. Clear it for ${whole}.` : `Labels every pixel of ${whole}.`);
    if (same || !model) return markOutdated();
    fill(settings, settingsForm(model));
    const mine = reset();
    if (work.segmentation?.model !== model.model) return;
    showJob(work.segmentation.id, mine).catch((error) => {
      if (mine === turn && !(error instanceof Refusal && error.status === 404)) fill(result, problem(error));
    });
  }

  return { element: h("div.stack", settings, outdated, result), layers: [overlay.element], update };
}
