// @ts-check
// Choosing a picture's page and channels.

import { h } from "../ui/dom.js";
import { action, dialog, field, options } from "../ui/widgets.js";

/** @import { Picture } from "./opening.js" */
/** @import { Layer } from "./work.js" */

/** @param {Picture} picture @param {Layer} layer @param {(layer: Layer) => Promise<void>} apply */
function ask({ channels, pages, file }, layer, apply) {
  const named = channels.map((name, index) => [String(index), name]);
  const selects = [0, 1, 2].map((place) =>
    h("select", options(named, String(layer.bands?.[place] ?? Math.min(place, channels.length - 1)))),
  );
  const colours = ["Red", "Green", "Blue"].map((colour, place) => field(colour, selects[place]));
  const grey = h("select", options(named, String(layer.bands?.[0] ?? 0)));
  const groups = { 0: h("div"), 1: field("Channel", grey), 3: h("div.fields", colours) };
  const modes = [
    ["0", "As the file has them"],
    ["1", "One, in grey"],
    ["3", "Three, as red, green and blue"],
  ];
  const showGroup = () => Object.entries(groups).forEach(([size, group]) => (group.hidden = size !== mode.value));
  const mode = h("select", { onchange: showGroup }, options(modes, String(layer.bands?.length ?? 0)));
  const page = h("input", { type: "number", min: 0, max: pages - 1, value: layer.page ?? 0, required: true });
  const paged = file && pages > 1;
  const effect = file ? "Queries read only these." : "For display. Queries read the channels that were stored.";
  showGroup();
  const body = [
    paged && field("Page", page, `From 0 to ${pages - 1}.`),
    channels.length > 1 && [field("Channels", mode, effect), Object.values(groups)],
  ];
  return dialog("What to show", body, "Show", () => {
    const chosen = { 1: [grey], 3: selects }[Number(mode.value)];
    return apply({ page: paged ? page.valueAsNumber : null, bands: chosen?.map((select) => Number(select.value)) });
  });
}

/** Nothing if there is no choice. @param {Picture} picture @param {Layer} layer @param {(layer: Layer) => Promise<void>} apply */
export function channelsButton(picture, layer, apply) {
  const label = picture.channels.length > 1 ? "Channels…" : picture.file && picture.pages > 1 && "Page…";
  return label && action(label, () => ask(picture, layer, apply), "quiet");
}
