// Building elements. Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.button", { href }, "Text")`. The attributes are optional, and empty children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return build(element, children);
}

export const svg = (tag, ...children) => build(document.createElementNS(SVG, tag), children);

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

let ids = 0;
export const newId = () => `id${++ids}`;

/** The service's own prose, in which a pair of `backticks` marks code. */
export const prose = (text = "") => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));
