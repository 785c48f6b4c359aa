// Opening a picture. The service draws it, so the page shows the pixels and orientation that queries will see.

import { blob, json, route, send } from "./api.js";
import { h } from "./dom.js";
import { lastPart } from "./text.js";
import { dialog, field, problem } from "./widgets.js";

const LONGEST_SIDE = 4096;
const LAYER_FAULTS = ["image_stack", "too_many_bands", "invalid_page", "invalid_bands"];

async function preview(file, layer) {
  const reply = await send({ path: "/preview", form: { image: file, ...layer, size: LONGEST_SIDE } });
  const image = h("img", { src: URL.createObjectURL(reply.response), alt: "", draggable: "false" });
  await image.decode();
  URL.revokeObjectURL(image.src);
  const size = ["Image-Width", "Image-Height"].map((name) => Number(reply.getResponseHeader(name)));
  return { name: file.name, image, size, upload: { image: file, ...layer } };
}

function askForLayer(file, error) {
  const page = h("input", { type: "number", min: 0 });
  const bands = h("input", { pattern: " *\\d+ *(, *\\d+ *, *\\d+ *)?", placeholder: "0, 1, 2" });
  const body = [problem(error), h("div.fields", field("Page", page), field("Bands", bands))];
  return dialog(`Which part of ${file.name}?`, body, "Open", () =>
    preview(file, { page: page.value || null, bands: bands.value ? bands.value.split(",").map(Number) : null }),
  );
}

/**
 * `{ name, image, size, upload }`, where `upload` holds the form fields that send the picture.
 * Null if the user backs out.
 */
export async function openFile(file) {
  try {
    return await preview(file, {});
  } catch (error) {
    if (LAYER_FAULTS.includes(error.code)) return askForLayer(file, error);
    throw error;
  }
}

/** Adds `stored`, the fields that name the reference. A query by name leaves it out of its own matches. */
export async function openReference(database, id) {
  const [reference, data] = await Promise.all([
    json(route`/databases/${database}/images/${id}`),
    blob(route`/databases/${database}/files/${id}`),
  ]);
  const picture = await openFile(new File([data], lastPart(id)));
  const partial = reference.region.pixels < reference.image.width * reference.image.height;
  return picture && { ...picture, name: id, stored: { image_id: id, database }, partial };
}

export const openDemo = async () => openFile(new File([await blob("/static/demo.png")], "demo.png"));
