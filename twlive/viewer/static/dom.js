// Small helpers for the document. What a sensor says only ever becomes text.

export const $ = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function shape(tag, attributes = {}) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Leaves equal text alone, so that it can be selected and is not read aloud again. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shownIn = new WeakMap();

/** Fills `node` with `build(data)`, unless it already shows the same data. */
export function fill(node, data, build) {
  const key = JSON.stringify(data);
  if (shownIn.get(node) === key) return;
  shownIn.set(node, key);
  node.replaceChildren(...build(data));
}

/** A sentence's nodes, with whatever stands between backticks set as code. */
export const prose = (sentence) =>
  sentence.split("`").map((part, i) => (i % 2 ? element("code", "", part) : part));
