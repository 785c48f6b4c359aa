// @ts-check
// The Jobs view, and the masthead's sign of what is running or has failed.

import { failureOf, jobBar } from "../service/jobs.js";
import { isActive, live, state } from "../service/state.js";
import { h } from "../ui/dom.js";
import { heading } from "../ui/layout.js";
import { link } from "../ui/navigation.js";
import { sentence, when } from "../ui/text.js";
import { problem } from "../ui/widgets.js";

/** @import { Job } from "../replies.d.ts" */

const SEEN = "texcore-failures-seen";

/** @type {Record<string, (job: Job) => string>} */
const LINKS = {
  archive: (job) => link("references", { database: job.subject }),
  training: (job) => link("models", { job: job.id }),
  comparison: (job) => link("compare", { job: job.id }),
  evaluation: (job) => link("quality", { job: job.id }),
  audit: (job) => link("quality", { job: job.id }),
};

const failures = () => state.jobs.filter((job) => job.state === "failed").map((job) => job.id);

/** @param {Job} job */
function row(job) {
  const title = `${job.kind === "archive" ? "Import" : sentence(job.kind)} · ${job.subject}`;
  if (isActive(job)) return h("li", jobBar(title, job));
  const name = job.kind in LINKS ? h("a", { href: LINKS[job.kind](job) }, title) : h("span", title);
  const note = [job.description, sentence(job.state), when(job.ended_at)].filter(Boolean).join(" · ");
  return h("li.stack", h("div.row.apart", name, h("small", note)), job.error && problem(failureOf(job)));
}

export async function activityView() {
  const list = () => {
    localStorage.setItem(SEEN, failures().join());
    document.querySelector(".masthead .badge.bad")?.remove();
    return state.jobs.length ? h("ul.rows", state.jobs.map(row)) : h("p.muted", "There has been no job yet.");
  };
  const title = heading("Jobs", "The newest 100, whoever started them. They carry on if you close the page.");
  const rows = live(() => state.jobs.map((job) => [job.id, job.state]), list);
  return h("div.page.narrow.stack.loose", title, rows);
}

/** @param {HTMLElement} masthead */
export function showActivityIn(masthead) {
  const running = () => state.jobs.filter(isActive).length;
  const badges = () => {
    const failed = failures().filter((id) => !localStorage.getItem(SEEN)?.includes(id)).length;
    return [
      running() > 0 && h("span.badge", `${running()} running`),
      failed > 0 && h("span.badge.bad", `${failed} failed`),
    ];
  };
  const outage = () =>
    !state.reachable && h("p.outage", "The service is not answering. What is shown may be out of date.");
  masthead.querySelector('[href="#jobs"]')?.append(live(() => [running(), failures()], badges));
  masthead.after(live(() => state.reachable, outage));
}
