// A call as a curl command for a POSIX shell.

import { h } from "../ui/dom.js";
import { action, dialog, toast } from "../ui/widgets.js";
import { formFields } from "./api.js";
import { currentKey } from "./key.js";

const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

// curl has a syntax of its own inside -F: text goes by --form-string, and an unusual file name in double quotes.
function formOption([name, value]) {
  if (!(value instanceof Blob)) return `--form-string ${quoted(`${name}=${value}`)}`;
  const file = /^\w[\w.-]*$/.test(value.name) ? value.name : `"./${value.name.replace(/["\\]/g, "\\$&")}"`;
  return `-F ${quoted(`${name}=@${file}`)}`;
}

function command(call) {
  return [
    `curl ${quoted(location.origin + call.path)}`,
    currentKey() && '-H "Authorization: Bearer $TEXCORE_API_KEY"',
    call.json && `-H 'Content-Type: application/json' --data-raw ${quoted(JSON.stringify(call.json))}`,
    ...formFields(call.form ?? {}).map(formOption),
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

/** `callOf` gives the call when the button is pressed. */
export function curlButton(callOf) {
  const copy = async () => {
    const text = command(callOf());
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied as curl.");
    } catch {
      // Browsers keep the clipboard from a page that comes over plain HTTP from another machine.
      const box = h("textarea", { readonly: true, rows: 8, "aria-label": "Command" }, text);
      dialog("Copy this command", box);
      box.select();
    }
  };
  return action("Copy as curl", copy, "quiet");
}
