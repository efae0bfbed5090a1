// The place in the console lives in the fragment: #session=ID&view=changes&turn=ID, #view=new,
// or on the home page #search=WORDS&folder=PATH.

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) =>
  `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

export function goTo(place) {
  location.hash = linkTo(place);
}

/** Adds nothing to the history, and opens no page. */
export function replacePlace(place) {
  history.replaceState(null, "", location.pathname + linkTo(place).replace(/^#$/, ""));
}
