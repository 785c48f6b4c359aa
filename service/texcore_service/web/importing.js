// Sending folders, archives and loose images to a database. All go as archives, so the service's rules apply.

import { json, route } from "./api.js";
import { count, fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { follow, progressBar } from "./jobs.js";
import { tar } from "./tar.js";
import { dialog, field, problem } from "./widgets.js";

const ARCHIVE = /\.(zip|tar|tgz|tbz2?|txz|tar\.\w+)$/i;
const isLoose = (entry) => !entry.path.includes("/");
const isArchive = (entry) => isLoose(entry) && ARCHIVE.test(entry.path);
const warnOnLeaving = (event) => event.preventDefault();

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

/** The archives to send, or null if the user backs out. Loose images have no folder to name their class. */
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
  rest.sort((one, other) => one.path.localeCompare(other.path, "en", { numeric: true }));
  return [...entries.filter(isArchive).map((entry) => entry.file), ...(rest.length ? [tar(rest)] : [])];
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
  if (watched.has(job.id)) return false;
  watched.add(job.id);
  try {
    conclude(place, summary(await follow(place, "Reading images", job, { whileAway: true })));
  } catch (error) {
    conclude(place, problem(error));
  }
  return true;
}

export async function importArchives(database, archives) {
  const list = fill(importPlace(database));
  for (const archive of archives) {
    const [place, upload] = [list.appendChild(h("div")), new AbortController()];
    const onUpload = progressBar(place, "Uploading", () => upload.abort(new Error("Cancelled.")));
    const call = { path: route`/databases/${database}/archives`, form: { archive } };
    addEventListener("beforeunload", warnOnLeaving);
    try {
      const sent = json(call, { onUpload, signal: upload.signal });
      await watchImport(database, await sent.finally(() => removeEventListener("beforeunload", warnOnLeaving)), place);
    } catch (error) {
      conclude(place, problem(error));
    }
  }
}
