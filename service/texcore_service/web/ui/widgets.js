// Notices, buttons, form fields and dialogs.

import { fill, h, newId, prose } from "./dom.js";

export const problem = (error) => h("p.notice.bad", { role: "alert" }, prose(error.message));
export const warnings = (texts) => texts.map((text) => h("p.notice", prose(text)));

export const clearToast = () => fill(document.querySelector("#toasts"));
addEventListener("hashchange", clearToast);

function showToast(element, milliseconds) {
  clearToast().append(element);
  setTimeout(() => element.remove(), milliseconds);
}

export const toast = (text) => showToast(h("p.toast", text), 3500);
export const toastError = (error) => showToast(h("p.toast.bad", prose(error.message)), 10000);

/** A button that ignores presses while its work runs, and says why if the work fails. */
export function action(label, work, kind = "plain") {
  const button = h(`button.${kind}`, { type: "button" }, label);
  button.addEventListener("click", () => whileBusy(button, work, toastError));
  return button;
}

/** A form whose failure shows beside its button. */
export function form(children, label, work, ...otherButtons) {
  const [button, faults] = [h("button.primary", label), h("div")];
  const onsubmit = (event) => {
    event.preventDefault();
    fill(faults);
    whileBusy(button, work, (error) => fill(faults, problem(error)));
  };
  return h("form.stack", { onsubmit }, children, faults, h("div.row", button, otherButtons));
}

async function whileBusy(button, work, fail) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    fail(error);
  } finally {
    button.ariaBusy = null;
  }
}

export function field(label, control, hint) {
  const note = hint && h("small", { id: newId() }, prose(hint));
  control.id = newId();
  if (note) control.setAttribute("aria-describedby", note.id);
  const caption = h("label", { for: control.id }, label);
  const ticked = ["checkbox", "radio"].includes(control.type);
  return ticked ? h("div.tick", control, caption, note) : h("div.field", caption, control, note);
}

/** A text box for a class's name, which refuses a blank one. `known` are offered as the user types. */
export function labelField(caption, value, known, hint, { required = true } = {}) {
  const list = h("datalist", { id: newId() }, options(known));
  const rule = { required, pattern: ".*\\S.*", title: "A label that is not blank" };
  const input = h("input", { value, list: list.id, autocomplete: "off", onfocus: () => input.select(), ...rule });
  return { element: [field(caption, input, hint), list], read: () => input.value.trim() };
}

/** Radio buttons or checkboxes from `field`, as cards. */
export const choiceCards = (legend, fields) => h("fieldset", h("legend", legend), h("div.choices", fields));

/** Each choice is a value, or `[value, text]`. */
export function options(choices, chosen) {
  return choices
    .map((choice) => [choice].flat())
    .map(([value, text = value]) => h("option", { value, selected: value === chosen }, text));
}

/** Resolves to what `work` gave, or to null if the dialog is dismissed. With no `label`, it only shows something. */
export function dialog(title, children, label, work) {
  let outcome = null;
  const close = h("button", { type: "button", onclick: () => element.close() }, label ? "Cancel" : "Close");
  const accept = async () => {
    outcome = await work();
    element.close();
  };
  const body = label ? form(children, label, accept, close) : h("div.stack", children, h("div.row", close));
  const element = h("dialog", { "aria-label": title }, h("h2", title), body);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      element.remove();
      resolve(outcome);
    }),
  );
}

/** A button that asks first, then calls `remove`, then `after`. */
export function deleteButton(what, consequence, remove, after) {
  const confirm = async () => {
    const asked = dialog(`Delete ${what}?`, h("p", consequence), "Delete", () => remove().then(() => true));
    document.querySelector("dialog[open] .primary").classList.add("danger");
    if (await asked) await after();
  };
  return action("Delete", confirm, "quiet.danger");
}
