// @ts-check
// The Quality view: evaluating a model on a database, and auditing a database's labels.

import { chosenModel, modelOptions } from "../picture/model-choice.js";
import { json } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { databasesWithImages, modelNamed, state } from "../service/state.js";
import { h } from "../ui/dom.js";
import { forgetDraft, withDraft } from "../ui/drafts.js";
import { heading, needsModel, pageWithSidebar } from "../ui/layout.js";
import { go, link } from "../ui/navigation.js";
import { field, form, options } from "../ui/widgets.js";
import { auditReport } from "./audit.js";
import { evaluationReport } from "./evaluation.js";
import { reportOf, reportsSidebar } from "./reports.js";

const KINDS = {
  evaluation: {
    title: "Evaluate a model",
    about: "Scores a model on labelled images, and shows its mistakes. Use images that it was not trained on.",
    button: "Run evaluation",
    report: evaluationReport,
  },
  audit: {
    title: "Audit labels",
    about: "Finds references whose label is likely to be wrong, and duplicates.",
    button: "Run audit",
    report: auditReport,
  },
};

/** @param {keyof typeof KINDS} kind @param {string | undefined} wanted The model. */
function startForm(kind, wanted) {
  const [{ title, about, button }, databases] = [KINDS[kind], databasesWithImages()];
  if (!state.models.length || !databases.length) return needsModel("chart", about);
  if (wanted) forgetDraft(kind);
  const likelyDatabase = () => {
    const own = modelNamed(model.value)?.database;
    return (kind === "evaluation" && databases.findLast((name) => name !== own)) || own || databases[0];
  };
  const onchange = () => (database.value = likelyDatabase());
  const model = h("select", { onchange }, options(modelOptions(state.models), wanted ?? chosenModel()?.model));
  const database = h("select", options(databases, likelyDatabase()));
  const call = () => ({ path: `/${kind}s`, json: { model: model.value, database: database.value } });
  const run = async () => go("quality", { job: (await json(call())).id });
  const fields = h("div.fields", field("Model", model), field("Database", database));
  return [heading(title, about), withDraft(kind, form(fields, button, run, curlButton(call)))];
}

/** @param {Record<string, string>} query */
export async function qualityView(query) {
  const kindOf = (/** @type {string} */ name) => (name === "audit" ? "audit" : "evaluation");
  const adding = Object.keys(KINDS).map((kind) => ({
    href: link("quality", { new: kind }),
    title: `New ${kind}`,
    current: !query.job && kind === kindOf(query.new),
  }));
  const body = query.job
    ? reportOf(
        query.job,
        (job) => link("quality", { new: job.kind }),
        async (job) => ({ body: await KINDS[kindOf(job.kind)].report(job.result) }),
      )
    : startForm(kindOf(query.new), query.model);
  return pageWithSidebar(
    ...(await Promise.all([reportsSidebar("Reports", "quality", Object.keys(KINDS), adding, query.job), body])),
  );
}
