// @ts-check
// A segmentation's files.

import { saveFile } from "../service/api.js";
import { h } from "../ui/dom.js";
import { stemOf } from "../ui/text.js";
import { action, field, options } from "../ui/widgets.js";

/** @type {Record<string, [string, string]>} The text and the file name's ending. All but `shown` are the service's. */
const FORMATS = {
  shown: ["Overlay as shown, PNG", "overlay.png"],
  overlay: ["Overlay of all classes at full size, PNG", "full-overlay.png"],
  png: ["Class indices, PNG", "labels.png"],
  tiff: ["Class indices, TIFF", "labels.tif"],
  confidence: ["Confidence, PNG", "confidence.png"],
  objects: ["Table of objects, CSV", "objects.csv"],
  geojson: ["Outlines, GeoJSON", "outlines.geojson"],
  geotiff: ["Class indices, GeoTIFF", "labels.tif"],
  "map-geojson": ["Outlines on the map, GeoJSON", "map.geojson"],
  coco: ["Run lengths, COCO", "coco.json"],
  json: ["Areas, JSON", "segments.json"],
};

const MAP_FORMATS = ["geotiff", "map-geojson"];

/** @param {{ name: string, onMap: boolean }} picture @param {(format: string) => Promise<Blob | null>} fileIn */
export function downloads({ name: pictureName, onMap }, fileIn) {
  const offered = Object.entries(FORMATS).filter(([name]) => onMap || !MAP_FORMATS.includes(name));
  const format = h("select", options(offered.map(([name, [text]]) => [name, text])));
  const save = async (chosen = format.value) =>
    saveFile(await fileIn(chosen), `${stemOf(pictureName)}-${FORMATS[chosen][1]}`);
  return h(
    "div.joined",
    field("Format", format),
    action("Download", () => save()),
  );
}
