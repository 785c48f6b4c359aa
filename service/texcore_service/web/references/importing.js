// @ts-check
// Sending folders, archives and loose images to a database. All go as archives, first as a dry run.

import { json, route } from "../service/api.js";
import { progressBar } from "../service/jobs.js";
import { state, sync } from "../service/state.js";
import { fill, h } from "../ui/dom.js";
import { unusedName } from "../ui/text.js";
import { problem } from "../ui/widgets.js";
import { tar } from "./tar.js";

/** @typedef {{ path: string, file: File }} Entry */
/** @typedef {Record<string, unknown>} Corrections Fields of `POST /databases/{name}/archives`. */

const ARCHIVE = /\.(zip|tar|tgz|tbz2?|txz|tar\.\w+)$/i;
const NATURAL = new Intl.Collator("en", { numeric: true });
const isLoose = (/** @type {Entry} */ entry) => !entry.path.includes("/");
const isArchive = (/** @type {Entry} */ entry) => isLoose(entry) && ARCHIVE.test(entry.path);
const slot = (/** @type {string} */ jobId) => `texcore-dry-run:${jobId}`;

/** @type {Map<string, HTMLElement>} */
const uploads = new Map();

/** The element that shows a database's uploads. It outlives the view, as they do. @param {string} database @returns {HTMLElement} */
export function uploadsInto(database) {
  const element = uploads.get(database) ?? h("div.stack");
  uploads.set(database, element);
  return element;
}

/** A name for a new database, from what was dropped. @param {Entry[]} entries */
export function suggestedName(entries) {
  const tops = new Set(entries.map((entry) => entry.path.split("/")[0].replace(ARCHIVE, "")));
  const source = tops.size === 1 && (!isLoose(entries[0]) || isArchive(entries[0])) ? [...tops][0] : "";
  return unusedName(
    source,
    state.databases.map(({ name }) => name),
  );
}

/** Null unless the job is a dry run that this browser started. @param {string} jobId @returns {Corrections | null} */
export const correctionsOf = (jobId) => JSON.parse(localStorage.getItem(slot(jobId)) ?? "null");

/** @param {string} jobId */
export const forgetCorrections = (jobId) => localStorage.removeItem(slot(jobId));

/** @param {string} database @param {object} form @param {object} [options] */
export const sendArchive = (database, form, options) =>
  json({ path: route`/databases/${database}/archives`, form }, options);

/** @param {string} database @param {{ archive: File } | { dry_run_id: string }} source @param {Corrections} corrections @param {object} [options] */
export async function dryRun(database, source, corrections, options) {
  const job = await sendArchive(database, { ...source, ...corrections, dry_run: true }, options);
  localStorage.setItem(slot(job.id), JSON.stringify(corrections));
  await sync();
  return job;
}

/** @param {string} database @param {File | Entry[]} source @param {Corrections} corrections @param {HTMLElement} place */
async function upload(database, source, corrections, place) {
  const controller = new AbortController();
  const { signal } = controller;
  const step = (/** @type {string} */ title) =>
    progressBar(place, title, () => controller.abort(new Error("Cancelled. Nothing was added.")));
  const warn = (/** @type {Event} */ event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  try {
    const archive = Array.isArray(source) ? await tar(source, step("Packing files"), signal) : source;
    await dryRun(database, { archive }, corrections, { onUpload: step("Uploading"), signal });
  } finally {
    removeEventListener("beforeunload", warn);
  }
}

/** @param {string} database @param {Entry[]} entries @param {string} [label] The class of them all. */
export async function startImport(database, entries, label) {
  if (!entries.length) throw new Error("That folder is empty.");
  const rest = entries.filter((entry) => !isArchive(entry)).sort((one, other) => NATURAL.compare(one.path, other.path));
  const list = uploadsInto(database);
  for (const notice of list.querySelectorAll(".notice")) notice.parentElement?.remove();
  for (const source of [...entries.filter(isArchive).map((entry) => entry.file), ...(rest.length ? [rest] : [])]) {
    const place = list.appendChild(h("div"));
    await upload(database, source, { label }, place).then(
      () => place.remove(),
      (error) => fill(place, problem(error)),
    );
  }
}
