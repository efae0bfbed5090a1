// Shows the end of a growing list, so that the page stays small however long the session is.
import { arrange, button, el } from "../base/dom.js";

// While someone reads further up, nothing is taken from under them until this many windows have piled up.
const WINDOWS_WHILE_READING = 8;

export class Tail {
  #views = new Map();
  #first = 0;
  #windows = 1;
  #list = el("div.tail");
  #earlier = button("", () => this.#showEarlier(), "more");

  /** `view(item)` gives `{ node, update? }`. A window holds items up to a total `weigh` of `size`. */
  constructor(items, { size, noun, view, weigh = () => 1 }) {
    Object.assign(this, { items, size, noun, view, weigh });
    this.nodes = [this.#earlier, this.#list];
  }

  update(following) {
    const windows = this.#windows + (following || !this.#views.size ? 0 : WINDOWS_WHILE_READING);
    this.#first = Math.max(this.#first, this.#stepBack(this.items.length, windows));
    const shown = this.items.slice(this.#first);
    this.#views = new Map(shown.map((item) => [item, this.#views.get(item) ?? this.view(item)]));
    for (const view of this.#views.values()) view.update?.(following);
    arrange(
      this.#list,
      [...this.#views.values()].map((view) => view.node),
    );
    this.#earlier.hidden = this.#first === 0;
    this.#earlier.textContent = `Show earlier ${this.noun}`;
  }

  #stepBack(index, windows) {
    for (let room = windows * this.size; index > 0 && room > 0;) room -= this.weigh(this.items[--index]);
    return index;
  }

  #showEarlier() {
    this.#windows += 1;
    this.#first = this.#stepBack(this.#first, 1);
    this.update(false);
    // Reading goes on from the top of what has appeared, and the button may be gone.
    this.#list.tabIndex = -1;
    this.#list.focus({ preventScroll: true });
  }
}
