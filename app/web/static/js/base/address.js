// The place in the console lives in the fragment: #session=ID&view=changes&turn=ID, or #view=new.

export const currentPlace = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (place) =>
  `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

export function goTo(place) {
  location.hash = linkTo(place);
}
