// @ts-check
// References as tiles that open their pictures.

import { route } from "../service/api.js";
import { thumbnail } from "../service/thumbnails.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/navigation.js";
import { lastPart } from "../ui/text.js";

/** @param {string} database @param {string} id */
export const thumbnailPath = (database, id) => route`/databases/${database}/thumbnails/${id}`;

/** @param {string} database @param {string} id @param {...unknown} captions */
export const referenceTile = (database, id, ...captions) =>
  h("a.tile", { href: link("picture", { database, id }), title: id }, thumbnail(thumbnailPath(database, id)), captions);

/** It opens with a box around the part that matched. @param {string} database @param {import("../replies.d.ts").Match} match */
export function matchTile(database, { id, label, score, bbox, thumbnail: path }) {
  return h(
    "a.tile",
    { href: link("picture", { database, id, box: bbox }), title: id },
    thumbnail(path),
    h("strong", label ?? lastPart(id)),
    h("small", `score ${score.toFixed(Math.abs(score) < 10 ? 3 : 1).replace("-", "−")}`),
  );
}
