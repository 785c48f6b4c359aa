// @ts-check
// The Paint panel: strokes teach a segmentation, which follows each of them.

import { blob } from "../service/api.js";
import { follow } from "../service/jobs.js";
import { HeatMap } from "../stage/heat-map.js";
import { Overlay } from "../stage/overlay.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { action, field, problem, warnings } from "../ui/widgets.js";
import { downloads } from "./downloads.js";
import { isReduced, liveCall, MAX_PAINTED_PIXELS, saveAsModel, segmentFromStrokes } from "./learning.js";
import { ClassList } from "./paint-classes.js";
import { colourOf, drawStrokes } from "./strokes.js";
import { keep } from "./work.js";

/** @import { Segments } from "../replies.d.ts" */
/** @import { Panel, Question } from "./picture.js" */
/** @import { Stroke } from "./work.js" */

const VIEWS = ["Classes", "Unsure", "Picture"];
const STATUS = {
  start: "Paint a stroke in each of two or more classes. The rest of the picture follows at once.",
  busy: "Learning from the strokes…",
  Classes: "Paint where it is wrong.",
  Unsure: "It is least sure where the glow is red. A stroke there teaches it most.",
  Picture: "The result is hidden.",
};

/** @param {import("../stage/sketch.js").Sketch} sketch @returns {Panel} */
export function paintPanel(sketch) {
  const [overlay, heat, ink, classes] = [new Overlay(), new HeatMap(), h("canvas.ink"), new ClassList()];
  const [status, notices, outputs, training] = [
    h("p.muted", { role: "note" }),
    h("div.stack"),
    h("div.stack"),
    h("div.stack"),
  ];
  const width = h("input", { type: "range", min: 2, max: 80, value: 12, oninput: () => setBrush() });
  const opacity = h("input", { type: "range", min: 0, max: 100, value: 40, oninput: () => paint() });
  const doubt = h("div.layer", h("div.grey", { style: "opacity:1" }), heat.element);
  const correcting = h("input.correcting", { type: "checkbox", onchange: () => correct() });
  const correction = field("Correct a model’s result", correcting);
  const viewButtons = VIEWS.map((name) => h("button", { onclick: () => paint(name) }, name));
  const [undo, redo] = [action([icon("undo"), "Undo"], () => step(-1)), action([icon("redo"), "Redo"], () => step(1))];
  /** @type {Question} */
  let question;
  /** @type {Segments | null} */
  let found = null;
  /** @type {Stroke[]} */
  let undone = [];
  /** @type {keyof typeof STATUS} */
  let view = "Classes";
  let [learning, changes] = [false, 0];

  const correctedModel = () =>
    question.work.correcting && question.model?.can_segment ? question.model.model : undefined;

  /** The slider is in pixels of the screen, so zooming in gives a finer brush. */
  function setBrush() {
    sketch.brush = {
      width: Math.max(1, width.valueAsNumber / sketch.viewer.scale),
      colour: colourOf(classes.chosenId),
    };
    sketch.paint();
  }

  function look() {
    const ids = new Map(question.work.classes.map(({ id, name }) => [name, id]));
    const tinted = (found?.classes ?? []).map(({ label, colour }) => {
      const id = ids.get(label);
      return { colour, shownAs: id ? colourOf(id) : colour };
    });
    return { classes: tinted, opacity: opacity.value / 100, outlines: true };
  }

  /** @param {string} name */
  function paint(name = view) {
    view = /** @type {keyof typeof STATUS} */ (name);
    for (const button of viewButtons) button.ariaPressed = String(button.textContent === view);
    [overlay.element.hidden, doubt.hidden] = [view !== "Classes", view !== "Unsure"];
    if (view === "Classes") overlay.paint(look());
    // A confidence of 0 is no data. One half is a toss-up between two classes.
    if (view === "Unsure")
      heat.paint((confidence) => confidence && 2 * (1 - confidence), Math.min(1, opacity.value / 50));
    fill(status, learning ? STATUS.busy : STATUS[found ? view : "start"]);
    status.ariaBusy = learning ? "true" : null;
  }

  async function save() {
    const { work, picture } = question;
    const job = await saveAsModel(work, picture, correctedModel());
    if (!job) return;
    keep(work);
    try {
      const { model } = await follow(fill(training), "Training", job);
      fill(training, h("p.notice.good", `${model} is ready. Open another picture, and run it under Segment.`));
    } catch (error) {
      fill(training, problem(error));
    }
  }

  function clearResult() {
    found = null;
    overlay.clear();
    heat.clear();
    classes.showShares([]);
    fill(outputs);
    fill(notices);
  }

  async function askOnce() {
    const { work, picture } = question;
    const call = await liveCall(work, picture, correctedModel());
    if (!call) return clearResult();
    const reply = await segmentFromStrokes(work, call);
    const places = await Promise.all([overlay.prepare(reply), heat.prepare(reply.confidence_png, picture.size)]);
    if (picture !== question.picture) return;
    for (const place of places) place();
    found = reply;
    classes.showShares(reply.classes);
    const scaled = `This result is of a ${reply.image.width} × ${reply.image.height} copy. A saved model uses every pixel.`;
    fill(notices, warnings([...reply.warnings, ...(isReduced(picture) ? [scaled] : [])]));
    const fileIn = (/** @type {string} */ format) =>
      format === "shown" ? overlay.flattened(picture.image, look()) : blob({ ...call, form: { ...call.form, format } });
    fill(
      outputs,
      h("div.row", action("Save as a model…", save, "primary")),
      downloads({ name: picture.name, onMap: picture.onMap && !isReduced(picture) }, fileIn),
    );
  }

  /** One request runs at a time, and strokes made meanwhile share the next. */
  async function learn() {
    changes++;
    if (learning) return;
    learning = true;
    for (let answered = 0; answered !== changes;) {
      answered = changes;
      paint();
      await askOnce().catch((error) => {
        clearResult();
        fill(notices, problem(error), h("div.row", action("Try again", learn)));
      });
    }
    learning = false;
    paint();
  }

  function changed() {
    const { work, picture } = question;
    undone = undone.filter(({ classId }) => !classId || work.classes.some(({ id }) => id === classId));
    [undo.disabled, redo.disabled] = [!work.strokes.length, !undone.length];
    drawStrokes(ink, work.strokes, picture.size);
    keep(work);
    learn();
  }

  /** @param {1 | -1} direction */
  function step(direction) {
    const [from, to] = direction < 0 ? [question.work.strokes, undone] : [undone, question.work.strokes];
    to.push(...from.splice(-1));
    changed();
  }

  function correct() {
    question.work.correcting = correcting.checked;
    if (correcting.checked) classes.adopt(question.model?.classes ?? []);
    changed();
  }

  const controls = h(
    "div.stack",
    classes.element,
    correction,
    h("div.fields.pair", field("Brush size", width), field("Opacity", opacity)),
    h("div.row", undo, redo),
    h("div.switch.wide", { role: "group", "aria-label": "Show" }, viewButtons),
    status,
    notices,
    training,
    outputs,
  );
  const tooLarge = h(
    "p.notice",
    "This picture is too large to paint on. Draw shapes under Classify, and save those as references.",
  );
  const element = h("div.stack.painting", tooLarge, controls);

  /** @param {Question} next */
  function update(next) {
    const before = question && { picture: question.picture, model: correctedModel() };
    const { picture, work, model } = (question = next);
    controls.hidden = picture.size[0] * picture.size[1] > MAX_PAINTED_PIXELS;
    tooLarge.hidden = !controls.hidden;
    [correction.hidden, correcting.checked] = [!model?.can_segment, Boolean(work.correcting)];
    if (picture !== before?.picture) {
      undone = [];
      classes.show(work);
      clearResult();
      fill(training);
    }
    if (!controls.hidden && (picture !== before?.picture || correctedModel() !== before.model)) changed();
  }

  classes.addEventListener("choose", setBrush);
  classes.addEventListener("change", changed);
  sketch.viewer.addEventListener("change", setBrush);
  sketch.addEventListener("stroke", (event) => {
    if (controls.hidden) return;
    const { tool, points } = /** @type {CustomEvent} */ (event).detail;
    question.work.strokes.push({
      classId: tool === "eraser" ? 0 : classes.chosenId,
      width: sketch.brush.width,
      points,
    });
    undone = [];
    changed();
  });
  addEventListener("keydown", (event) => {
    if (!controls.checkVisibility() || document.activeElement?.matches("input.name, dialog *")) return;
    const command = event.ctrlKey || event.metaKey;
    if (command && event.key.toLowerCase() === "z") step(event.shiftKey ? 1 : -1);
    else if (!command && /^[1-9]$/.test(event.key)) classes.choose(question.work.classes[Number(event.key) - 1]?.id);
    else return;
    event.preventDefault();
  });

  return { element, layers: [h("div.layer", overlay.element, doubt, ink)], update };
}
