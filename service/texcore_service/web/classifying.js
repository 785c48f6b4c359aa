// The Classify panel: a region's classes and matching references.

import { json } from "./api.js";
import { curlButton } from "./curl.js";
import { fill, h } from "./dom.js";
import { link } from "./navigation.js";
import { saveReference } from "./saving.js";
import { count, lastPart, percent } from "./text.js";
import { thumbnail } from "./thumbnails.js";
import { action, problem, warnings } from "./widgets.js";

const TOP_K = 6;

function verdict({ label, classes, region }) {
  const extent = h("small", count(region.pixels, "pixel"));
  if (label !== null) return h("div.verdict", h("h2", label), extent);
  const reason = classes.length ? "The region is flat, or unlike every class." : "This model finds matches only.";
  return h("div.verdict", h("h2.muted", "No class"), extent, h("p.muted", reason));
}

const classRow = ({ label, probability }) =>
  h(
    "li",
    h("span", label),
    h("span.bar", { style: `--share:${probability * 100}%` }),
    h("span.figure", percent(probability)),
  );

function matchCard(database, { id, label, score, thumbnail: path }) {
  const captions = [
    h("strong", label ?? lastPart(id)),
    h("small", `score ${score.toFixed(Math.abs(score) < 10 ? 3 : 1).replace("-", "−")}`),
  ];
  return h("a.tile", { href: link("picture", { database, id }), title: id }, thumbnail(path), captions);
}

function answer(found, database) {
  const matches = found.matches.map((match) => matchCard(database, match));
  return [
    verdict(found),
    warnings(found.warnings),
    found.classes.length > 0 && h("ul.classes", { "aria-label": "Classes" }, found.classes.map(classRow)),
    h("h3", "Matching references"),
    matches.length ? h("div.tiles.matches", matches) : h("p.muted", "There is no other reference to match."),
  ];
}

export function classifyPanel(question) {
  const element = h("div.stack.answer", { "aria-live": "polite" });
  let request = new AbortController();

  function stop() {
    request.abort();
    element.ariaBusy = null;
  }

  async function run() {
    stop();
    const { signal } = (request = new AbortController());
    const call = { path: "/classify-region", form: { ...question.fields(), top_k: TOP_K } };
    const buttons = (first) =>
      h(
        "div.row",
        first,
        curlButton(() => call),
      );
    element.ariaBusy = "true";
    if (!element.querySelector(".verdict")) fill(element, h("p.muted", "Classifying…"));
    try {
      const found = await json(call, { signal });
      signal.throwIfAborted();
      const save = async () => (await saveReference(question, found.label)) && run();
      fill(element, answer(found, question.model.database), buttons(action("Save as reference", save)));
    } catch (error) {
      if (signal.aborted) return;
      fill(element, problem(error), buttons(action("Try again", run)));
    }
    element.ariaBusy = null;
  }

  function update() {
    if (question.region || question.picture.stored) return run();
    stop();
    const invitation = h(
      "p.muted",
      "Draw around a texture. Its classes and matches appear as soon as the shape closes.",
    );
    fill(element, invitation, h("div.row", action("Classify the whole picture", run)));
  }

  return { element, update };
}
