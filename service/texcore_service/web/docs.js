// The API reference, drawn from /openapi.json.

import { fill, h, prose } from "./dom.js";
import { lastPart, sentence } from "./text.js";

const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };
const api = await (await fetch("/openapi.json")).json();

const resolved = (schema) => (schema.$ref ? { ...api.components.schemas[lastPart(schema.$ref)], ...schema } : schema);

/** The schema, or each of its alternatives. */
const choices = (schema) => resolved(schema).anyOf?.flatMap(choices) ?? [resolved(schema)];

/** A request says "null" by leaving the field out. */
function typeOf(schema, inRequest = false) {
  const words = choices(schema)
    .filter((one) => !inRequest || one.type !== "null")
    .map((one) => {
      if (one.enum || "const" in one)
        return (one.enum ?? [one.const]).map((value) => JSON.stringify(value)).join(" | ");
      if (one.format === "binary" || one.contentEncoding) return "file";
      if (one.prefixItems) return `[${one.prefixItems.map((item) => typeOf(item)).join(", ")}]`;
      if (one.type === "array") return `list of ${typeOf(one.items ?? {})}`;
      const bounds = Object.entries(BOUNDS).filter(([name]) => name in one);
      return `${one.type ?? "JSON"} ${bounds.map(([name, sign]) => `${sign}\u00a0${one[name]}`).join(", ")}`.trim();
    });
  return [...new Set(words)].join(" | ");
}

/** The objects that a value may be, or may list. */
const objectsIn = (schema) =>
  choices(schema).flatMap((one) => (one.items ? objectsIn(one.items) : one.properties ? [one] : []));

/** `required` is null in a reply. */
function row(name, schema, required, description = schema.description) {
  const fallback =
    schema.default != null && h("span.muted", " Default ", h("code", JSON.stringify(schema.default)), ".");
  const inner = objectsIn(schema).map((one) => h("details", h("summary", one.title), fields(one, required !== null)));
  return h(
    "div.property",
    h("dt", h("code", name), required && h("small.required", "required")),
    h("dd", h("small.type", typeOf(schema, required !== null)), h("p", prose(description), fallback), inner),
  );
}

/** Only in a request does it matter which fields are required. */
function fields(schema, inRequest) {
  const names = Object.keys(schema.properties);
  const required = (name) => (inRequest ? (schema.required ?? []).includes(name) : null);
  return h(
    "dl",
    names
      .sort((one, other) => required(other) - required(one))
      .map((name) => row(name, schema.properties[name], required(name))),
  );
}

function content(types = {}, inRequest = false) {
  const schema = Object.values(types).find((type) => type.schema)?.schema ?? {};
  return [
    h("small.type", Object.keys(types).join(" · "), schema.type === "array" && " · a list of these"),
    objectsIn(schema).map((one) => fields(one, inRequest)),
  ];
}

function operation({ method, path, operationId: id, summary, description, parameters = [], requestBody, responses }) {
  const parameter = ({ name, schema, required, in: place, description: text = "" }) =>
    row(name, schema, required, `In the ${place}. ${text}`);
  const reply = ([status, { description: text, content: types }]) => [
    h("h4", `Reply ${status}`, text !== "Successful Response" && h("span.muted", " ", prose(text))),
    content(types),
  ];
  return h(
    "details.operation",
    { id },
    h(
      "summary",
      h(`span.verb.${method}`, method.toUpperCase()),
      h("code", path),
      h("span.muted", sentence(summary.toLowerCase())),
    ),
    h(
      "div.stack",
      description && h("p", prose(description)),
      parameters.length > 0 && [h("h4", "Parameters"), h("dl", parameters.map(parameter))],
      requestBody && [h("h4", "Body"), content(requestBody.content, true)],
      Object.entries(responses)
        .filter(([status]) => status.startsWith("2"))
        .map(reply),
    ),
  );
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, rest]) => ({ method, path, ...rest })),
);
const groups = Map.groupBy(operations, (one) => one.tags[0]);
const section = (name, ...body) => h("section.stack", { id: name }, h("h2", sentence(name)), body);
const INTRODUCTION =
  "If the service has a key, send `Authorization: Bearer KEY`. A file goes as a part of a form, or as base64 in JSON. " +
  "A `202` reply is a job: follow it with `GET /jobs/{id}?wait=30`.";
const ERRORS = "A refusal is a `4xx` with this body. A `503` means that the service is busy or a store is down: retry.";

fill(
  document.querySelector("main"),
  h(
    "nav.sidebar",
    { "aria-label": "Sections" },
    [...groups.keys(), "errors"].map((name) => h("a", { href: `#${name}` }, h("strong", sentence(name)))),
  ),
  h(
    "div.stack.loose",
    h("div.stack", h("h1", "API ", h("small", api.info.version)), h("p.muted", prose(INTRODUCTION))),
    [...groups].map(([name, members]) => section(name, h("div.operations", members.map(operation)))),
    section("errors", h("p.muted", prose(ERRORS)), fields(api.components.schemas.Problem, false)),
  ),
);
const linked = document.getElementById(location.hash.slice(1));
linked?.setAttribute("open", "");
linked?.scrollIntoView();
