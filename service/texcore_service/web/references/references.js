// @ts-check
// The References view: databases, their classes, and their images.

import { json, listPage, remove, route } from "../service/api.js";
import { drawnLive, live, revisionOf, state } from "../service/state.js";
import { thumbnail } from "../service/thumbnails.js";
import { h } from "../ui/dom.js";
import { forgetDraft, withDraft } from "../ui/drafts.js";
import { acceptDrops, fileButton } from "../ui/files.js";
import { icon } from "../ui/icons.js";
import { heading, pageWithSidebar, sidebar } from "../ui/layout.js";
import { go, link } from "../ui/navigation.js";
import { classCount, count } from "../ui/text.js";
import { action, deleteButton, field, toastError } from "../ui/widgets.js";
import { readDatabase, renameClass } from "./editing.js";
import { referenceGrids } from "./grid.js";
import { importsInto } from "./import-reports.js";
import { startImport, suggestedName } from "./importing.js";

/** @import { ClassCount, Database } from "../replies.d.ts" */
/** @import { Entry } from "./importing.js" */

const LAYOUT = "fabrics/\n  linen/\n    a.png\n    b.tif\n  wool/\n    c.jpg\n    c.mask.png";

/** @param {(entries: Entry[]) => unknown} take @param {"large" | "small"} size @param {string} text */
function dropZone(take, size, text = "Drop a folder, a zip or tar archive, or images") {
  const buttons = h(
    "div.row",
    fileButton("Choose a folder", take, { webkitdirectory: true }, size === "large" ? "primary" : "plain"),
    fileButton("Choose files", take, { multiple: true }),
  );
  return h(`div.drop.${size}`, icon("upload"), h("p", text), buttons);
}

function newDatabase() {
  const input = h("input", { placeholder: "The folder’s name", maxlength: 100 });
  const create = async (/** @type {Entry[]} */ entries) => {
    if (!entries.length) throw new Error("That folder is empty.");
    const { name } = await json({ path: "/databases", json: { name: input.value.trim() || suggestedName(entries) } });
    forgetDraft("database");
    go("references", { database: name });
    await startImport(name, entries);
  };
  const take = (/** @type {Entry[]} */ entries) => create(entries).catch(toastError);
  const rules = h(
    "div.stack",
    h("h2", "One folder for each class"),
    h("p.muted", "A folder’s name labels the images in it. One photo of each class is enough to start."),
    h("p.muted", "To use only part of a photo, put a mask or a LabelMe, GeoJSON or COCO file beside it."),
    h("p.muted", "You see what was understood, and can correct it, before anything is stored."),
  );
  const body = h(
    "div.stack.loose",
    heading("New database", "A database holds the reference images that a model learns from and finds again."),
    withDraft("database", h("div.fields", field("Name", input))),
    dropZone(take, "large"),
    h("div.layout", h("pre", LAYOUT), rules),
  );
  return acceptDrops(body, take);
}

/** @param {string} database @param {ClassCount} entry */
function classTile(database, { label, image_count: images }) {
  const cover = async () =>
    `${(await listPage(route`/databases/${database}/images`, { label, limit: 1 })).items[0].thumbnail}?size=320`;
  const href = link("references", { database, label });
  return h("a.tile", { href }, thumbnail(cover), h("strong", label), h("small", count(images, "image")));
}

/** @param {Database} found @param {Record<string, string>} query @param {(length: number) => HTMLElement} grid */
function contents({ name: database, classes, image_count: images }, { label, images: everything }, grid) {
  if (!images) return null;
  if (label || everything || !classes.length) {
    const toClasses = h("a", { href: link("references", { database }) }, "Classes");
    const trail = h("h2", classes.length > 0 && [toClasses, h("span.muted", " / ")], label ?? "All images");
    const length = label ? (classes.find((one) => one.label === label)?.image_count ?? 0) : images;
    const rename = async () => {
      const renamed = await renameClass(database, label);
      if (renamed) location.replace(link("references", { database, label: renamed }));
    };
    return [
      h("div.row.apart", trail, label && length > 0 && action("Rename class…", rename)),
      length ? grid(length) : h("p.muted", "No reference has this label."),
    ];
  }
  const unlabelled = classes.reduce((left, found) => left - found.image_count, images);
  const toImages = h("a", { href: link("references", { database, images: "all" }) }, "All images");
  return [
    h(
      "div.row.apart",
      h("h2", "Classes"),
      h("span.muted", unlabelled > 0 && `${unlabelled} with no label · `, toImages),
    ),
    h(
      "div.tiles",
      classes.map((entry) => classTile(database, entry)),
    ),
  ];
}

/** @param {Database} database */
function title({ name, image_count: images, classes }) {
  const consequence = "Its images are deleted. Its models stay, and give no matches.";
  return heading(
    name,
    `${count(images, "image")} · ${classCount(classes)}`,
    deleteButton(
      name,
      consequence,
      () => remove(route`/databases/${name}`),
      () => go("references"),
    ),
    images > 0 && h("a.button.primary", { href: link("models", { train: name }) }, "Train a model"),
  );
}

/** @param {string} name @param {Record<string, string>} query */
async function oneDatabase(name, query) {
  const take = (/** @type {Entry[]} */ entries) => startImport(name, entries, query.label).catch(toastError);
  const { bar, grid } = referenceGrids(name, query.label);
  const zone = dropZone(take, "small", query.label && `Drop images or a folder, to add them to ${query.label}`);
  const part = (/** @type {(database: Database) => unknown} */ render) =>
    drawnLive(
      () => revisionOf(name),
      async () => render(await readDatabase(name)),
    );
  const [head, imports, body] = await Promise.all([
    part(title),
    importsInto(name),
    part((database) => contents(database, query, grid)),
  ]);
  return acceptDrops(h("div.stack.loose", head, imports, zone, body, bar), take);
}

/** @param {Record<string, string>} query */
export async function referencesView(query) {
  const name = "new" in query ? undefined : (query.database ?? state.databases[0]?.name);
  const side = () => {
    const items = state.databases.map((database) => ({
      href: link("references", { database: database.name }),
      title: database.name,
      note: count(database.image_count, "image"),
      current: database.name === name,
    }));
    return sidebar(
      "Databases",
      [{ href: link("references", { new: "" }), title: "New database", current: !name }],
      items,
    );
  };
  return pageWithSidebar(
    live(() => state.databases, side),
    name ? await oneDatabase(name, query) : newDatabase(),
  );
}
