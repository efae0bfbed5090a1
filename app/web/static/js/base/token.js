// The service's token. It lasts as long as the tab, unless the user asks for it to be remembered.
import { currentPlace, linkTo } from "./address.js";
import { deviceStorage, tabStorage } from "./storage.js";

const KEY = "token";

let current = tabStorage.get(KEY) ?? deviceStorage.get(KEY);
let refused = false;
let changed = () => {};

export const token = () => current;
export const tokenWasRefused = () => refused;

export function onTokenChange(listener) {
  changed = listener;
}

export function adoptTokenFromAddress() {
  const { token: given, ...place } = currentPlace();
  if (given === undefined) return false;
  history.replaceState(null, "", location.pathname + linkTo(place).replace(/^#$/, ""));
  current = given || current;
  tabStorage.set(KEY, current);
  return true;
}

export function signIn(given, remember) {
  [current, refused] = [given, false];
  tabStorage.set(KEY, given);
  deviceStorage.set(KEY, remember ? given : null);
  changed();
}

export function signOut({ wasRefused = false } = {}) {
  [current, refused] = [null, wasRefused];
  tabStorage.set(KEY, null);
  deviceStorage.set(KEY, null);
  changed();
}
