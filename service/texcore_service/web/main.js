// @ts-check
// Shows the view that the address names, at the place where it was left.

import { pictureView } from "./picture/picture.js";
import { referencesView } from "./references/references.js";
import { searchView } from "./search/search.js";
import { sync } from "./service/state.js";
import { fill, h } from "./ui/dom.js";
import { keepFocusIn } from "./ui/focus.js";
import { currentAddress, link, refresh } from "./ui/navigation.js";
import { sentence } from "./ui/text.js";
import { action, problem } from "./ui/widgets.js";
import { activityView, showActivityIn } from "./views/activity.js";
import { compareView } from "./views/compare.js";
import { homeView } from "./views/home.js";
import { modelsView } from "./views/models.js";
import { qualityView } from "./views/quality.js";

/** @type {Record<string, (query: Record<string, string>) => Promise<HTMLElement>>} */
const VIEWS = {
  home: homeView,
  picture: pictureView,
  search: searchView,
  references: referencesView,
  models: modelsView,
  quality: qualityView,
  compare: compareView,
  jobs: activityView,
};
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let latestTurn = 0;
/** Where the scroll position of the view on show is kept. */
let scrollSlot = "";

/** @param {string} name @param {Error} error */
function failure(name, error) {
  const buttons = h("div.row", action("Try again", refresh), h("a.button.quiet", { href: link(name) }, "Go back"));
  return h("div.page.stack", problem(error), buttons);
}

function keepScroll() {
  if (scrollSlot) sessionStorage.setItem(scrollSlot, String(scrollY));
  scrollSlot = "";
}

async function show() {
  const { view: asked, query } = currentAddress();
  const name = Object.hasOwn(VIEWS, asked) ? asked : "home";
  const turn = ++latestTurn;
  keepScroll();
  document.title = `${sentence(name)} · texcore`;
  for (const tab of document.querySelectorAll(".masthead a")) {
    tab.ariaCurrent = tab.getAttribute("href") === link(name) ? "page" : null;
  }
  main.ariaBusy = "true";
  const view = await sync()
    .then(() => VIEWS[name](query))
    .catch((error) => failure(name, error));
  if (turn !== latestTurn) return;
  main.ariaBusy = null;
  if (!view.isConnected) fill(main, view);
  scrollSlot = `texcore-scroll:${location.hash}`;
  scrollTo(0, Number(sessionStorage.getItem(scrollSlot)));
}

history.scrollRestoration = "manual";
keepFocusIn(main);
showActivityIn(/** @type {HTMLElement} */ (document.querySelector(".masthead")));
addEventListener("pagehide", keepScroll);
addEventListener("hashchange", show);
show();
