// @ts-check
// The model that the page asks, and whether it is behind its references.

import { json } from "../service/api.js";
import { failureOf, jobBar } from "../service/jobs.js";
import { isActive, live, modelNamed, state, sync } from "../service/state.js";
import { h } from "../ui/dom.js";
import { action, field, options, problem } from "../ui/widgets.js";

/** @import { ModelVersion } from "../replies.d.ts" */

const SLOT = "texcore-model";

/** @returns {ModelVersion | undefined} */
export const chosenModel = () => modelNamed(sessionStorage.getItem(SLOT)) ?? state.models[0];

/** The newest version is kept by its name, so that the choice moves on when it is trained again. @param {string} title */
export function chooseModel(title) {
  const model = modelNamed(title);
  sessionStorage.setItem(SLOT, model && model === modelNamed(model.name) ? model.name : title);
}

/** Changes to a model of that database, if there is one. @param {string} database */
export function preferModelOf(database) {
  const fitting = state.models.find((model) => model.database === database);
  if (fitting && chosenModel()?.database !== database) chooseModel(fitting.model);
}

/** Starts the next version, with the same settings. @param {ModelVersion} model */
export function trainAgain({ name, database, method, params, seed }) {
  sessionStorage.setItem(SLOT, name);
  return json({ path: "/models", json: { name, database, method, params, seed } });
}

/** @param {ModelVersion} model */
const laterTraining = (model) =>
  state.jobs.find(
    (job) =>
      job.kind === "training" && job.subject === model.name && (isActive(job) || job.created_at > model.created_at),
  );

/** Says when the model has not learned from its database as that now is, and offers to train it. @param {() => ModelVersion | undefined} modelOf */
export function staleNotice(modelOf) {
  const select = (model = modelOf()) =>
    model && [model.model, model.stale, laterTraining(model)?.id, laterTraining(model)?.state];
  return live(select, (model = modelOf()) => {
    if (!model || model !== modelNamed(model.name)) return null;
    const job = laterTraining(model);
    if (job && isActive(job)) return jobBar(`Training ${model.name}`, job);
    const text = `The references have changed since ${model.model} learned its classes.`;
    return [
      job?.state === "failed" && problem(new Error(`Training again failed. ${failureOf(job).message}`)),
      model.stale &&
        h(
          "div.notice.row.apart",
          h("span", text),
          action("Train again", () => trainAgain(model)),
        ),
    ];
  });
}

/** @param {ModelVersion[]} models */
export const modelOptions = (models) => models.map(({ model, method }) => [model, `${model} · ${method}`]);

export function modelField() {
  const render = () => {
    const onchange = () => {
      chooseModel(select.value);
      sync();
    };
    const select = h("select", { onchange }, options(modelOptions(state.models), chosenModel()?.model));
    return state.models.length > 0 && field("Model", select);
  };
  return live(() => [state.models.map(({ model }) => model), chosenModel()?.model], render);
}
