// The large parts that views share.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { link } from "./navigation.js";

export const pageWithSidebar = (side, ...content) => h("div.page.split", side, h("div.stack.loose", content));

/** Lists the links of `adding` and then `items`, each `{ href, title, note?, current }`. A note may be several lines. */
export function sidebar(label, adding, items) {
  const entry = ({ href, title, note, current }, symbol) => {
    const lines = [note].flat().map((line) => line && h("small", line));
    return h("a", { href, "aria-current": current && "true" }, h("strong", symbol, title), lines);
  };
  const entries = [adding.map((item) => entry(item, icon("plus"))), items.map((item) => entry(item))];
  return h("nav.sidebar", { "aria-label": label }, h("h2", label), entries);
}

/** Terms with their values. Those without a value are left out. */
export const facts = (rows, ...more) =>
  h(
    "dl.facts",
    Object.entries(rows).map(([term, value]) => value && h("div", h("dt", term), h("dd", value))),
    more,
  );

export const table = (label, heads, rows) =>
  h(
    "div.scrolling",
    h(
      "table",
      { "aria-label": label },
      h(
        "thead",
        h(
          "tr",
          heads.map((head) => h("th", head)),
        ),
      ),
      h(
        "tbody",
        rows.map(([first, ...rest]) =>
          h(
            "tr",
            h("th", first),
            rest.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );

export const empty = (symbol, title, text, ...rest) =>
  h("div.empty", icon(symbol), h("h2", title), h("p.muted", text), rest);

export const heading = (title, note, ...buttons) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", note)), h("div.row", buttons));

/** What a view shows while no database has images. */
export function needsReferences(symbol, text) {
  const button = h("a.button.primary", { href: link("references", { new: "" }) }, "Add references");
  return empty(symbol, "Start with some references", text, button);
}

/** What a view shows while there is no model. */
export function needsModel(symbol, text) {
  const button = h("a.button.primary", { href: link("models", { train: "" }) }, "Train a model");
  return empty(symbol, "Start with a model", text, button);
}
