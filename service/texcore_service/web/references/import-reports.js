// @ts-check
// A database's imports, read from the service's jobs: those under way, dry runs that wait, and how the last ones ended.

import { failureOf, jobBar, readJob } from "../service/jobs.js";
import { drawnLive, isActive, state, sync } from "../service/state.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { count, when } from "../ui/text.js";
import { action, warnings } from "../ui/widgets.js";
import { discardDryRun, planCard, skips } from "./import-plan.js";
import { correctionsOf, uploadsInto } from "./importing.js";

/** @import { ImportResult, Job } from "../replies.d.ts" */

const MAX_REPORTS = 3;
const slot = (/** @type {string} */ database) => `texcore-imports-dismissed:${database}`;

/** @param {ImportResult} result */
function summary(result) {
  const parts = [
    `Added ${count(result.imported, "reference")}.`,
    result.replaced > 0 && `${result.replaced} of them replaced another.`,
    result.unchanged > 0 && `${result.unchanged} had been stored before.`,
  ];
  return [h("p", parts.filter(Boolean).join(" ")), warnings(result.warnings ?? []), skips(result, "Skipped")];
}

/** @param {Job} job */
function interruption(job) {
  const kept = job.result?.imported ?? 0;
  const stored = kept
    ? `${count(kept, "reference")} had been added by then, and ${kept === 1 ? "stays" : "stay"}.`
    : "Nothing was added.";
  return h("p", { role: "alert" }, `${failureOf(job).message} ${stored}`);
}

/** Dismissing a report dismisses the earlier ones too. @param {Job} job */
async function dismiss(job) {
  if (correctionsOf(job.id)) return discardDryRun(job);
  localStorage.setItem(slot(job.subject), job.created_at);
  await sync();
}

/** @param {Job} listed */
async function report(listed) {
  if (isActive(listed))
    return jobBar(correctionsOf(listed.id) ? "Looking through the files" : "Reading images", listed);
  const job = await readJob(listed.id).catch(() => null);
  if (!job || job.result?.dry_run) return job && correctionsOf(job.id) && planCard(job);
  const [tone, body] = job.state === "succeeded" ? ["good", summary(job.result)] : ["bad", interruption(job)];
  const button = Object.assign(
    action(icon("cross"), () => dismiss(job), "quiet"),
    { ariaLabel: "Dismiss" },
  );
  return h("div.outcome", h(`div.notice.${tone}`, body, h("small", when(job.ended_at))), button);
}

/** @param {string} database */
function jobsToShow(database) {
  const created = state.databases.find(({ name }) => name === database)?.created_at ?? 0;
  const since = Math.max(
    ...[created, localStorage.getItem(slot(database)) ?? 0].map((time) => new Date(time).getTime()),
  );
  const jobs = state.jobs.filter((job) => job.kind === "archive" && job.subject === database);
  const waiting = jobs.filter((job) => isActive(job) || correctionsOf(job.id));
  const ended = jobs.filter((job) => !waiting.includes(job) && Date.parse(job.created_at) > since);
  return [...waiting, ...ended.slice(0, MAX_REPORTS)];
}

/** @param {string} database */
export async function importsInto(database) {
  const select = () => jobsToShow(database).map((job) => [job.id, isActive(job), correctionsOf(job.id)]);
  const reports = await drawnLive(select, () => Promise.all(jobsToShow(database).map(report)));
  return h("div.stack.imports", { "aria-live": "polite" }, uploadsInto(database), reports);
}
