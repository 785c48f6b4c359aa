// @ts-check
// A database's references as a grid, in which several can be selected, relabelled or deleted.

import { listAll, listPage, route } from "../service/api.js";
import { fill, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { count, lastPart } from "../ui/text.js";
import { VirtualGrid } from "../ui/virtual-grid.js";
import { action, deleteButton } from "../ui/widgets.js";
import { deleteReferences, editReference, relabel } from "./editing.js";
import { referenceTile } from "./tiles.js";

/** @import { StoredImage } from "../replies.d.ts" */

const MAX_PAGE_SIZE = 1000;

/** The selection outlasts the grids that `grid` makes as the database changes. @param {string} database @param {string | undefined} label */
export function referenceGrids(database, label) {
  const [path, filter] = [route`/databases/${database}/images`, label ? { label } : {}];
  const [bar, holder] = [h("div.selection.row"), h("div")];
  /** @type {Set<string>} */
  let selected = new Set();
  let anchor = 0;

  /** @param {number} offset @param {number} limit @returns {Promise<StoredImage[]>} */
  const load = async (offset, limit) => (await listPage(path, { ...filter, offset, limit })).items;

  /** @param {Iterable<string>} ids */
  function select(ids) {
    selected = new Set(ids);
    for (const box of holder.querySelectorAll("input")) box.checked = selected.has(box.value);
    const all = async () => select((await listAll(path, filter)).map((/** @type {StoredImage} */ { id }) => id));
    const consequence = "They will no longer be found as matches. Models keep what they learned.";
    const buttons = [
      h("strong", `${selected.size.toLocaleString("en")} selected`),
      action("Relabel…", async () => (await relabel(database, [...selected])) && select([])),
      deleteButton(
        count(selected.size, "reference"),
        consequence,
        () => deleteReferences(database, [...selected]),
        () => select([]),
      ),
      action("Select all", all, "quiet"),
      action("Select none", () => select([]), "quiet"),
    ];
    fill(bar, selected.size > 0 && buttons);
  }

  /** With Shift, everything from the last one clicked. @param {MouseEvent} event @param {string} id @param {number} place */
  async function toggle(event, id, place) {
    const [ids, adding] = [new Set([id]), !selected.has(id)];
    const [first, end] = [Math.min(anchor, place), Math.max(anchor, place) + 1];
    anchor = place;
    for (let offset = first; event.shiftKey && offset < end; offset += MAX_PAGE_SIZE) {
      for (const image of await load(offset, Math.min(MAX_PAGE_SIZE, end - offset))) ids.add(image.id);
    }
    select(adding ? selected.union(ids) : selected.difference(ids));
  }

  /** @param {StoredImage} image @param {number} place */
  function cell(image, place) {
    const { id } = image;
    const onclick = (/** @type {MouseEvent} */ event) => toggle(event, id, place);
    const box = h("input", {
      type: "checkbox",
      value: id,
      checked: selected.has(id),
      "aria-label": `Select ${id}`,
      onclick,
    });
    const edit = action(icon("edit"), () => editReference(database, image), "quiet");
    const tile = referenceTile(database, id, h("span.file", lastPart(id)), h("small", image.label ?? "No label"));
    return h("div.cell", tile, box, Object.assign(edit, { ariaLabel: `Edit ${id}`, title: "Edit" }));
  }

  return { bar, grid: (/** @type {number} */ length) => fill(holder, new VirtualGrid({ length, load, cell })) };
}
