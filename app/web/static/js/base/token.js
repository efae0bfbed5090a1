// The service's token. It lasts as long as the tab, unless the user asks for it to be remembered.
import { currentPlace, replacePlace } from "./address.js";
import { deviceStorage, tabStorage } from "./storage.js";

const IN_TAB = "tokens";
const REMEMBERED = "token";
// Every tab compares this with the one that it signed in under, so also one that slept through a sign-out.
const SIGNED_OUT_AT = "signed out at";

/** Newest first. A link's token may be out of date, so the older ones stay until they are refused. */
let tokens = stored();
let refused = false;
let changed = () => {};

export const token = () => tokens[0] ?? null;
export const tokenWasRefused = () => refused;
/** Anything else would not fit in a header. */
export const isTokenLike = (text) => /^[ -~]+$/.test(text);

export function onTokenChange(listener) {
  changed = listener;
}

export function adoptTokenFromAddress() {
  const { token: given, ...place } = currentPlace();
  if (given === undefined) return false;
  replacePlace(place);
  if (isTokenLike(given)) keep([given, ...tokens]);
  return true;
}

export function signIn(given, remember) {
  refused = false;
  deviceStorage.set(REMEMBERED, remember ? given : null);
  keep([given]);
  changed();
}

export function signOut() {
  deviceStorage.set(REMEMBERED, null);
  deviceStorage.set(SIGNED_OUT_AT, Date.now());
  leave();
}

export function dropRefusedToken(bad) {
  if (deviceStorage.get(REMEMBERED) === bad) deviceStorage.set(REMEMBERED, null);
  if (bad !== token()) return;
  keep(tokens.slice(1));
  refused = true;
  changed();
}

function leave() {
  refused = false;
  keep([]);
  changed();
}

function stored() {
  const inTab = tabStorage.get(IN_TAB);
  const own = inTab && inTab.since === deviceStorage.get(SIGNED_OUT_AT) ? inTab.tokens : [];
  return [...new Set([...own, deviceStorage.get(REMEMBERED)])].filter(Boolean);
}

function keep(kept) {
  tokens = [...new Set(kept)];
  tabStorage.set(IN_TAB, { tokens, since: deviceStorage.get(SIGNED_OUT_AT) });
}

addEventListener("storage", ({ key }) => key === SIGNED_OUT_AT && leave());
