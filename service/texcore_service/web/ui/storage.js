// @ts-check
// The browser's own store, for work that must outlast the page.

import { toastError } from "./widgets.js";

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("texcore", 1);
opening.onupgradeneeded = () => {
  for (const name of ["files", "work", "searches"]) opening.result.createObjectStore(name);
};
const database = outcome(opening);

/** @template T */
export class Shelf {
  #name;

  /** @param {"files" | "work" | "searches"} name */
  constructor(name) {
    this.#name = name;
  }

  /** @param {IDBTransactionMode} mode */
  async #store(mode) {
    return (await database).transaction(this.#name, mode).objectStore(this.#name);
  }

  /** @param {string} key @returns {Promise<T | undefined>} */
  async get(key) {
    return outcome((await this.#store("readonly")).get(key));
  }

  /** @returns {Promise<T[]>} */
  async all() {
    return outcome((await this.#store("readonly")).getAll());
  }

  /** The page goes on if there is no room, and says so. @param {string} key @param {T} value */
  async put(key, value) {
    const store = await this.#store("readwrite");
    store.transaction.onabort = () => toastError(new Error("The browser has no room to keep this past a reload."));
    store.put(value, key);
    store.transaction.commit();
  }

  /** @param {string} key */
  async delete(key) {
    await outcome((await this.#store("readwrite")).delete(key));
  }
}
