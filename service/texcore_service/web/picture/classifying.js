// @ts-check
// The Classify panel: a region's classes and matching references.

import { matchTile } from "../references/tiles.js";
import { searchFrom } from "../search/examples.js";
import { json } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { revisionOf } from "../service/state.js";
import { fill, h } from "../ui/dom.js";
import { count, percent } from "../ui/text.js";
import { action, problem, warnings } from "../ui/widgets.js";
import { saveReference } from "./saving.js";

/** @import { Classification } from "../replies.d.ts" */
/** @import { Panel, Question } from "./picture.js" */

const TOP_K = 6;

/** @param {Classification} found */
function verdict({ label, classes, region }) {
  const extent = h("small", count(region.pixels, "pixel"));
  if (label !== null) return h("div.verdict", h("h2", label), extent);
  const reason = classes.length ? "The region is flat, or unlike every class." : "This model finds matches only.";
  return h("div.verdict", h("h2.muted", "No class"), extent, h("p.muted", reason));
}

/** @param {{ label: string, probability: number }} entry */
const classRow = ({ label, probability }) =>
  h(
    "li",
    h("span", label),
    h("span.bar", { style: `--share:${probability * 100}%` }),
    h("span.figure", percent(probability)),
  );

/** @param {Classification} found @param {string} database */
function answer(found, database) {
  const matches = found.matches.map((match) => matchTile(database, match));
  return [
    verdict(found),
    warnings(found.warnings),
    found.classes.length > 0 && h("ul.classes", { "aria-label": "Classes" }, found.classes.map(classRow)),
    h("h3", "Matching references"),
    matches.length ? h("div.tiles.matches", matches) : h("p.muted", "There is no other reference to match."),
  ];
}

/** @returns {Panel} */
export function classifyPanel() {
  const element = h("div.stack.answer", { "aria-live": "polite" });
  let request = new AbortController();
  /** @type {Question["picture"] | null} */
  let picture = null;
  let [asked, whole] = ["", false];

  /** @param {Question} question */
  async function run(question) {
    const { model, region } = question;
    const { signal } = (request = new AbortController());
    const call = {
      path: "/classify-region",
      form: { model: model?.model, ...question.picture.fields, region, top_k: TOP_K },
    };
    const curl = curlButton(() => call);
    element.ariaBusy = "true";
    if (!element.querySelector(".verdict")) fill(element, h("p.muted", "Classifying…"));
    try {
      const found = await json(call, { signal });
      signal.throwIfAborted();
      const save = action("Save as reference", () => saveReference(question, found.label));
      const more = model?.database && action("Find more", () => searchFrom(question));
      fill(element, answer(found, model?.database ?? ""), h("div.row", save, more, curl));
    } catch (error) {
      if (signal.aborted) return;
      fill(
        element,
        problem(error),
        h(
          "div.row",
          action("Try again", () => run(question)),
          curl,
        ),
      );
    }
    element.ariaBusy = null;
  }

  /** @param {Question} question */
  function update(question) {
    const wanted = JSON.stringify([question.model?.model, question.region, revisionOf(question.model?.database)]);
    if (wanted === asked && picture === question.picture) return;
    if (picture !== question.picture) fill(element);
    whole &&= picture === question.picture && !question.region;
    [asked, picture] = [wanted, question.picture];
    request.abort();
    element.ariaBusy = null;
    if (question.region || picture.reference || whole) return void run(question);
    const askAboutAll = () => {
      whole = true;
      return run(question);
    };
    const invitation = "Draw around a texture. Its classes and matches appear as soon as the shape closes.";
    fill(element, h("p.muted", invitation), h("div.row", action("Classify the whole picture", askAboutAll)));
  }

  return { element, layers: [], update };
}
