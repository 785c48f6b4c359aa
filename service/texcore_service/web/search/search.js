// @ts-check
// The Search view: references that are like some examples and unlike others.

import { chosenModel, modelField } from "../picture/model-choice.js";
import { openNewFile } from "../picture/opening.js";
import { matchTile, thumbnailPath } from "../references/tiles.js";
import { json } from "../service/api.js";
import { drawnLive, revisionOf, state, sync } from "../service/state.js";
import { thumbnail } from "../service/thumbnails.js";
import { decoded } from "../stage/raster.js";
import { fill, h } from "../ui/dom.js";
import { acceptDrops, fileButton } from "../ui/files.js";
import { icon } from "../ui/icons.js";
import { heading, needsModel } from "../ui/layout.js";
import { link } from "../ui/navigation.js";
import { lastPart } from "../ui/text.js";
import { action, field, toastError, warnings } from "../ui/widgets.js";
import { currentSearch, exampleOf, keepSearch } from "./examples.js";
import { filterFields, filterOf } from "./filters.js";

/** @import { Match } from "../replies.d.ts" */
/** @import { Example, Search } from "./examples.js" */

const PAGE_SIZE = 30;

/** An example as `/search` takes it. @param {Example} example */
async function asJson({ fields }) {
  const image = fields.image && (await fields.image.bytes()).toBase64();
  return Object.fromEntries(Object.entries({ ...fields, image }).filter(([, value]) => value != null));
}

/** @param {Example} example @param {() => unknown} drop */
async function exampleTile({ name, liked, fields, cover }, drop) {
  const picture = cover
    ? h("span.thumb", await decoded(cover))
    : thumbnail(thumbnailPath(fields.database ?? "", fields.image_id ?? ""));
  const tile = h(
    "div.tile",
    { title: name },
    picture,
    h(liked ? "strong.liked" : "strong.unliked", liked ? "Like" : "Unlike"),
    h("small", lastPart(name)),
  );
  return h("div.cell", tile, Object.assign(action(icon("cross"), drop, "quiet"), { ariaLabel: `Remove ${name}` }));
}

/** @param {Search} search @param {(example: Example) => unknown} add */
async function results({ examples, conditions, onePerPicture }, add) {
  const { model, database } = chosenModel() ?? {};
  if (!database) return h("p.notice", `${model} has no database to search.`);
  const [like, unlike] = await Promise.all(
    [true, false].map((liked) => Promise.all(examples.filter((one) => one.liked === liked).map(asJson))),
  );
  if (!like.length) {
    const stored = h("a", { href: link("references", { database }) }, "a stored reference");
    return h(
      "p.muted",
      "Add a picture as an example. Or open ",
      stored,
      " or draw around a texture, and choose Find more.",
    );
  }
  const request = {
    model,
    like,
    unlike,
    filter: filterOf(conditions),
    one_per_picture: onePerPicture,
    top_k: PAGE_SIZE,
  };
  const [tiles, notices, more] = [h("div.tiles.results"), h("div.stack"), h("div.row")];
  const card = (/** @type {Match} */ match) => {
    const vote = (/** @type {string} */ word, /** @type {boolean} */ liked) => {
      const button = action(
        word,
        () => add({ name: match.id, liked, fields: { image_id: match.id, database } }),
        "quiet",
      );
      return Object.assign(button, { ariaLabel: `${word} ${match.id}` });
    };
    return h("div.finding", matchTile(database, match), h("div.votes", vote("Like", true), vote("Unlike", false)));
  };
  const load = async (/** @type {string | undefined} */ cursor) => {
    const found = await json({ path: "/search", json: { ...request, cursor } });
    tiles.append(...found.matches.map(card));
    fill(notices, warnings(found.warnings));
    fill(more, found.next_cursor && action("Show more", () => load(found.next_cursor)));
  };
  await load(undefined);
  return [
    h("h2", `Matches in ${database}`),
    notices,
    tiles.children.length ? tiles : h("p.muted", "No reference matches."),
    more,
  ];
}

export async function searchView() {
  const about = "Finds the references that are most like your examples.";
  if (!state.models.length) return h("div.page", needsModel("search", about));
  const search = await currentSearch();
  let edits = 0;
  const changed = () => {
    edits++;
    keepSearch(search);
    return sync();
  };
  const add = (/** @type {Example} */ example) => {
    search.examples.push(example);
    return changed();
  };
  const drop = (/** @type {Example} */ example) => () => {
    search.examples = search.examples.filter((other) => other !== example);
    return changed();
  };
  const addFiles = async (/** @type {{ file: File }[]} */ entries) => {
    for (const { file } of entries) {
      const found = await openNewFile(file).catch(toastError);
      if (found) await add(await exampleOf(found.picture, null));
    }
  };
  const onchange = () => {
    search.onePerPicture = onePerPicture.checked;
    changed();
  };
  const onePerPicture = h("input", { type: "checkbox", checked: search.onePerPicture, onchange });
  const [examples, matches] = await Promise.all([
    drawnLive(
      () => edits,
      () => Promise.all(search.examples.map((example) => exampleTile(example, drop(example)))),
    ),
    drawnLive(
      () => [edits, chosenModel()?.model, revisionOf(chosenModel()?.database)],
      () => results(search, add),
    ),
  ]);
  const query = h(
    "div.card.stack",
    h("div.row.apart", h("h2", "Examples"), fileButton("Add a picture", addFiles, { multiple: true })),
    h("div.tiles.examples", examples),
    modelField(),
    filterFields(search.conditions, chosenModel()?.classes ?? [], changed),
    field("One match per picture", onePerPicture),
  );
  return acceptDrops(
    h("div.page.stack.loose", heading("Search by example", about), h("div.search", query, h("div.stack", matches))),
    addFiles,
  );
}
