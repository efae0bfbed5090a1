// Web storage that never throws: a browser may forbid it, or have it full.

function guarded(name) {
  const attempt = (use) => {
    try {
      return use(window[name]);
    } catch {
      return null;
    }
  };
  return {
    get: (key) => attempt((store) => store.getItem(key)),
    set: (key, value) => attempt((store) => (value ? store.setItem(key, value) : store.removeItem(key))),
  };
}

export const tabStorage = guarded("sessionStorage");
export const deviceStorage = guarded("localStorage");
