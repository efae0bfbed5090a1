// Forms that keep what was typed, and show a problem at the field that it names.
import { Problem } from "./api.js";
import { Delivery } from "./delivery.js";
import { el } from "./dom.js";
import { tabStorage } from "./storage.js";

let fieldsMade = 0;

/** `rows` makes a text area. `alias` is another name that the API has for the field. */
export function field(name, label, { hint, rows, alias, code, hideLabel, ...attributes } = {}) {
  const id = `field-${++fieldsMade}`;
  const literal = code && { spellcheck: "false", autocapitalize: "off" };
  const control = el(`${rows ? "textarea" : "input"}${code ? ".code" : ""}`, {
    id,
    name,
    rows,
    autocomplete: "off",
    "aria-describedby": `${id}-error${hint ? ` ${id}-hint` : ""}`,
    "data-alias": alias,
    ...literal,
    ...attributes,
  });
  const caption = el(hideLabel ? "label.unseen" : "label", { for: id }, label);
  const isTick = attributes.type === "checkbox";
  return el(
    isTick ? "div.field.tick" : "div.field",
    isTick ? [control, caption] : [caption, control],
    hint && el("p.hint", { id: `${id}-hint` }, hint),
    el("p.error", { id: `${id}-error` }),
  );
}

export const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Leaves text for a form that is not open yet. */
export const saveDraft = (name, values) => tabStorage.set(`draft ${name}`, values);

export class Form {
  busy = false;
  #draft;
  #delivery;
  #alert = el("p.error", { role: "alert" });

  /**
   * With a `draft` name, what is typed outlives the page. `submit` gets the values, the form and the pressed
   * button's value. `delivered` gets the `path` and `body` of what `deliver` sent, once that has arrived.
   */
  constructor({ draft, initial, submit, delivered, finished }, ...children) {
    this.node = el("form", ...children, this.#alert);
    this.#draft = draft;
    this.#delivery = new Delivery(draft, (sent) => {
      this.#clearProblems();
      delivered(sent);
    });
    this.set({ ...initial, ...(draft && tabStorage.get(`draft ${draft}`)) });
    this.node.addEventListener("input", () => this.#saveDraft(this.values));
    this.node.addEventListener("invalid", ({ target }) => unfold(target), true);
    this.node.addEventListener("submit", (event) => {
      event.preventDefault();
      const { values } = this;
      const send = async () =>
        (await this.#delivery.settle()) || submit(values, this, event.submitter?.value);
      if (!this.busy) this.#run(send).then(finished);
    });
  }

  deliver(path, body, options) {
    return this.#delivery.send({ path, body }, options);
  }

  /** Finds out whether a request that got no answer has arrived after all. */
  async settle() {
    if (!this.busy) await this.#delivery.settle();
  }

  get #controls() {
    return [...this.node.querySelectorAll("input, textarea")];
  }

  get values() {
    return Object.fromEntries(
      this.#controls.map((control) => [control.name, control[valueProperty(control)]]),
    );
  }

  control(name) {
    return this.#controls.find((control) => control.name === name || control.dataset.alias === name);
  }

  set(values) {
    for (const [name, value] of Object.entries(values)) {
      const control = this.control(name);
      if (control) control[valueProperty(control)] = value;
    }
    this.#saveDraft(this.values);
  }

  /** Takes out the text that was sent, and keeps what was typed while the request was under way. */
  removeSent(name, sent) {
    this.set({ [name]: typedSince(sent, this.values[name]) });
  }

  reset() {
    this.node.reset();
    this.#saveDraft(null);
  }

  #saveDraft(values) {
    if (this.#draft) saveDraft(this.#draft, values);
  }

  #clearProblems() {
    for (const message of this.node.querySelectorAll(".error")) message.textContent = "";
    for (const control of this.#controls) control.ariaInvalid = null;
  }

  async #run(action) {
    this.#setBusy(true);
    this.#clearProblems();
    try {
      await action();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.#show(error);
    } finally {
      this.#setBusy(false);
    }
  }

  #setBusy(busy) {
    this.busy = busy;
    for (const each of this.node.querySelectorAll("[type=submit]")) each.ariaDisabled = busy ? "true" : null;
  }

  #show(problem) {
    const unplaced = problem.errors.length ? [] : [problem.message];
    for (const { field: path, message } of problem.errors) {
      const [name, index] = path.split(".");
      const control = this.control(name);
      if (!control || control.closest("[hidden]")) {
        unplaced.push(`${name.replaceAll("_", " ")}: ${message}`);
        continue;
      }
      const where = /^\d+$/.test(index) ? `Entry ${Number(index) + 1}: ` : "";
      control.parentNode.querySelector(".error").append(`${where}${message} `);
      control.ariaInvalid = "true";
      unfold(control);
    }
    this.#alert.textContent = unplaced.join(" ");
    this.node.querySelector("[aria-invalid]")?.focus();
  }
}

export const typedSince = (sent, now) => (now.startsWith(sent) ? now.slice(sent.length).trimStart() : now);

const valueProperty = (control) => (control.type === "checkbox" ? "checked" : "value");

function unfold(control) {
  control.closest("details")?.setAttribute("open", "");
}

export const submitButton = (label, look = "primary", value = null) =>
  el(`button.${look}`, { type: "submit", value }, label);
