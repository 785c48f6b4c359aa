// Sending folders, archives and loose images to a database. All go as archives, so the service's rules apply.

import { json, route } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { follow, progressBar } from "./jobs.js";
import { tar } from "./tar.js";
import { count } from "./text.js";
import { dialog, field, problem } from "./widgets.js";

const ARCHIVE = /\.(zip|tar|tgz|tbz2?|txz|tar\.\w+)$/i;
const NATURAL = new Intl.Collator("en", { numeric: true });
const isLoose = (entry) => !entry.path.includes("/");
const isArchive = (entry) => isLoose(entry) && ARCHIVE.test(entry.path);

/** By database, the element that shows its latest import. It outlives the view, as an upload does. */
const places = new Map();

export function importPlace(database) {
  if (!places.has(database)) places.set(database, h("div.stack", { "aria-live": "polite" }));
  return places.get(database);
}

/** A name for a new database, from what was dropped. */
export function suggestedName(entries, taken) {
  const tops = new Set(entries.map((entry) => entry.path.split("/")[0].replace(ARCHIVE, "")));
  const source = tops.size === 1 && (!isLoose(entries[0]) || isArchive(entries[0])) ? [...tops][0] : "";
  const words = source.normalize("NFC").match(/[\p{L}\p{N}_]+/gu);
  const stem = words?.join("-").slice(0, 90) ?? "textures";
  let name = stem;
  for (let number = 2; taken.includes(name); number++) name = `${stem}-${number}`;
  return name;
}

/**
 * Each archive to send, as a file or as the entries to pack. Null if the user backs out.
 * Loose images have no folder to name their class, so the user is asked.
 */
export async function archivesOf(entries, currentLabel) {
  if (!entries.length) throw new Error("That folder is empty.");
  let rest = entries.filter((entry) => !isArchive(entry));
  if (rest.length && rest.every(isLoose)) {
    const input = h("input", { value: currentLabel, pattern: "[^\\/]*", title: "A label without a slash" });
    const body = field("Label", input, "Leave it empty for images that are only to be found as matches.");
    const label = await dialog(`Add ${count(rest.length, "file")}`, body, "Add", () => input.value.trim());
    if (label === null) return null;
    if (label) rest = rest.map(({ path, file }) => ({ path: `${label}/${path}`, file }));
  }
  rest.sort((one, other) => NATURAL.compare(one.path, other.path));
  return [...entries.filter(isArchive).map((entry) => entry.file), ...(rest.length ? [rest] : [])];
}

function summary({ imported, skipped, skipped_count: skips }) {
  const reasons = skipped.map(({ name, reason }) => h("li", h("strong", name), " ", reason));
  return h(
    "div.notice.good",
    `Added ${count(imported, "reference")}.`,
    skips > 0 && h("details", h("summary", `Skipped ${count(skips, "file")}`), h("ul.skips", reasons)),
  );
}

function conclude(place, notice) {
  const dismiss = h("button.quiet", { "aria-label": "Dismiss", onclick: () => place.remove() }, icon("cross"));
  fill(place, h("div.outcome", notice, dismiss));
}

const watched = new Set();

/** Shows an archive's job, unless it is on show already. Resolves to whether it was new. */
export async function watchImport(database, job, place = importPlace(database).appendChild(h("div"))) {
  if (watched.has(job.id)) {
    place.remove();
    return false;
  }
  watched.add(job.id);
  try {
    conclude(place, summary(await follow(place, "Reading images", job, { whileAway: true })));
  } catch (error) {
    conclude(place, problem(error));
  }
  return true;
}

async function upload(database, source, place) {
  const controller = new AbortController();
  const { signal } = controller;
  const step = (title) => progressBar(place, title, () => controller.abort(new Error("Cancelled.")));
  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  try {
    const archive = Array.isArray(source) ? await tar(source, step("Packing files"), signal) : source;
    const call = { path: route`/databases/${database}/archives`, form: { archive } };
    return await json(call, { onUpload: step("Uploading"), signal });
  } finally {
    removeEventListener("beforeunload", warn);
  }
}

export async function importArchives(database, archives) {
  const list = importPlace(database);
  for (const outcome of list.querySelectorAll(".outcome")) outcome.parentNode.remove();
  for (const source of archives) {
    const place = list.appendChild(h("div"));
    try {
      await watchImport(database, await upload(database, source, place), place);
    } catch (error) {
      conclude(place, problem(error));
    }
  }
}
