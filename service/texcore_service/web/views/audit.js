// @ts-check
// An audit's suspect labels and duplicates. Each shows the reference as it is now, and can be mended on the spot.

import { readReference } from "../picture/opening.js";
import { changeReferences, deleteReferences } from "../references/editing.js";
import { referenceTile } from "../references/tiles.js";
import { Refusal } from "../service/api.js";
import { drawnLive, revisionOf } from "../service/state.js";
import { fill, h } from "../ui/dom.js";
import { count } from "../ui/text.js";
import { action, deleteButton, warnings } from "../ui/widgets.js";

/** @import { Audit, StoredImage, Suspect } from "../replies.d.ts" */

const PAGE_SIZE = 20;

/** A tile over what `render` makes of the reference as it is now. @param {string} database @param {string} id @param {(reference: StoredImage) => unknown} render */
async function card(database, id, render) {
  const current = async () => {
    try {
      return render(await readReference({ database, id }));
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) return h("small", "Deleted");
      throw error;
    }
  };
  const tile = referenceTile(database, id, h("span.file", id));
  return h("div.finding", tile, await drawnLive(() => revisionOf(database), current));
}

/** @param {string} database @param {Suspect} suspect */
const suspectCard = (database, { id, label, suggested }) =>
  card(database, id, (reference) => {
    const labelAs = (/** @type {string} */ name) => () => changeReferences(database, [id], { label: name });
    if (reference.label === label)
      return [h("small", `Labelled ${label}`), action(h("span", `Change to ${suggested}`), labelAs(suggested))];
    return [h("small.mended", `Now ${reference.label ?? "without a label"}`), action("Undo", labelAs(label), "quiet")];
  });

/** @param {Audit} audit @param {string[]} ids */
async function duplicateGroup({ database, exact_duplicates: exact }, ids) {
  const identical = exact.some((group) => ids.every((id) => group.includes(id)));
  const member = (/** @type {string} */ id) =>
    card(database, id, ({ label }) => [
      h("small", label ?? "No label"),
      deleteButton(
        id,
        "The others in its group stay.",
        () => deleteReferences(database, [id]),
        () => {},
      ),
    ]);
  return h(
    "div.card.stack",
    h("small", identical ? "Identical" : "Nearly the same"),
    await paged("div.tiles", ids, member),
  );
}

/** @template Item @param {string} selector @param {Item[]} items @param {(item: Item) => Promise<HTMLElement>} render */
async function paged(selector, items, render) {
  const [list, row] = [h(selector), h("div.row")];
  const more = async () => {
    list.append(
      ...(await Promise.all(items.slice(list.children.length, list.children.length + PAGE_SIZE).map(render))),
    );
    fill(row, list.children.length < items.length && action("Show more", more));
  };
  await more();
  return [list, row];
}

/** @param {Audit} audit */
export async function auditReport(audit) {
  const { database, suspect_labels: suspects, duplicates } = audit;
  const title = (/** @type {string} */ text, /** @type {string} */ note) => h("div", h("h2", text), h("p.muted", note));
  return [
    warnings(audit.notes),
    title(
      "Suspect labels",
      suspects.length
        ? `${suspects.length} among ${count(audit.image_count, "reference")}, likeliest first.`
        : "None was found.",
    ),
    await paged("div.tiles", suspects, (suspect) => suspectCard(database, suspect)),
    title("Duplicates", duplicates.length ? `${count(duplicates.length, "group")}.` : "None was found."),
    await paged("div.groups", duplicates, (ids) => duplicateGroup(audit, ids)),
  ];
}
