// Files that are dropped or chosen, as `{ path, file }`.

import { h } from "./dom.js";
import { toastError } from "./widgets.js";

const promised = (start) => new Promise(start);

async function walk(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await promised(entry.file.bind(entry)) }];
  const [reader, found] = [entry.createReader(), []];
  for (let batch; (batch = await promised(reader.readEntries.bind(reader))).length;) {
    found.push(await Promise.all(batch.map(walk)));
  }
  return found.flat(2);
}

function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? walk(entry) : [{ path: file.name, file }];
}

export function acceptDrops(element, take) {
  element.addEventListener("dragover", () => element.classList.add("dropping"));
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    element.classList.remove("dropping");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (!items.length) return;
    element.ariaBusy = "true";
    Promise.all(items.map(dropped))
      .finally(() => (element.ariaBusy = null))
      .then(
        (lists) => take(lists.flat()),
        (error) => toastError(new Error(`The folder could not be read. ${error.message}`)),
      );
  });
  return element;
}

/** A button that opens the file chooser. `attributes` go on the input. */
export function fileButton(label, take, attributes = {}, kind = "plain") {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    const entries = [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
    input.value = "";
    if (entries.length) take(entries);
  });
  return [h(`button.${kind}`, { type: "button", onclick: () => input.click() }, label), input];
}

// A file that misses its target would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
