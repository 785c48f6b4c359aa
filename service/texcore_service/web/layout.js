// The large parts that views share.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { link } from "./navigation.js";

/** `content` beside a sidebar that lists `adding` and then `items`, each `{ href, title, note?, current }`. */
export function pageWithSidebar(label, adding, items, content) {
  const entry = ({ href, title, note, current }, symbol) =>
    h("a", { href, "aria-current": current && "true" }, h("strong", symbol, title), note && h("small", note));
  const entries = items.map((item) => entry(item));
  const sidebar = h("nav.sidebar", { "aria-label": label }, h("h2", label), entry(adding, icon("plus")), entries);
  return h("div.page.split", sidebar, content);
}

export const empty = (symbol, title, text, ...rest) =>
  h("div.empty", icon(symbol), h("h2", title), h("p.muted", text), rest);

export const heading = (title, note, ...buttons) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", note)), h("div.row", buttons));

/** What a view shows while no database has images. */
export function needsReferences(symbol, text) {
  const button = h("a.button.primary", { href: link("references", { new: "" }) }, "Add references");
  return empty(symbol, "Start with some references", text, button);
}
