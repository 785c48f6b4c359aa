// The page's address, which names a view and its query: #view?name=value.

/** The address of a view: `link("references", { database })`. */
export function link(view, query = {}) {
  const search = String(new URLSearchParams(query));
  return `#${view}${search && "?"}${search}`;
}

export function currentAddress() {
  const [view, search] = location.hash.slice(1).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(search)) };
}

export const refresh = () => dispatchEvent(new Event("hashchange"));

export function go(view, query) {
  if (location.hash === link(view, query)) refresh();
  else location.hash = link(view, query);
}
