// Following a job, with a progress bar that can cancel it.

import { json, listAll, Refusal, route, send } from "./api.js";
import { fill, h } from "./dom.js";
import { action } from "./widgets.js";

const RETRY_MS = 2000;
const CANCELLED = { status: 0, code: "cancelled", detail: "Cancelled." };

export const isActive = (job) => job.state === "queued" || job.state === "running";

/** The error of a job that failed or was cancelled. */
export function failureOf(job) {
  const { status, code, detail } = job.error ?? CANCELLED;
  return new Refusal(status, code, detail);
}

export async function activeJobs(kind) {
  const lists = await Promise.all(["queued", "running"].map((state) => listAll("/jobs", { kind, state })));
  return [...new Map(lists.flat().map((job) => [job.id, job])).values()];
}

/** Puts a bar in `place`, and gives the function that moves it. A null share means waiting. */
export function progressBar(place, title, cancel) {
  const [bar, state] = [h("progress", { "aria-label": title }), h("span.muted")];
  fill(place, h("div.job", h("div.row", h("strong", title), state, action("Cancel", cancel, "quiet")), bar));
  return (share, text = `${Math.floor(share * 100)}%`) => {
    if (share === null) bar.removeAttribute("value");
    else bar.value = share;
    state.textContent = text;
  };
}

/**
 * Shows the job in `place` until it ends, then gives its result or throws its error.
 * If `place` leaves the page, the job runs on, but unless `whileAway` the promise never settles.
 */
export async function follow(place, title, job, { whileAway = false } = {}) {
  const path = route`/jobs/${job.id}`;
  const show = progressBar(place, title, () => send({ path: `${path}/cancel`, method: "POST" }));
  while (isActive(job) || !("result" in job)) {
    if (job.state === "queued") show(null, "Waiting for a worker");
    else show(job.progress);
    try {
      job = await json(`${path}?wait=0.5`);
    } catch (error) {
      if (error.status && error.status < 500) throw error;
      show(null, "Reconnecting");
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    if (!place.isConnected && !whileAway) return new Promise(() => {});
  }
  fill(place);
  if (job.state === "succeeded") return job.result;
  throw failureOf(job);
}
