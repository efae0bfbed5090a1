// Web storage that never throws: a browser may forbid it, or have it full.

function guarded(name, { parse, stringify }) {
  const attempt = (use) => {
    try {
      return use(window[name]);
    } catch {
      return null;
    }
  };
  return {
    get: (key) => attempt((store) => parse(store.getItem(key))),
    set: (key, value) =>
      attempt((store) => (value ? store.setItem(key, stringify(value)) : store.removeItem(key))),
  };
}

/** Holds any plain value. */
export const tabStorage = guarded("sessionStorage", JSON);
/** Holds text. */
export const deviceStorage = guarded("localStorage", { parse: (text) => text, stringify: String });
