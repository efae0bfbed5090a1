// Keeps something loaded: one load at a time, and one more after it if it was asked for meanwhile.
import { Problem } from "./api.js";

const RETRY_MS = 2000;
const UNPROMPTED_MS = 15_000; // some changes, such as a deletion, send no frame

export function refresher(gapMs, load) {
  const stopping = new AbortController();
  let loading = false;
  let again = false;
  let timer;

  async function soon() {
    again = true;
    if (loading || stopping.signal.aborted) return;
    [loading, again] = [true, false];
    clearTimeout(timer);
    let delay = UNPROMPTED_MS;
    try {
      await load(stopping.signal);
    } catch (error) {
      if (!(error instanceof Problem)) reportError(error);
      delay = RETRY_MS;
    }
    await new Promise((resume) => setTimeout(resume, gapMs));
    loading = false;
    timer = setTimeout(soon, again ? 0 : delay);
  }

  soon();
  return { soon, stop: () => stopping.abort() };
}
