// @ts-check
// A demo of each job. They use synthetic textures and a method that downloads nothing, and are set up on first use.

import { chooseModel } from "../picture/model-choice.js";
import { openPicture } from "../picture/picture.js";
import { sendArchive } from "../references/importing.js";
import { searchFor } from "../search/examples.js";
import { blob, json, listPage, route } from "../service/api.js";
import { follow } from "../service/jobs.js";
import { modelNamed, state } from "../service/state.js";

/** @import { Point } from "../picture/work.js" */

const METHOD = "patchnet";
/** @type {Point[]} */
const IN_BASKET = [
  [28, 34],
  [112, 22],
  [150, 72],
  [96, 128],
  [30, 140],
];
/** @type {Record<string, Point[]>} */
const STROKES = {
  basket: [
    [30, 130],
    [60, 50],
    [150, 30],
  ],
  brick: [
    [240, 30],
    [330, 50],
    [355, 130],
  ],
  denim: [
    [30, 250],
    [55, 335],
    [150, 355],
  ],
  dots: [
    [240, 355],
    [335, 335],
    [355, 240],
  ],
  tartan: [
    [145, 215],
    [190, 160],
    [240, 205],
  ],
};

const fileNamed = async (/** @type {string} */ name) => new File([await blob(`/static/${name}`)], name);

/** Makes the database and the model of that name, unless they are there. @param {string} name @param {HTMLElement} place @param {string[]} [heads] */
async function useModel(name, place, heads) {
  if (!modelNamed(name)?.database) {
    const database =
      state.databases.find((one) => one.name === name) ?? (await json({ path: "/databases", json: { name } }));
    if (!database.image_count)
      await follow(place, "Adding references", await sendArchive(name, { archive: await fileNamed(`${name}.zip`) }));
    await follow(
      place,
      "Training",
      await json({ path: "/models", json: { name, database: name, method: METHOD, heads } }),
    );
  }
  chooseModel(name);
}

/** @type {Record<string, (place: HTMLElement) => Promise<void>>} Each shows its progress in `place`. */
export const DEMOS = {
  async classify(place) {
    await useModel("demo", place);
    await openPicture(await fileNamed("demo.png"), { shape: { tool: "polygon", points: [...IN_BASKET] } });
  },

  async search(place) {
    await useModel("demo-search", place);
    const database = modelNamed("demo-search")?.database ?? "";
    const [{ id }] = (await listPage(route`/databases/${database}/images`, { limit: 1 })).items;
    await searchFor({ name: id, liked: true, fields: { image_id: id, database } });
  },

  async segment() {
    const classes = Object.keys(STROKES).map((name, place) => ({ id: place + 1, name }));
    const strokes = classes.map(({ id, name }) => ({ classId: id, width: 8, points: STROKES[name] }));
    await openPicture(await fileNamed("demo.png"), { panel: "Paint", classes, strokes, method: METHOD });
  },

  async defects(place) {
    await useModel("demo-defects", place, ["anomalies"]);
    await openPicture(await fileNamed("demo-defects.png"), { panel: "Defects" });
  },
};
