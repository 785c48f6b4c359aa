// The API key, which is kept for this tab only.

import { h } from "../ui/dom.js";
import { refresh } from "../ui/navigation.js";
import { dialog, field, problem } from "../ui/widgets.js";

const SLOT = "texcore-key";
const button = document.querySelector("#key");
let asking = null;

export const currentKey = () => sessionStorage.getItem(SLOT);

/** Resolves to whether a key was given. Calls that are refused together share one dialog. */
export function askForKey({ refused }) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  const body = [
    refused && problem({ message: "The service did not accept that key." }),
    field("API key", input, "`texcore key`, run where the service runs, prints it. Only this tab keeps it."),
  ];
  button.hidden = false;
  asking ??= dialog("This service needs a key", body, "Continue", () => {
    sessionStorage.setItem(SLOT, input.value.trim());
    return true;
  }).finally(() => (asking = null));
  return asking;
}

button.hidden = !currentKey();
button.addEventListener("click", async () => {
  if (await askForKey({ refused: false })) refresh();
});
