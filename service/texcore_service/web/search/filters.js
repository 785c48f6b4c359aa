// @ts-check
// A search's conditions on labels and metadata.

import { fill, h, newId } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { action, options } from "../ui/widgets.js";

/** @import { Condition } from "./examples.js" */

const TESTS = [
  ["is", "is"],
  ["ne", "is not"],
  ["gte", "is at least"],
  ["lte", "is at most"],
];

/** What a typed value may be stored as: 5 is the number or the text. @param {Condition} condition @returns {unknown[]} */
function meanings({ key, value }) {
  if (key === "label") return [value];
  if (value === "true" || value === "false") return [value === "true", value];
  return Number.isFinite(Number(value)) ? [Number(value), value] : [value];
}

/** As the API takes it. Two values for one key's "is" mean either. @param {Condition[]} conditions */
export function filterOf(conditions) {
  const byKey = Map.groupBy(
    conditions.filter(({ key, value }) => key && value),
    ({ key }) => key,
  );
  const entries = [...byKey].map(([key, group]) => {
    const { is, ne, ...bounds } = Object.groupBy(group, ({ test }) => test);
    if (is && is.length < group.length) throw new Error(`Use “is” on ${key} without its other conditions.`);
    const limits = Object.entries(bounds).map(([test, some = []]) => [test, meanings(some[some.length - 1])[0]]);
    return [key, is?.flatMap(meanings) ?? { ...(ne && { ne: ne.flatMap(meanings) }), ...Object.fromEntries(limits) }];
  });
  return entries.length ? Object.fromEntries(entries) : undefined;
}

/** Edits `conditions` in place. @param {Condition[]} conditions @param {string[]} labels @param {() => void} changed */
export function filterFields(conditions, labels, changed) {
  const [element, known] = [h("div.stack.filters"), h("datalist", { id: newId() }, options(labels))];
  /** @param {Condition} condition */
  function row(condition) {
    const key = h("input", { value: condition.key, "aria-label": "Field", placeholder: "label, or a metadata key" });
    const test = h("select", { "aria-label": "Test" }, options(TESTS, condition.test));
    const value = h("input", { value: condition.value, "aria-label": "Value", list: known.id });
    const onchange = () => {
      Object.assign(condition, { key: key.value.trim(), test: test.value, value: value.value.trim() });
      changed();
    };
    const drop = () => {
      conditions.splice(conditions.indexOf(condition), 1);
      draw();
      changed();
    };
    return h(
      "div.condition",
      { onchange },
      key,
      test,
      value,
      Object.assign(action(icon("cross"), drop, "quiet"), { ariaLabel: "Remove the filter" }),
    );
  }
  const add = () => {
    conditions.push({ key: "label", test: "is", value: "" });
    draw();
    [...element.querySelectorAll("input")].at(-1).focus();
  };
  const draw = () =>
    fill(element, conditions.map(row), known, h("div.row", action([icon("plus"), "Add a filter"], add, "quiet")));
  return draw();
}
