// The REST API.
import { dropRefusedToken, token } from "./token.js";

const UNREACHABLE = "The service did not answer. It is safe to try again.";
const PATIENCE_MS = 15_000;
const DOWNLOAD_MS = 120_000;
/** For a diff, a rollback or a deletion. The service gives the worker five minutes. */
export const JOB_PATIENCE_MS = 320_000;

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

  concerns(field) {
    return this.errors.some((error) => error.field === field);
  }
}

export async function request(method, path, options = {}) {
  const { body, key, signal, bearer = token(), patienceMs = PATIENCE_MS } = options;
  const headers = { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" };
  if (key) headers["Idempotency-Key"] = key;
  // A connection can die without a word, and the browser would wait on it for good.
  const patience = new AbortController();
  let timer = setTimeout(() => patience.abort(), patienceMs);
  let response, content;
  try {
    response = await fetch(`/v1${path}`, {
      method,
      headers,
      signal: AbortSignal.any([patience.signal, signal].filter(Boolean)),
      body: JSON.stringify(body),
      cache: "no-store",
    });
    clearTimeout(timer);
    timer = setTimeout(() => patience.abort(), DOWNLOAD_MS);
    content = await (response.headers.get("Content-Type")?.includes("json")
      ? response.json()
      : response.blob());
  } catch {
    throw new Problem(0, UNREACHABLE);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return content;
  if (response.status === 401) dropRefusedToken(bearer);
  throw new Problem(
    response.status,
    content.detail ?? `The service answered ${response.status}.`,
    content.errors,
  );
}

export const get = (path, signal) => request("GET", path, { signal });

/** For what is harmless to repeat. What creates work goes through a `Delivery`. */
export const post = (path, body = {}) => request("POST", path, { body });

/** Empty values are left out. */
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

/** The first `wanted` items of a list. */
export async function list(path, filters, wanted, signal) {
  const items = [];
  let page;
  do {
    const limit = Math.min(1000, wanted - items.length);
    page = await get(`${path}?${query({ ...filters, limit, cursor: page?.next })}`, signal);
    items.push(...page.items);
  } while (page.next && items.length < wanted);
  return { items, hasMore: page.next !== null, total: page.total };
}
