// @ts-check
// An evaluation's figures, and its confusion matrix, whose cells open their mistakes.

import { referenceTile } from "../references/tiles.js";
import { fill, h } from "../ui/dom.js";
import { facts, table } from "../ui/layout.js";
import { currentAddress, link } from "../ui/navigation.js";
import { count, lastPart, percent } from "../ui/text.js";
import { VirtualGrid } from "../ui/virtual-grid.js";
import { action, warnings } from "../ui/widgets.js";

/** @import { Evaluation, Mistake } from "../replies.d.ts" */
/** @typedef {Evaluation["confusion"][number]} Cell */

/** With more classes, the commonest confusions are listed instead. */
const MAX_MATRIX_CLASSES = 50;
const NO_CLASS = "No class";

const figure = (/** @type {number | null | undefined} */ perCent) => (perCent == null ? null : percent(perCent / 100));
const keyOf = (/** @type {Cell | Mistake} */ { label, predicted }) => JSON.stringify([label, predicted]);

/** @template Item @param {Item[]} items @param {(item: Item) => HTMLElement} cell */
const gridOf = (items, cell) =>
  new VirtualGrid({ length: items.length, load: async (offset, limit) => items.slice(offset, offset + limit), cell });

/** @param {Evaluation} result */
function headline(result) {
  const interval = result.accuracy_interval && h("small", ` ${result.accuracy_interval.map(figure).join(" to ")}`);
  const { anomalies } = result;
  return facts({
    Accuracy: result.accuracy != null && [h("strong", figure(result.accuracy)), interval],
    "Balanced accuracy": figure(result.balanced_accuracy),
    "On images not trained on": result.trained_on.length > 0 && figure(result.unseen_accuracy),
    "Calibration error": figure(result.calibration?.error),
    "Mean IoU": figure(result.segmentation?.mean_iou),
    Images: `${result.image_count.toLocaleString("en")} of ${result.database}`,
    "Defect AUROC": figure(anomalies?.auroc),
    "Defects found": figure(anomalies?.detection_rate),
    "False alarms": figure(anomalies?.false_alarm_rate),
    "Pixel average precision": figure(anomalies?.pixel_average_precision),
  });
}

/** @param {Cell[]} cells @param {(cell: Cell) => void} open */
function confusionMatrix(cells, open) {
  const button = (/** @type {Cell} */ cell) => {
    const name = `${cell.count} of ${cell.label} taken for ${cell.predicted ?? NO_CLASS}`;
    return Object.assign(
      action(String(cell.count), () => open(cell), "wrong"),
      { ariaLabel: name, title: name },
    );
  };
  const labels = [...new Set(cells.map(({ label }) => label))].sort();
  if (labels.length > MAX_MATRIX_CLASSES) {
    const worst = cells.filter((cell) => cell.label !== cell.predicted).sort((one, other) => other.count - one.count);
    const rows = worst
      .slice(0, MAX_MATRIX_CLASSES)
      .map((cell) => [cell.label, cell.predicted ?? NO_CLASS, button(cell)]);
    return table("Commonest confusions", ["Label", "Answer", "Images"], rows);
  }
  const answers = [...new Set([...labels, ...cells.map(({ predicted }) => predicted)])];
  const byKey = new Map(cells.map((cell) => [keyOf(cell), cell]));
  const entry = (/** @type {Cell | undefined} */ cell) =>
    cell && (cell.label === cell.predicted ? h("span.right", cell.count) : button(cell));
  const rows = labels.map((label) => [
    label,
    ...answers.map((predicted) => entry(byKey.get(keyOf({ label, predicted, count: 0 })))),
  ]);
  return h("div.matrix", table("Confusion matrix", ["", ...answers.map((name) => h("span", name ?? NO_CLASS))], rows));
}

/** @param {Evaluation} result */
function mistakesList(result) {
  const element = h("div.stack");
  const cell = (/** @type {Mistake} */ { id, label, predicted, probability }) =>
    referenceTile(
      result.database,
      id,
      h("strong", label),
      h("small", `as ${predicted ?? "no class"}`, probability != null && `, ${percent(probability)}`),
    );
  /** The address keeps the cell, so that Back from a picture returns to it. @param {Cell | undefined} chosen */
  const show = (chosen) => {
    const { job } = currentAddress().query;
    if (job) history.replaceState(null, "", link("quality", chosen ? { job, cell: keyOf(chosen) } : { job }));
    const items = result.mistakes.filter((mistake) => !chosen || keyOf(mistake) === keyOf(chosen));
    const total = chosen?.count ?? result.mistake_count;
    const title = chosen ? `${chosen.label} taken for ${chosen.predicted ?? "no class"}` : "Mistakes";
    const note = items.length < total ? `${items.length} of ${count(total, "image")}` : count(total, "image");
    fill(
      element,
      h(
        "div.row.apart",
        h("h2", title, " ", h("small", note)),
        chosen && action("All mistakes", () => show(undefined), "quiet"),
      ),
      gridOf(items, cell),
    );
  };
  show(result.confusion.find((one) => keyOf(one) === currentAddress().query.cell));
  return { element, show };
}

/** @param {Evaluation} result */
export function evaluationReport(result) {
  const mistakes = mistakesList(result);
  const open = (/** @type {Cell} */ cell) => {
    mistakes.show(cell);
    mistakes.element.scrollIntoView({ block: "nearest" });
  };
  const dashed = (/** @type {number | null} */ value) => figure(value) ?? "–";
  const classes = result.classes.map((one) => [
    one.label,
    one.image_count,
    ...[one.recall, one.precision, one.f1].map(dashed),
  ]);
  const wronglyDecided = result.anomalies?.errors ?? [];
  const overlaps = result.segmentation?.classes.map(({ label, iou }) => [label, dashed(iou)]);
  return [
    headline(result),
    warnings(result.notes),
    classes.length > 0 && table("Classes", ["Class", "Images", "Recall", "Precision", "F1"], classes),
    wronglyDecided.length > 0 && [
      h("h2", "False alarms and missed defects"),
      gridOf(wronglyDecided, (id) => referenceTile(result.database, id, h("span.file", lastPart(id)))),
    ],
    overlaps && table("Segmentation", ["Class", "IoU"], overlaps),
    result.confusion.length > 0 && [
      h(
        "div",
        h("h2", "Confusion matrix"),
        h("p.muted", "Rows are labels and columns are answers. A red cell opens its images."),
      ),
      confusionMatrix(result.confusion, open),
      result.mistake_count > 0 && mistakes.element,
    ],
  ];
}
