// Building the page. Strings only ever become text nodes, so nothing that an agent wrote can become markup.
import { isSame } from "./values.js";

/** el("a.button.primary", { href, onclick }, ...children). Empty attributes and children are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child) node.append(typeof child === "string" ? spelledOut(child) : child);
  return node;
}

/** The marks that reorder text could make code or a path read as another. */
const spelledOut = (text) =>
  text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

const shown = new WeakMap();

/** Rebuilds a node's content only if `data` changed, so that focus and selection survive a refresh. */
export function refill(node, data, build) {
  if (!shown.has(node) || !isSame(shown.get(node), data)) fill(node, build());
  shown.set(node, data);
  return node;
}

/** Makes `nodes` the children, leaving alone those that are already in place. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) {
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
  }
}

export const button = (label, onclick, look = "plain") =>
  el(`button.${look}`, { type: "button", onclick }, label);

export const badge = ([label, tone]) => el(`span.badge.${tone}`, label);

/** A disclosure whose content is built only while it is open. `redraw` builds it again. */
export function fold(selector, summary, build, open = false) {
  const content = el("div.folded");
  const node = el(`details.${selector}`, { open }, el("summary", summary), content);
  let drawn = false;
  const redraw = () => {
    drawn = node.open;
    fill(content, drawn && build());
  };
  node.addEventListener("toggle", () => drawn !== node.open && redraw());
  redraw();
  return { node, redraw };
}

/** Appends `size` more items at each press of a button. `build(from, to)` gives their nodes. */
export function inBatches(container, total, size, noun, build) {
  let done = 0;
  const more = button("", showNext, "more");
  function showNext() {
    const end = Math.min(total, done + size);
    container.append(...build(done, end));
    done = end;
    more.hidden = done === total;
    more.textContent = `Show more ${noun} (${(total - done).toLocaleString("en")} left)`;
  }
  showNext();
  return [container, more];
}
