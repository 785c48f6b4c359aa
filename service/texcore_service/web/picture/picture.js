// @ts-check
// The Picture view. The address names the picture, and what was done on it comes from the browser's store.

import { editReference } from "../references/editing.js";
import { live, revisionOf, watch } from "../service/state.js";
import { Detail } from "../stage/detail.js";
import { matchBox, referenceOutline } from "../stage/marks.js";
import { ScaleBar } from "../stage/scale-bar.js";
import { createStage } from "../stage/stage.js";
import { fill, h } from "../ui/dom.js";
import { acceptDrops, fileButton } from "../ui/files.js";
import { empty } from "../ui/layout.js";
import { link, refresh } from "../ui/navigation.js";
import { action, clearToast, toastError } from "../ui/widgets.js";
import { channelsButton } from "./channels.js";
import { classifyPanel } from "./classifying.js";
import { defectsPanel } from "./defects.js";
import { chooseModel, chosenModel, modelField, preferModelOf, staleNotice } from "./model-choice.js";
import { isPartial, openFile, openNewFile, openReference, readReference } from "./opening.js";
import { paintPanel } from "./painting.js";
import { segmentPanel } from "./segmenting.js";
import { addressOf, fileOf, keep, recentWork, startWork, workOnFile, workOnReference } from "./work.js";

/** @import { Picture } from "./opening.js" */
/** @import { Layer, Work } from "./work.js" */
/**
 * @typedef {object} Question What a panel asks the service about.
 * @property {Picture} picture
 * @property {Work} work
 * @property {import("../replies.d.ts").ModelVersion | undefined} model
 * @property {unknown} region As the API takes it, or null.
 *
 * @typedef {object} Panel
 * @property {HTMLElement} element
 * @property {HTMLElement[]} layers What it shows over the picture.
 * @property {(question: Question) => void} update Called while it is on show, whenever anything may have changed.
 */

const stage = createStage();
const { viewer, sketch } = stage;
const [detail, scaleBar] = [new Detail(viewer), new ScaleBar(viewer)];
/** @type {Record<string, Panel>} */
const panels = {
  Classify: classifyPanel(),
  Segment: segmentPanel(),
  Paint: paintPanel(sketch),
  Defects: defectsPanel(),
};
/** @type {{ work: Work, picture: Picture } | null} */
let shown = null;
/** @type {{ key: string, picture: Picture } | null} A file that was opened before the address changed. */
let opened = null;
let latestTurn = 0;

const tabs = Object.keys(panels).map((name) => h("button", { onclick: () => showPanel(name) }, name));
const [caption, extras, marks] = [h("div"), h("span.row"), h("div.marks")];
const clear = action("Clear the shape", clearShape, "quiet");
const take = (/** @type {{ file: File }[]} */ [first]) =>
  first && openPicture(first.file, { panel: shown?.work.panel ?? "Classify" }).catch(toastError);
const noModel = h(
  "p.notice",
  "This needs a model. ",
  h("a", { href: link("models", { train: "" }) }, "Train one"),
  ", or make one by painting.",
);
const inspector = h(
  "aside.inspector.stack",
  h("div.switch.wide", { role: "group", "aria-label": "Question" }, tabs),
  modelField(),
  staleNotice(chosenModel),
  noModel,
  Object.values(panels).map((panel) => panel.element),
);
const header = h("div.titlebar", caption, h("span.row", clear, extras), fileButton("Open…", take));
const root = acceptDrops(h("div.picture", h("div.bench", h("section", header, stage.element), inspector)), take);

function clearShape() {
  sketch.set(null);
  viewer.element.focus({ preventScroll: true });
}

function update() {
  if (!shown) return;
  const [model, { panel }] = [chosenModel(), shown.work];
  clear.hidden = !sketch.region || sketch.painting;
  noModel.hidden = Boolean(model) || panel === "Paint";
  for (const [name, { element, layers }] of Object.entries(panels)) {
    for (const part of [element, ...layers]) part.hidden = name !== panel || !noModel.hidden;
  }
  if (noModel.hidden) panels[panel].update({ ...shown, model, region: sketch.region });
}

/** @param {string} name */
function showPanel(name) {
  if (!shown) return;
  for (const tab of tabs) tab.ariaPressed = String(tab.textContent === name);
  shown.work.panel = name;
  stage.setPainting(name === "Paint");
  keep(shown.work);
  update();
}

function keepShape() {
  if (!shown) return;
  keep(Object.assign(shown.work, { shape: sketch.shape, draft: sketch.openPolygon }));
}

/** Its label as the service has it now. @param {{ database: string, id: string }} stored */
const labelButton = (stored) =>
  live(
    () => revisionOf(stored.database),
    async () => {
      const reference = await readReference(stored).catch(() => null);
      if (!reference) return h("span.badge.bad", "Deleted");
      const button = action(reference.label ?? "No label", () => editReference(stored.database, reference), "chip");
      return Object.assign(button, { title: "Edit the label and metadata" });
    },
  );

/** @param {Work} work @param {Layer} layer */
async function pictureOf(work, layer) {
  if (work.stored) return openReference(work.stored, layer);
  const file = shown?.work.key === work.key ? shown.picture.file : await fileOf(work);
  if (!file) throw new Error(`The browser no longer holds ${work.name}. Open it again.`);
  return openFile(file, layer);
}

/** @param {Work} work @param {Picture} picture @param {Work | undefined} origin The picture that the user came from. */
function show(work, picture, origin) {
  const reopen = async (/** @type {Layer} */ layer) => {
    const changed = await pictureOf(work, layer);
    show(Object.assign(work, { layer }), changed, origin);
    refresh();
  };
  const note = [
    picture.size.join(" × "),
    picture.pages > 1 && `page ${picture.reference?.page ?? work.layer.page ?? 0}`,
  ];
  const back = origin && h("a.button.quiet.back", { href: addressOf(origin) }, h("span", `Back to ${origin.name}`));
  fill(
    caption,
    h("h1", picture.name),
    work.stored && labelButton(work.stored),
    h("small", note.filter(Boolean).join(" · ")),
  );
  fill(extras, back, channelsButton(picture, work.layer, reopen));
  shown = null;
  Object.assign(sketch, { shape: work.shape, draft: work.draft, cursor: null });
  stage.choose(work.draft ? "polygon" : sketch.tool);
  const outline = picture.reference && isPartial(picture) && referenceOutline(picture.reference);
  viewer.show(
    picture.size,
    picture.image,
    outline,
    marks,
    Object.values(panels).map((panel) => panel.layers),
  );
  detail.show(picture);
  scaleBar.show(picture.pixelSize);
  shown = { work, picture };
}

/** Opens a file, at an address of its own. @param {File} file @param {Partial<Work>} start */
export async function openPicture(file, start = {}) {
  clearToast();
  root.ariaBusy = "true";
  const found = await openNewFile(file).finally(() => (root.ariaBusy = null));
  if (!found) return;
  const work = await startWork(file, { ...start, layer: found.layer });
  opened = { key: work.key, picture: found.picture };
  location.hash = addressOf(work);
}

function welcome() {
  const stored = h("a", { href: link("references") }, "a stored reference");
  const invitation = empty(
    "picture",
    "Which texture is this?",
    "Open or drop a picture, to classify a region of it, segment it, paint on it or find its defects.",
    h(
      "div.row",
      fileButton("Open a picture", take, {}, "primary"),
      h("a.button", { href: link("home") }, "Try a demo"),
    ),
    h("small", "PNG, JPEG, 16-bit TIFF and more, or ", stored, "."),
  );
  return acceptDrops(h("div.picture", invitation), take);
}

/** @param {Record<string, string>} query @returns {Promise<HTMLElement>} */
export async function pictureView({ model, file, database, id, box }) {
  const turn = ++latestTurn;
  if (model) chooseModel(model);
  else if (id) preferModelOf(database);
  const recent = await recentWork();
  const work = id ? await workOnReference(database, id) : file ? await workOnFile(file) : recent[0];
  if (!work) return welcome();
  if (!id && !file) history.replaceState(null, "", addressOf(work));
  const replaced =
    work.stored && (await readReference(work.stored).catch((error) => (id ? Promise.reject(error) : null)));
  if (work.stored && !replaced) return welcome();
  if (shown?.work.key !== work.key || (replaced && replaced.created_at !== shown.picture.reference?.created_at)) {
    const picture = opened?.key === work.key ? opened.picture : await pictureOf(work, work.layer);
    if (turn !== latestTurn) return root;
    opened = null;
    show(work, picture, box ? recent.find((one) => one.key !== work.key && (one.shape || !one.stored)) : undefined);
    requestAnimationFrame(
      () => document.activeElement?.closest("dialog, nav") || viewer.element.focus({ preventScroll: true }),
    );
  }
  if (shown) {
    fill(marks, box && matchBox(box.split(",").map(Number), shown.picture.size));
    showPanel(shown.work.panel);
  }
  return root;
}

sketch.addEventListener("draft", keepShape);
sketch.addEventListener("change", () => {
  keepShape();
  update();
});
watch(
  () => [chosenModel(), revisionOf(chosenModel()?.database)],
  () => root.isConnected && update(),
);
