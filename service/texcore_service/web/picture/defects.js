// @ts-check
// The Defects panel: how unusual the picture is, and where.

import { download, json } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { HeatMap } from "../stage/heat-map.js";
import { fill, h } from "../ui/dom.js";
import { table } from "../ui/layout.js";
import { count, stemOf } from "../ui/text.js";
import { action, field, options, problem, warnings } from "../ui/widgets.js";

/** @import { Anomalies } from "../replies.d.ts" */
/** @import { Panel, Question } from "./picture.js" */

const RATES = [0.001, 0.005, 0.02, 0.05, 0.1, 0.2];
const DEFAULT_RATE = 0.02;
/** The glow starts this far below the outlined level, and is at its strongest as far above it. */
const GLOW_RANGE = 0.12;
const MAX_DEFECTS_LISTED = 10;
/** @type {Record<string, [string, string]>} */
const FORMATS = {
  overlay: ["Plain overlay, PNG", "defects.png"],
  png: ["Map, 16-bit PNG", "map.png"],
  geojson: ["Outlines, GeoJSON", "defects.geojson"],
};

/** @param {Anomalies} found */
function verdict({ anomalous, score, threshold, defects }) {
  const meter = h("div.meter", { style: `--share:${score * 100}%;--mark:${threshold * 100}%`, "aria-hidden": "true" });
  const rows = defects
    .slice(0, MAX_DEFECTS_LISTED)
    .map(({ bbox, area, score: own }) => [`${bbox[0]}, ${bbox[1]}`, area.toLocaleString("en"), own.toFixed(2)]);
  return [
    h(
      "div.verdict",
      h(anomalous ? "h2.alarm" : "h2", anomalous ? "Defective" : "Sound"),
      anomalous && h("small", count(defects.length, "defect")),
    ),
    h("div", meter, h("small", `Score ${score.toFixed(2)}, against a threshold of ${threshold.toFixed(2)}`)),
    rows.length > 0 && table("Defects", ["At x, y", "Pixels", "Score"], rows),
  ];
}

/** @returns {Panel} */
export function defectsPanel() {
  const [heat, result] = [new HeatMap(), h("div.stack.answer", { "aria-live": "polite" })];
  const choices = RATES.map((value) => [value, `${value * 100}% of sound pictures`]);
  const rate = h("select", { onchange: () => update(question) }, options(choices, DEFAULT_RATE));
  const opacity = h("input", { type: "range", min: 0, max: 100, value: 60 });
  /** @type {Question} */
  let question;
  let [request, asked] = [new AbortController(), ""];

  /** @param {Anomalies} found @param {{ path: string, form: object }} call */
  function show(found, call) {
    const level = h("input", { type: "range", min: 0, max: 1, step: "any", value: found.map_threshold });
    const paint = () =>
      heat.paint(
        (value) => value && (value - level.value + GLOW_RANGE) / (2 * GLOW_RANGE),
        opacity.value / 100,
        level.valueAsNumber,
      );
    const format = h("select", options(Object.entries(FORMATS).map(([name, [text]]) => [name, text])));
    const save = () =>
      download(
        { ...call, form: { ...call.form, format: format.value } },
        `${stemOf(question.picture.name)}-${FORMATS[format.value][1]}`,
      );
    fill(
      result,
      verdict(found),
      warnings(found.warnings),
      h("div.fields.pair", { oninput: paint }, field("Outline above", level), field("Opacity", opacity)),
      h("div.joined", field("Format", format), action("Download", save)),
      h(
        "div.row",
        curlButton(() => call),
      ),
    );
    paint();
  }

  async function run() {
    const { model, picture, region } = question;
    const { signal } = (request = new AbortController());
    const call = {
      path: "/anomalies",
      form: { model: model?.model, ...picture.fields, region, false_alarm_rate: rate.value },
    };
    fill(
      result,
      h("p.muted", headOf()?.fitted ? "Looking for defects…" : "Learning what is usual. This happens once per model…"),
    );
    try {
      const found = await json(call, { signal });
      const place = await heat.prepare(found.map_png, picture.size);
      signal.throwIfAborted();
      place();
      show(found, call);
    } catch (error) {
      if (!signal.aborted) fill(result, problem(error), h("div.row", action("Try again", run)));
    }
  }

  const headOf = () => question.model?.heads.find(({ name }) => name === "anomalies");

  /** @param {Question} next */
  function update(next) {
    const wanted = JSON.stringify([next.model?.model, next.region, rate.value]);
    if (wanted === asked && next.picture === question.picture) return;
    [asked, question] = [wanted, next];
    request.abort();
    heat.clear();
    const [head, name] = [headOf(), next.model?.model];
    if (head?.fitted) run();
    else if (!head)
      fill(result, h("p.notice", `${name} cannot find defects. Train on sound pictures with default or patchnet.`));
    else
      fill(
        result,
        h("p.muted", `Marks what is unlike the sound pictures that ${name} was trained on.`),
        h("div.row", action("Find defects", run, "primary")),
      );
  }

  return { element: h("div.stack", field("False alarms allowed", rate), result), layers: [heat.element], update };
}
