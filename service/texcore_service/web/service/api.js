// Calling the service. A call is `{ path, method?, json?, form? }`, which curl.js can also write out.

import { askForKey, currentKey } from "./key.js";
import { plainMessage } from "./messages.js";

const STATEFUL = /^\/(databases|models|jobs|comparisons|evaluations|audits)\b/;

/** `listener` is told the path of each call that changed the service's state, and the call waits for it. */
export const changes = { listener: async (_path) => {} };

export class Refusal extends Error {
  constructor(status, code, detail) {
    super(plainMessage(detail));
    this.status = status;
    this.code = code;
  }
}

const unreachable = () =>
  new Refusal(0, "unreachable", "The service cannot be reached. Check that it is running, then try again.");

/** A browser reports a file that it can no longer read as a fault of the network, so this looks for one. */
export async function checkReadable(entries) {
  for (const { path, file } of entries) {
    // A file that has gone may claim to be empty, and any slice of that reads without fault.
    await (file.size ? file.slice(0, 1) : file).arrayBuffer().catch(() => {
      throw new Refusal(
        0,
        "unreadable_file",
        `${path} was moved, changed or deleted after it was chosen. Choose it again.`,
      );
    });
  }
}

/** A tag for paths, which escapes what is put in: route`/models/${name}`. */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

const methodOf = (call) => call.method ?? (call.json || call.form ? "POST" : "GET");

/** A form's fields as files or text, without those that are not set. */
export const formFields = (form) =>
  Object.entries(form)
    .filter(([, value]) => value != null)
    .map(([name, value]) => [name, value instanceof Blob || typeof value === "string" ? value : JSON.stringify(value)]);

// XMLHttpRequest, since fetch cannot report the progress of an upload.
function exchange(call, key, { signal, onUpload }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(methodOf(call), call.path);
    request.responseType = "blob";
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => {
      const files = Object.values(call.form ?? {}).filter((value) => value instanceof File);
      checkReadable(files.map((file) => ({ path: file.name, file }))).then(() => reject(unreachable()), reject);
    };
    request.onabort = () => reject(signal?.reason ?? unreachable());
    signal?.addEventListener("abort", () => request.abort());
    if (call.json) request.setRequestHeader("Content-Type", "application/json");
    const body = call.form && new FormData();
    for (const [name, value] of formFields(call.form ?? {})) body.append(name, value);
    request.send(body ?? JSON.stringify(call.json));
  });
}

/** The finished request. It asks for the key when the service wants one, and throws any other refusal. */
export async function send(call, options = {}) {
  if (typeof call === "string") call = { path: call };
  for (;;) {
    const key = currentKey();
    const request = await exchange(call, key, options);
    if (request.status < 400) {
      const changed = request.status === 202 || (methodOf(call) !== "GET" && STATEFUL.test(call.path));
      if (changed) await changes.listener(call.path);
      return request;
    }
    if (request.status === 401 && (key !== currentKey() || (await askForKey({ refused: Boolean(key) })))) continue;
    const ours = request.response.type === "application/problem+json";
    const { code, detail } = ours ? JSON.parse(await request.response.text()) : {};
    throw new Refusal(request.status, code, detail ?? `The server answered ${request.status} ${request.statusText}.`);
  }
}

export const blob = async (call, options) => (await send(call, options)).response;
export const json = async (call, options) => JSON.parse(await (await blob(call, options)).text());
export const remove = (path) => send({ path, method: "DELETE" });

export const listPage = (path, query, cursor) =>
  json(`${path}?${new URLSearchParams({ ...query, ...(cursor && { cursor }) })}`);

/** The items of every page. */
export async function listAll(path, query = {}) {
  const items = [];
  let cursor;
  do {
    const found = await listPage(path, { limit: 1000, ...query }, cursor);
    items.push(...found.items);
    cursor = found.next_cursor;
  } while (cursor);
  return items;
}

export function saveFile(file, name) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** A link cannot carry the key, so the file is fetched first. */
export const download = async (call, name) => saveFile(await blob(call), name);
