// Moving between views, and between the things that a view lists.

import { h, link } from "./dom.js";
import { icon } from "./icons.js";
import { empty } from "./widgets.js";

export const refresh = () => dispatchEvent(new Event("hashchange"));

export function go(view, query) {
  if (location.hash === link(view, query)) refresh();
  else location.hash = link(view, query);
}

/** `adding` and each item are `{ href, title, note?, current }`. */
export function sidebar(label, adding, items) {
  const entry = ({ href, title, note, current }, symbol) =>
    h("a", { href, "aria-current": current && "true" }, h("strong", symbol, title), note && h("small", note));
  const entries = items.map((item) => entry(item));
  return h("nav.sidebar", { "aria-label": label }, h("h2", label), entry(adding, icon("plus")), entries);
}

/** What a view shows while no database has images. */
export function needsReferences(symbol, text) {
  const button = h("a.button.primary", { href: link("references", { new: "" }) }, "Add references");
  return empty(symbol, "Start with some references", text, button);
}
