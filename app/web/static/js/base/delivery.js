// The one rule for "did my request arrive?". A request is written down with its idempotency key before it is
// sent, and stays so, through reloads, until the service has said that it has it. Meanwhile every attempt,
// edited or not, goes under that key, so the work cannot run twice.
import { get, query, request } from "./api.js";
import { tabStorage } from "./storage.js";

// crypto.randomUUID is missing over plain HTTP, which is how a phone on the same network may connect.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `{ arrived, id }` */
export const receiptFor = ({ path, key }) => get(`/receipt?${query({ path: `/v1${path}`, key })}`);

export class Delivery {
  #name;
  #onArrived;
  #unanswered;
  #asking = null;

  /** `onArrived` gets what was sent, once. Without a `name`, a request is forgotten with the page. */
  constructor(name, onArrived) {
    this.#name = name && `unanswered ${name}`;
    this.#onArrived = onArrived;
    this.#unanswered = name ? tabStorage.get(this.#name) : null;
  }

  /** `sending` has a `path` and a `body`, and may hold more. Throws unless it is known to have arrived. */
  async send(sending, options) {
    const earlier = this.#unanswered;
    const sent = { ...sending, key: earlier?.key ?? newKey() };
    this.#keep(sent);
    try {
      await request("POST", sent.path, { body: sent.body, key: sent.key, ...options });
    } catch (problem) {
      if (problem.isRefusal) this.#keep(earlier); // which may be why: it can arrive late
      if (await this.settle().catch(() => false)) return;
      throw problem;
    }
    this.#arrived(sent);
  }

  /** Asks the service about a request that got no answer. True if there was one, and it has arrived. */
  settle() {
    this.#asking ??= this.#ask().finally(() => {
      this.#asking = null;
    });
    return this.#asking;
  }

  async #ask() {
    const sent = this.#unanswered;
    if (!(sent && (await receiptFor(sent)).arrived)) return false;
    this.#arrived(sent);
    return true;
  }

  #arrived(sent) {
    this.#keep(null);
    this.#onArrived(sent);
  }

  #keep(sent) {
    this.#unanswered = sent;
    if (this.#name) tabStorage.set(this.#name, sent);
  }
}
