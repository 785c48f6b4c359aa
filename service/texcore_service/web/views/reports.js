// @ts-check
// Jobs that end in a report: their list, and the page around one.

import { listPage } from "../service/api.js";
import { deleteJob, failureOf, jobBar, jobStates, liveJob } from "../service/jobs.js";
import { drawnLive, isActive } from "../service/state.js";
import { h } from "../ui/dom.js";
import { heading, sidebar } from "../ui/layout.js";
import { link } from "../ui/navigation.js";
import { sentence, when } from "../ui/text.js";
import { deleteButton, problem } from "../ui/widgets.js";

/** @import { Job } from "../replies.d.ts" */

/**
 * The newest 100 of each kind, which other kinds cannot crowd out.
 * @param {string} label @param {string} view @param {string[]} kinds @param {object[]} adding @param {string | undefined} currentId
 */
export function reportsSidebar(label, view, kinds, adding, currentId) {
  const entry = (/** @type {Job} */ job) => ({
    href: link(view, { job: job.id }),
    title: kinds.length > 1 ? sentence(job.kind) : job.subject,
    note: [job.description, job.state === "succeeded" ? when(job.created_at) : sentence(job.state)],
    current: job.id === currentId,
  });
  const render = async () => {
    const pages = await Promise.all(kinds.map((kind) => listPage("/jobs", { kind })));
    const jobs = pages
      .flatMap((page) => page.items)
      .sort((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at));
    return sidebar(label, adding, jobs.map(entry));
  };
  return drawnLive(() => jobStates(...kinds), render);
}

/**
 * The job's progress, its failure, or what `outcome` makes of its result.
 * @param {string} id @param {(job: Job) => string} formAddress Where such a job is started.
 * @param {(job: Job) => Promise<{ buttons?: unknown, body: unknown }>} outcome
 */
export const reportOf = (id, formAddress, outcome) =>
  liveJob(id, async (job) => {
    const title = `${sentence(job.kind)}: ${job.subject}`;
    if (isActive(job))
      return [heading(title, "It carries on if you leave this page."), jobBar(sentence(job.kind), job)];
    const note = [job.description, when(job.created_at)].filter(Boolean).join(" · ");
    const leave = () => location.replace(formAddress(job));
    const button = deleteButton(
      `this ${job.kind}`,
      "It goes from the list, with any report.",
      () => deleteJob(id),
      leave,
    );
    if (job.state !== "succeeded") {
      return [
        heading(title, note, button, h("a.button", { href: formAddress(job) }, "Back to the form")),
        problem(failureOf(job)),
      ];
    }
    const { buttons, body } = await outcome(job);
    return [heading(title, note, button, buttons), body];
  });
