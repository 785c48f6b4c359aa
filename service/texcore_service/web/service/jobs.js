// @ts-check
// Jobs as they are shown: their progress, their end, and the lists of those that make reports.

import { fill, h } from "../ui/dom.js";
import { action } from "../ui/widgets.js";
import { json, Refusal, remove, route, send } from "./api.js";
import { drawnLive, isActive, live, state, sync } from "./state.js";

/** @import { Job } from "../replies.d.ts" */

const RETRY_MS = 2000;
const CANCELLED = { status: 0, code: "cancelled", detail: "Cancelled." };

/** The error of a job that failed or was cancelled. @param {Job} job */
export function failureOf(job) {
  const { status, code, detail } = job.error ?? CANCELLED;
  return new Refusal(status, code, detail);
}

/** @param {string} id @returns {Promise<Job>} With its result. */
export const readJob = (id) => json(route`/jobs/${id}`);

/** @param {string} id */
export const deleteJob = (id) => remove(route`/jobs/${id}`);

/** @param {string} id */
const listed = (id) => state.jobs.find((job) => job.id === id);

/**
 * Puts a bar in `place`, and gives the function that moves it. A null share means waiting.
 * @param {HTMLElement} place @param {string} title @param {() => unknown} cancel
 * @returns {(share: number | null, text?: string) => void}
 */
export function progressBar(place, title, cancel) {
  const [bar, note] = [h("progress", { "aria-label": title }), h("span.muted")];
  fill(place, h("div.job", h("div.row", h("strong", title), note, action("Cancel", cancel, "quiet")), bar));
  return (share, text = `${Math.floor((share ?? 0) * 100)}%`) => {
    if (share === null) bar.removeAttribute("value");
    else bar.value = share;
    note.textContent = text;
  };
}

/** A bar that follows the job in the shared state. @param {string} title @param {Job} job */
export function jobBar(title, job) {
  const place = h("div");
  const show = progressBar(place, title, () => send({ path: route`/jobs/${job.id}/cancel`, method: "POST" }));
  const move = () => {
    const { state: stage, progress } = listed(job.id) ?? job;
    if (stage === "queued") show(null, "Waiting for a worker");
    else show(progress);
  };
  place.append(live(() => [listed(job.id)], move));
  return place;
}

/** Waits for the job, then gives its result or throws its error. @param {Job} job */
export async function resultOf(job) {
  while (isActive(job) || !("result" in job)) {
    try {
      job = await json(route`/jobs/${job.id}?wait=2`);
    } catch (error) {
      if (!(error instanceof Refusal) || (error.status && error.status < 500)) throw error;
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
  await sync();
  if (job.state === "succeeded") return job.result;
  throw failureOf(job);
}

/** As `resultOf`, with a bar in `place` meanwhile. @param {HTMLElement} place @param {string} title @param {Job} job */
export async function follow(place, title, job) {
  const bar = place.appendChild(jobBar(title, job));
  try {
    return await resultOf(job);
  } finally {
    bar.remove();
  }
}

/** What `render` makes of the job, again whenever its state changes. @param {string} id @param {(job: Job) => unknown} render */
export const liveJob = (id, render) =>
  drawnLive(
    () => [listed(id)?.state],
    async () => render(await readJob(id)),
  );

/** Picks what changes when a job of these kinds starts or ends. @param {string[]} kinds */
export const jobStates = (...kinds) =>
  state.jobs.filter((job) => kinds.includes(job.kind)).map((job) => [job.id, job.state]);
