// Form fields from the JSON Schema of a method's or protocol's params.

import { h } from "./dom.js";
import { lastPart, sentence } from "./text.js";
import { field, options } from "./widgets.js";

/** Follows a reference, and looks through "this or null". */
function resolved(schema, root) {
  const choices = schema.anyOf?.filter((choice) => choice.type !== "null");
  const inner = choices?.length === 1 ? choices[0] : root.$defs?.[lastPart(schema.$ref ?? "")];
  return inner ? { ...resolved(inner, root), ...schema } : schema;
}

// What is not JSON goes as text, and the service says what is wrong with it.
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text.trim();
  }
}

const listed = (text) => (text.trim().startsWith("[") ? parsed(text) : text.split(",").map(parsed));
const written = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));

/** A control, and the function that reads it. */
function control(schema, several) {
  const start = schema.default ?? null;
  if (schema.type === "boolean") {
    const box = h("input", { type: "checkbox", checked: start });
    return [box, () => box.checked];
  }
  if (schema.enum) {
    const choices = [...(start === null ? [["", "Not set"]] : []), ...schema.enum];
    const select = h("select", options(choices, start));
    return [select, () => schema.enum.find((choice) => String(choice) === select.value)];
  }
  const list = schema.type === "array";
  const input = h("input", { placeholder: "Not set", spellcheck: "false" });
  if (start !== null) input.placeholder = input.value = list ? start.map(written).join(", ") : written(start);
  const numeric = schema.type === "integer" || schema.type === "number";
  if (numeric && !several) {
    const { minimum: min = "", maximum: max = "" } = schema;
    Object.assign(input, { type: "number", min, max, step: schema.type === "integer" ? 1 : "any" });
  }
  const read = () => {
    if (!input.value.trim()) return undefined;
    if (numeric && !several) return input.valueAsNumber;
    if (list || (numeric && input.value.includes(","))) return listed(input.value);
    return schema.type === "string" ? input.value : parsed(input.value);
  };
  return [input, read];
}

/**
 * `values()` gives the params that differ from their defaults.
 * With `several`, a number's field also takes a list, and `grid()` gives those lists.
 */
export function schemaFields(root, { several = false } = {}) {
  const parts = Object.entries(root.properties ?? {}).map(([name, property]) => {
    const schema = resolved(property, root);
    const [input, read] = control(schema, several);
    return { name, schema, read, element: field(sentence(name), input, schema.description) };
  });
  const changed = (inGrid) =>
    Object.fromEntries(
      parts
        .map(({ name, schema, read }) => [name, read(), schema])
        .filter(([, value, schema]) => value !== undefined && written(value) !== written(schema.default))
        .filter(([, value, schema]) => (Array.isArray(value) && schema.type !== "array") === inGrid),
    );
  const fields = parts.map((part) => part.element);
  return { fields, values: () => changed(false), grid: () => changed(true) };
}

/** The fields, folded away under `title`; nothing if there are none. */
export function folded(title, fields) {
  const details = h("details", h("summary", title), h("div.fields", fields));
  details.addEventListener("invalid", () => (details.open = true), true);
  return fields.length > 0 && details;
}
