// @ts-check
// The first screen: the four jobs, and the pictures that were last worked on.

import { openPicture } from "../picture/picture.js";
import { addressOf, forget, recentWork } from "../picture/work.js";
import { h } from "../ui/dom.js";
import { fileButton } from "../ui/files.js";
import { icon } from "../ui/icons.js";
import { heading } from "../ui/layout.js";
import { link, refresh } from "../ui/navigation.js";
import { count, when } from "../ui/text.js";
import { action, deleteButton, toastError } from "../ui/widgets.js";
import { DEMOS } from "./demos.js";

const JOBS = [
  {
    demo: "classify",
    title: "Classify",
    symbol: "polygon",
    panel: "Classify",
    text: "Draw around a texture, and a model trained on your labelled photos names it.",
  },
  {
    demo: "search",
    title: "Search",
    symbol: "search",
    text: "Find the references most like an example, then refine by liking and unliking matches.",
  },
  {
    demo: "segment",
    title: "Segment",
    symbol: "brush",
    panel: "Paint",
    text: "Paint a few strokes, and every pixel gets a class. It needs no references.",
  },
  {
    demo: "defects",
    title: "Find defects",
    symbol: "defect",
    panel: "Defects",
    text: "Train on sound material alone, and see where a picture departs from it.",
  },
];

/** @param {typeof JOBS[number]} job */
function jobCard({ demo, title, symbol, panel, text }) {
  const place = h("div");
  const take = (/** @type {{ file: File }[]} */ [{ file }]) => openPicture(file, { panel }).catch(toastError);
  const own = panel ? fileButton("Open a picture", take) : h("a.button", { href: link("search") }, "Start a search");
  const buttons = h(
    "div.row",
    action("Try the demo", () => DEMOS[demo](place), "primary"),
    own,
  );
  return h(
    "section.card.stack",
    { "aria-label": title },
    h("h2", icon(symbol), title),
    h("p.muted", text),
    place,
    buttons,
  );
}

/** @param {import("../picture/work.js").Work} work */
function recentRow(work) {
  const notes = [
    work.stored?.database,
    work.shape && "a shape",
    work.strokes.length > 0 && count(work.strokes.length, "stroke"),
    when(work.touched),
  ];
  const consequence = "This browser forgets the picture, with its shape and strokes. References and models stay.";
  const button = deleteButton(`the work on ${work.name}`, consequence, () => forget(work), refresh);
  return h(
    "li.row.apart",
    h("div", h("a", { href: addressOf(work) }, work.name), " ", h("small", notes.filter(Boolean).join(" · "))),
    button,
  );
}

export async function homeView() {
  const recent = (await recentWork()).filter((work) => !work.stored || work.shape || work.strokes.length);
  const adding = h("a.button", { href: link("references", { new: "" }) }, "Add references");
  return h(
    "div.page.narrow.stack.loose",
    heading("What do you want to do?", "Each demo sets itself up, and needs no network.", adding),
    h("div.offers", JOBS.map(jobCard)),
    recent.length > 0 && [
      h("h2", "Recent pictures"),
      h("ul.rows", { "aria-label": "Recent pictures" }, recent.map(recentRow)),
    ],
  );
}
