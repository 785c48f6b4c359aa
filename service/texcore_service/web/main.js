// Shows the view that the address names.

import { compareView } from "./compare.js";
import { fill, h } from "./dom.js";
import { modelsView } from "./models.js";
import { currentAddress, link, refresh } from "./navigation.js";
import { pictureView } from "./picture.js";
import { referencesView } from "./references.js";
import { sentence } from "./text.js";
import { action, problem } from "./widgets.js";

const VIEWS = new Map(
  Object.entries({ picture: pictureView, references: referencesView, models: modelsView, compare: compareView }),
);
const main = document.querySelector("main");
let latestTurn = 0;

function failure(name, error) {
  const buttons = h("div.row", action("Try again", refresh), h("a.button.quiet", { href: link(name) }, "Go back"));
  return h("div.page.stack", problem(error), buttons);
}

async function show(event) {
  const { view: asked, query } = currentAddress();
  const name = VIEWS.has(asked) ? asked : "picture";
  const turn = ++latestTurn;
  document.title = `${sentence(name)} · texcore`;
  for (const tab of document.querySelectorAll(".masthead nav a")) {
    tab.ariaCurrent = tab.hash === link(name) ? "page" : null;
  }
  main.ariaBusy = "true";
  const view = await VIEWS.get(name)(query).catch((error) => failure(name, error));
  if (turn !== latestTurn) return;
  main.ariaBusy = null;
  if (view.isConnected) return;
  const focused = main.contains(document.activeElement);
  fill(main, view);
  if (focused) main.focus({ preventScroll: true });
  if (event?.newURL) scrollTo(0, 0);
}

addEventListener("hashchange", show);
show();
