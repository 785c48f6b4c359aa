// The References view: databases, their classes, and their images.

import { json, listAll, listPage, remove, route } from "./api.js";
import { fill, h } from "./dom.js";
import { acceptDrops, fileButton } from "./files.js";
import { icon } from "./icons.js";
import { archivesOf, importArchives, importPlace, suggestedName, watchImport } from "./importing.js";
import { activeJobs } from "./jobs.js";
import { heading, pageWithSidebar } from "./layout.js";
import { currentAddress, go, link, refresh } from "./navigation.js";
import { classCount, count, lastPart } from "./text.js";
import { thumbnail } from "./thumbnails.js";
import { action, deleteButton, field, toastError } from "./widgets.js";

const PAGE_SIZE = 60;
const LAYOUT = "fabrics/\n  linen/\n    a.png\n    b.tif\n  wool/\n    c.jpg\n    c.mask.png";

const imagesPath = (database) => route`/databases/${database}/images`;

function refreshIfShown() {
  const { view, query } = currentAddress();
  if (view === "references" && !("new" in query)) refresh();
}

/** Imports dropped or chosen files. `destination` gives the database's name, once there is something to send. */
function importHandler(destination, label) {
  return async (entries) => {
    try {
      const archives = await archivesOf(entries, label);
      if (!archives) return;
      const database = await destination(entries);
      await importArchives(database, archives);
      refreshIfShown();
    } catch (error) {
      toastError(error);
    }
  };
}

function dropZone(take, size) {
  const buttons = h(
    "div.row",
    fileButton("Choose a folder", take, { webkitdirectory: true }, size === "large" ? "primary" : "plain"),
    fileButton("Choose files", take, { multiple: true }),
  );
  return h(`div.drop.${size}`, icon("upload"), h("p", "Drop a folder, a zip or tar archive, or images"), buttons);
}

function newDatabase(taken) {
  const input = h("input", { placeholder: "The folder’s name", maxlength: 100 });
  const take = importHandler(async (entries) => {
    const wanted = input.value.trim() || suggestedName(entries, taken);
    const { name } = await json({ path: "/databases", json: { name: wanted } });
    go("references", { database: name });
    return name;
  });
  const rules = h(
    "div.stack",
    h("h2", "One folder for each class"),
    h("p.muted", "A folder’s name labels the images in it. One photo of each class is enough to start."),
    h("p.muted", "To use only part of a photo, put a mask or a LabelMe, GeoJSON or COCO file beside it."),
  );
  const body = h(
    "div.stack.loose",
    heading("New database", "A database holds the reference images that a model learns from and finds again."),
    h("div.fields", field("Name", input)),
    dropZone(take, "large"),
    h("div.layout", h("pre", LAYOUT), rules),
  );
  return acceptDrops(body, take);
}

function classCard(database, { label, image_count: images }) {
  const cover = async () =>
    `${(await listPage(imagesPath(database), { label, limit: 1 })).items[0].thumbnail}?size=320`;
  const href = link("references", { database, label });
  return h("a.tile", { href }, thumbnail(cover), h("strong", label), h("small", count(images, "image")));
}

function imageCard(database, { id, label, thumbnail: path }, captioned) {
  const forget = () => remove(route`/databases/${database}/images/${id}`);
  const button = deleteButton(
    id,
    "It will no longer be found as a match. Models keep what they learned.",
    forget,
    refresh,
  );
  Object.assign(fill(button, icon("cross")), { ariaLabel: `Delete ${id}`, title: "Delete" });
  const href = link("picture", { database, id });
  const captions = [h("span.file", lastPart(id)), captioned && h("small", label ?? "No label")];
  return h("div.deletable", h("a.tile", { href, title: id }, thumbnail(path), captions), button);
}

async function imageGrid(database, label) {
  const grid = h("div.tiles");
  let cursor;
  const load = async () => {
    const found = await listPage(imagesPath(database), { limit: PAGE_SIZE, ...(label && { label }) }, cursor);
    grid.append(...found.items.map((image) => imageCard(database, image, !label)));
    cursor = found.next_cursor;
    more.hidden = !cursor;
  };
  const more = action("Show more", load);
  await load();
  return [grid, h("div.row", more)];
}

async function contents({ name: database, classes, image_count: images }, { label, images: everything }) {
  if (!images) return null;
  const toClasses = h("a", { href: link("references", { database }) }, "Classes");
  if (label || everything || !classes.length) {
    const trail = h("h2", classes.length > 0 && [toClasses, h("span.muted", " / ")], label ?? "All images");
    return [trail, await imageGrid(database, label)];
  }
  const unlabelled = classes.reduce((left, found) => left - found.image_count, images);
  const toImages = h("a", { href: link("references", { database, images: "all" }) }, "All images");
  return [
    h(
      "div.row.apart",
      h("h2", "Classes"),
      h("span.muted", unlabelled > 0 && `${unlabelled} with no label · `, toImages),
    ),
    h("div.tiles", classes.map(classCard.bind(null, database))),
  ];
}

async function oneDatabase(name, query) {
  const path = route`/databases/${name}`;
  const [database, jobs] = await Promise.all([json(path), activeJobs("archive")]);
  for (const job of jobs.filter((job) => job.subject === name)) {
    watchImport(name, job).then((watched) => watched && refreshIfShown());
  }
  const forget = () => remove(path).then(() => fill(importPlace(name)));
  const take = importHandler(() => name, query.label);
  const body = h(
    "div.stack.loose",
    heading(
      name,
      `${count(database.image_count, "image")} · ${classCount(database.classes)}`,
      deleteButton(name, "Its images are deleted. Its models stay, and give no matches.", forget, () =>
        go("references"),
      ),
      database.image_count > 0 && h("a.button.primary", { href: link("models", { train: name }) }, "Train a model"),
    ),
    importPlace(name),
    dropZone(take, "small"),
    await contents(database, query),
  );
  return acceptDrops(body, take);
}

export async function referencesView(query) {
  const databases = await listAll("/databases");
  const names = databases.map((database) => database.name);
  const name = "new" in query ? undefined : (query.database ?? names[0]);
  const items = databases.map((database) => ({
    href: link("references", { database: database.name }),
    title: database.name,
    note: count(database.image_count, "image"),
    current: database.name === name,
  }));
  const adding = { href: link("references", { new: "" }), title: "New database", current: !name };
  return pageWithSidebar("Databases", adding, items, name ? await oneDatabase(name, query) : newDatabase(names));
}
