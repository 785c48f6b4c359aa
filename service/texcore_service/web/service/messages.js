// @ts-check
// The service's refusals, which are written for programmers, in words for people at a form.

import { sentence } from "../ui/text.js";

const ADVICE_ON_ROUTES = /\b(GET|POST|PATCH|DELETE) \/|\/docs\b/;
const FIELD_FAULTS = /^(?:Bad request|Bad param\w*[^(]*) \((.*)\)\./s;

/** "params.atoms: Input should be…" as "Atoms: should be…". @param {string} fault */
function fieldFault(fault) {
  const [, name, text] = fault.match(/^(?:[\w.]*\.)?([a-z]\w*)(?:\.\d+)*: (.*)/s) ?? [];
  const words = name ? `${sentence(name)}: ${text.replace(/^(Input|String|List) /, "")}` : fault;
  return `${words[0].toUpperCase()}${words.slice(1).replace(/\.$/, "")}.`;
}

/** @param {string} detail */
export function plainMessage(detail) {
  const faults = detail.match(FIELD_FAULTS)?.[1];
  if (faults)
    return faults
      .split(/; (?=[\w.]+: )/)
      .map(fieldFault)
      .join(" ");
  const [cause, ...advice] = detail.split(/(?<=\.) /);
  return [cause, ...advice.filter((text) => !ADVICE_ON_ROUTES.test(text))].join(" ");
}
