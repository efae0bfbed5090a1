// The REST API.
import { signOut, token } from "./token.js";
import { isSame } from "./values.js";

const UNREACHABLE = "The service did not answer. Try again in a moment.";

export class Problem extends Error {
  /** `status` is 0 if no reply came. */
  constructor(status, detail, errors = []) {
    super(detail);
    Object.assign(this, { status, errors });
  }

  /** Whether the request is known to have done nothing. */
  get isRefusal() {
    return this.status >= 400 && this.status < 500;
  }
}

export async function request(method, path, { body, key, signal, bearer = token() } = {}) {
  const headers = { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" };
  if (key) headers["Idempotency-Key"] = key;
  let response, content;
  try {
    response = await fetch(`/v1${path}`, {
      method,
      headers,
      signal,
      body: JSON.stringify(body),
      cache: "no-store",
    });
    content = await (response.headers.get("Content-Type")?.includes("json")
      ? response.json()
      : response.blob());
  } catch {
    throw new Problem(0, UNREACHABLE);
  }
  if (response.ok) return content;
  if (response.status === 401 && bearer === token()) signOut({ wasRefused: true });
  throw new Problem(
    response.status,
    content.detail ?? `The service answered ${response.status}.`,
    content.errors,
  );
}

export const get = (path, signal) => request("GET", path, { signal });

// A POST whose fate is unknown keeps its key, so that sending it again cannot do the work twice.
const unsettled = new Map();

/** The next POST to `path` is new work, even if it reads like the last. */
export const startAfresh = (path) => unsettled.delete(path);

export async function post(path, body = {}) {
  if (!isSame(unsettled.get(path)?.body, body)) unsettled.set(path, { body, key: newKey() });
  const { key } = unsettled.get(path);
  try {
    const reply = await request("POST", path, { body, key });
    startAfresh(path);
    return reply;
  } catch (problem) {
    if (problem.isRefusal) startAfresh(path);
    throw problem;
  }
}

/** The first `wanted` items of a list. `path` already holds its "?". */
export async function list(path, wanted, signal) {
  const items = [];
  let next = null;
  do {
    const limit = Math.min(1000, wanted - items.length);
    const page = await get(`${path}&limit=${limit}${next ? `&cursor=${next}` : ""}`, signal);
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < wanted);
  return { items, hasMore: next !== null };
}

// crypto.randomUUID is missing over plain HTTP, which is how a phone on the same network may connect.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
