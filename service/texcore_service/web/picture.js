// The Picture view. It is built once, so that the picture and its results outlast a visit to another view.

import { databasesWithImages, json, listAll } from "./api.js";
import { classifyPanel } from "./classifying.js";
import { fill, h } from "./dom.js";
import { acceptDrops, fileButton } from "./files.js";
import { empty, needsReferences } from "./layout.js";
import { link } from "./navigation.js";
import { openDemo, openFile, openReference } from "./opening.js";
import { Overlay } from "./overlay.js";
import { segmentPanel } from "./segmenting.js";
import { createStage } from "./stage.js";
import { action, clearToast, field, options, toastError } from "./widgets.js";

const DEMO_SHAPE = [
  [28, 34],
  [112, 22],
  [150, 72],
  [96, 128],
  [30, 140],
];

const { viewer, sketch, element: easel } = createStage();
const overlay = new Overlay();
let models = [];
let opening = null;

/** What the panels ask the service about. */
const question = {
  picture: null,
  model: null,
  methods: [],
  get region() {
    return sketch.region;
  },
  fields() {
    return { model: this.model.model, ...(this.picture.stored ?? this.picture.upload), region: this.region };
  },
};

const panels = { Classify: classifyPanel(question), Segment: segmentPanel(question, overlay) };
const tabs = Object.keys(panels).map((name) => h("button", { onclick: () => showPanel(name) }, name));
const modelChoice = h("select", { onchange: () => useModel(modelChoice.value) });
const [title, note] = [h("h1"), h("small")];
const clear = action("Clear the shape", () => startFrom(null), "quiet");
const take = ([{ file }]) => open(openFile(file));

const inspector = h(
  "aside.inspector.stack",
  field("Model", modelChoice),
  h("div.switch.wide", { role: "group", "aria-label": "Question" }, tabs),
  Object.values(panels).map((panel) => panel.element),
);
const header = h("div.titlebar", h("div", title, note), clear, fileButton("Open…", take));
const bench = h("div.bench", h("section", header, easel), inspector);
const root = acceptDrops(h("div.picture"), (entries) => entries.length && take(entries));

function showPanel(shown) {
  for (const tab of tabs) tab.ariaPressed = String(tab.textContent === shown);
  for (const [name, panel] of Object.entries(panels)) panel.element.hidden = name !== shown;
  overlay.element.hidden = shown !== "Segment";
}

function update() {
  clear.hidden = !question.region;
  if (question.picture) for (const panel of Object.values(panels)) panel.update();
}

function startFrom(shape) {
  sketch.set(shape);
  viewer.element.focus({ preventScroll: true });
}

function chooseModel(name) {
  question.model = models.find((model) => model.model === name) ?? models[0];
  fill(
    modelChoice,
    options(
      models.map(({ model, method }) => [model, `${model} · ${method}`]),
      question.model?.model,
    ),
  );
}

function useModel(name) {
  chooseModel(name);
  update();
}

/** If several pictures are asked for at once, the last one wins. */
async function open(promised, shape = null) {
  opening = promised;
  clearToast();
  root.ariaBusy = "true";
  const picture = await promised.catch(toastError);
  if (opening !== promised) return;
  root.ariaBusy = null;
  if (!picture) return;
  question.picture = picture;
  fill(title, picture.name);
  fill(note, picture.size.join(" × "), picture.partial && " · with no shape, the reference’s own region is used");
  if (bench.parentNode !== root) fill(root, bench);
  viewer.show(picture.size, picture.image, overlay.element);
  sketch.cursor = null;
  startFrom(shape);
}

function welcome() {
  const demo = models.find((model) => model.name === "demo");
  const tryDemo = () => {
    chooseModel(demo.model);
    return open(openDemo(), { tool: "polygon", points: [...DEMO_SHAPE] });
  };
  const offered = question.model.name === "demo";
  const { database } = question.model;
  const stored = h("a", { href: link("references", database ? { database } : {}) }, "a stored reference");
  return empty(
    "picture",
    "Which texture is this?",
    `Open or drop a picture, and draw around a texture. The model ${question.model.model} names it and finds others like it.`,
    h(
      "div.row",
      demo && action("Try the demo picture", tryDemo, offered ? "primary" : "plain"),
      fileButton("Open a picture", take, {}, offered ? "plain" : "primary"),
    ),
    h("small", "PNG, JPEG, 16-bit TIFF and more, or ", stored, "."),
  );
}

async function beforeAnyModel() {
  const text = "Add a folder of labelled photos, train a model on them, then draw on any picture to name its textures.";
  if (!(await databasesWithImages()).length) return needsReferences("picture", text);
  const button = h("a.button.primary", { href: link("models", { train: "" }) }, "Train a model");
  return empty("model", "Now train a model", "A model learns to tell your references apart.", button);
}

export async function pictureView({ model, database, id }) {
  [models, question.methods] = await Promise.all([listAll("/models"), json("/methods")]);
  if (!models.length) return h("div.picture", await beforeAnyModel());
  const before = { model: question.model?.model, picture: question.picture };
  const fitting = database && question.model?.database !== database && models.find((one) => one.database === database);
  chooseModel(model ?? fitting?.model ?? before.model);
  if (!question.picture) fill(root, welcome());
  if (model || id) history.replaceState(null, "", link("picture"));
  if (id) await open(openReference(database, id));
  // A picture that opens has updated the panels already.
  if (question.picture === before.picture && question.model.model !== before.model) update();
  return root;
}

sketch.addEventListener("change", update);
showPanel("Classify");
