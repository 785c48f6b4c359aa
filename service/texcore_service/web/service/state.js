// @ts-check
// The page's one copy of the service's state. Views read it here, and are drawn again when their part of it changes.

import { fill } from "../ui/dom.js";
import { problem } from "../ui/widgets.js";
import { changes, json, listAll, listPage } from "./api.js";

/** @import { DatabaseSummary, Job, MethodInfo, ModelVersion } from "../replies.d.ts" */

const BUSY_POLL_MS = 700;
const IDLE_POLL_MS = 5000;

export const state = {
  /** @type {DatabaseSummary[]} */
  databases: [],
  /** @type {ModelVersion[]} Newest first. */
  models: [],
  /** @type {Job[]} The newest 100, without their results. */
  jobs: [],
  /** @type {MethodInfo[]} */
  methods: [],
  /** How often this page has changed references. */
  edits: 0,
  reachable: true,
};

const updates = new EventTarget();
let [loaded, timer] = [false, 0];
let running = Promise.resolve();
/** @type {Promise<void> | null} */
let queued = null;

/** @param {Job} job */
export const isActive = (job) => job.state === "queued" || job.state === "running";

/** @param {string | null | undefined} title A name, for its newest version, or `name@3`. */
export const modelNamed = (title) =>
  state.models
    .filter(({ model, name }) => model === title || name === title)
    .sort((one, other) => other.version - one.version)
    .at(0);

export const databasesWithImages = () => state.databases.filter((one) => one.image_count).map((one) => one.name);

/** @param {string | null | undefined} name @returns A value that changes when the database's references do. */
export const revisionOf = (name) => [state.edits, state.databases.find((database) => database.name === name)];

async function read() {
  clearTimeout(timer);
  try {
    // Jobs come first, so that what an ended job has made is in the other lists.
    const { items: jobs } = await listPage("/jobs", {});
    const methods = loaded ? state.methods : json("/methods");
    const lists = await Promise.all([listAll("/databases"), listAll("/models"), methods]);
    [state.databases, state.models, state.methods] = lists;
    [state.jobs, state.reachable, loaded] = [jobs, true, true];
  } catch (error) {
    state.reachable = false;
    throw error;
  } finally {
    updates.dispatchEvent(new Event("change"));
    if (loaded) timer = setTimeout(poll, state.jobs.some(isActive) ? BUSY_POLL_MS : IDLE_POLL_MS);
  }
}

/** Resolves once the state has been read after this call. Calls made during one reading share the next. */
export function sync() {
  const next = () => {
    queued = null;
    return (running = read());
  };
  return (queued ??= running.then(next, next));
}

/** A failure shows as `state.reachable`. */
const quietSync = () => sync().catch(() => {});
const poll = () => document.hidden || quietSync();

/**
 * Calls `react` whenever what `select` picks from the state has changed.
 * @param {() => unknown} select @param {() => void} react @returns The function that stops it.
 */
export function watch(select, react) {
  let seen = JSON.stringify(select());
  const check = () => {
    const before = seen;
    seen = JSON.stringify(select());
    if (seen !== before) react();
  };
  updates.addEventListener("change", check);
  return () => updates.removeEventListener("change", check);
}

class LivePart extends HTMLElement {
  /** Settles when it has been drawn. */
  drawn = Promise.resolve();
  #select;
  #render;
  #shown = "";
  #stop = () => {};

  /** @param {() => unknown} select @param {() => unknown} render */
  constructor(select, render) {
    super();
    this.#select = select;
    this.#render = render;
    this.#update();
  }

  connectedCallback() {
    this.#stop = watch(this.#select, () => this.#update());
    this.#update();
  }

  disconnectedCallback() {
    this.#stop();
  }

  #update() {
    const wanted = JSON.stringify(this.#select());
    if (wanted === this.#shown) return;
    this.#shown = wanted;
    this.drawn = Promise.try(this.#render)
      .catch(problem)
      .then((children) => void (wanted === this.#shown && fill(this, children)));
  }
}
customElements.define("live-part", LivePart);

/**
 * An element that shows what `render` gives or resolves to, and renders again when what `select` picks has changed.
 * @param {() => unknown} select @param {() => unknown} render
 */
export const live = (select, render) => new LivePart(select, render);

/** As `live`, once it has been drawn. @param {() => unknown} select @param {() => unknown} render */
export async function drawnLive(select, render) {
  const part = live(select, render);
  await part.drawn;
  return part;
}

changes.listener = (/** @type {string} */ path) => {
  if (path.startsWith("/databases")) state.edits++;
  return quietSync();
};
document.addEventListener("visibilitychange", () => loaded && poll());
