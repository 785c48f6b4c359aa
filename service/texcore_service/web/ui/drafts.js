// @ts-check
// What was typed in a form, kept for this tab, so that it outlasts a failed job, another view and a reload.

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */

const slot = (/** @type {string} */ name) => `texcore-draft:${name}`;
const isTicked = (/** @type {Control} */ control) => control.type === "checkbox" || control.type === "radio";

/** @param {Control} control */
function keyOf(control) {
  const group = control.closest("details")?.querySelector("summary")?.textContent;
  const label = control.parentElement?.querySelector("label"); // `labels` is empty until the form is on the page
  return [group, label?.textContent].filter(Boolean).join("/");
}

/** @param {HTMLElement} form @returns {Control[]} */
const controlsOf = (form) => /** @type {Control[]} */ ([...form.querySelectorAll("input:not([type=file]), select")]);

/** @param {string} name @returns {Record<string, string | boolean>} By the fields' labels. */
export const draftOf = (name) => JSON.parse(sessionStorage.getItem(slot(name)) ?? "{}");

/** @param {string} name */
export const forgetDraft = (name) => sessionStorage.removeItem(slot(name));

/** @param {Control} control @param {string | boolean | undefined} value */
function restore(control, value) {
  const property = isTicked(control) ? "checked" : "value";
  if (value === undefined || value === Reflect.get(control, property) || (control.type === "radio" && !value)) return;
  if (control instanceof HTMLSelectElement && ![...control.options].some((option) => option.value === value)) return;
  Reflect.set(control, property, value);
  control.closest("details")?.setAttribute("open", "");
  control.dispatchEvent(new Event("change"));
}

/** Fills in the form's draft, and keeps it up to date. @param {string} name @param {HTMLElement} form */
export function withDraft(name, form) {
  const draft = draftOf(name);
  // A choice may replace the fields after it, so they are looked up afresh.
  for (let place = 0, control; (control = controlsOf(form)[place]); place++) restore(control, draft[keyOf(control)]);
  const save = () => {
    const valueOf = (/** @type {Control} */ one) => Reflect.get(one, isTicked(one) ? "checked" : "value");
    const values = controlsOf(form).map((control) => [keyOf(control), valueOf(control)]);
    sessionStorage.setItem(slot(name), JSON.stringify(Object.fromEntries(values)));
  };
  for (const type of ["input", "change"]) form.addEventListener(type, save);
  return form;
}
