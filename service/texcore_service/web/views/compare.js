// The Compare view: running methods against each other, and reading the report.

import { blob, download, json, route } from "../service/api.js";
import { curlButton } from "../service/curl.js";
import { databasesWithImages, state } from "../service/state.js";
import { fill, h, prose } from "../ui/dom.js";
import { withDraft } from "../ui/drafts.js";
import { heading, needsReferences, pageWithSidebar } from "../ui/layout.js";
import { go, link } from "../ui/navigation.js";
import { folded, schemaFields } from "../ui/schema.js";
import { sentence } from "../ui/text.js";
import { action, choiceCards, field, form, options } from "../ui/widgets.js";
import { reportOf, reportsSidebar } from "./reports.js";

function candidate(method) {
  const settings = schemaFields(method.params, { several: true });
  const segmenting = schemaFields(method.segment_params ?? {}, { several: true });
  const forMosaics = h("div.stack", folded(`Segmentation settings of ${method.name}`, segmenting.fields));
  const details = h("div.stack", { hidden: true }, folded(`Settings of ${method.name}`, settings.fields), forMosaics);
  const box = h("input", { type: "checkbox", onchange: () => (details.hidden = !box.checked) });
  const read = () => {
    const used = forMosaics.hidden ? [settings] : [settings, segmenting];
    const [params, grid] = ["values", "grid"].map((part) => Object.assign({}, ...used.map((fields) => fields[part]())));
    return Object.keys({ ...params, ...grid }).length ? { method: method.name, params, grid } : method.name;
  };
  return { box, details, forMosaics, read, card: field(method.name, box, method.summary) };
}

async function comparisonForm() {
  const [databases, { methods }, protocols] = [databasesWithImages(), state, await json("/protocols")];
  if (!databases.length) return needsReferences("chart", "A comparison shows which method suits your own images.");
  const [about, settings, candidates] = [h("p.muted"), h("div"), methods.map(candidate)];
  let params;
  const choose = () => {
    const { name, params: schema } = protocols[protocol.selectedIndex];
    params = schemaFields(schema);
    for (const { forMosaics } of candidates) forMosaics.hidden = name !== "mosaics";
    fill(about, prose(schema.description));
    fill(settings, folded(`Settings of ${name}`, params.fields));
  };
  const database = h("select", options(databases, databases.at(-1)));
  const protocol = h("select", { onchange: choose }, options(protocols.map(({ name }) => [name, sentence(name)])));
  choose();
  const call = () => {
    const chosen = candidates.filter(({ box }) => box.checked).map(({ read }) => read());
    if (!chosen.length) throw new Error("Choose at least one method.");
    const body = { database: database.value, protocol: protocol.value, methods: chosen, params: params.values() };
    return { path: "/comparisons", json: body };
  };
  const cards = candidates.map(({ card }) => card);
  const parts = [
    h("div.fields", field("Database", database), field("Protocol", protocol)),
    about,
    settings,
    choiceCards("Methods", cards),
    candidates.map(({ details }) => details),
    h("small", "To try several values of a method’s setting, list them with commas: 3, 5, 7."),
  ];
  const run = async () => go("compare", { job: (await json(call())).id });
  return [
    heading("Compare methods", "Each method is trained and tested on the same parts of a database."),
    withDraft("comparison", form(parts, "Run comparison", run, curlButton(call))),
  ];
}

/** No script runs in the frame. It shares the page's origin only so that it can be sized to its content. */
async function report(path) {
  const src = URL.createObjectURL(await blob(path));
  const frame = h("iframe.report", { src, title: "Comparison report", sandbox: "allow-same-origin" });
  frame.addEventListener("load", () => {
    const root = frame.contentDocument.documentElement;
    new ResizeObserver(() => (frame.style.height = `${root.offsetHeight + 2}px`)).observe(root);
  });
  return frame;
}

async function outcome(job) {
  const base = route`/comparisons/${job.id}`;
  const saver = (label, file) => action(label, () => download(`${base}/${file}`, `${job.subject}-${file}`));
  const buttons = [saver("Download CSV", "rows.csv"), saver("Download report", "report.html")];
  return { buttons, body: await report(`${base}/report.html`) };
}

export async function compareView(query) {
  const adding = [{ href: link("compare"), title: "New comparison", current: !query.job }];
  const side = reportsSidebar("Comparisons", "compare", ["comparison"], adding, query.job);
  const body = query.job ? reportOf(query.job, () => link("compare"), outcome) : comparisonForm();
  return pageWithSidebar(...(await Promise.all([side, body])));
}
