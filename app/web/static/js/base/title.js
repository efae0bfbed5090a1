// The tab's title, which counts the sessions that need a person.

let name = "";
let needed = 0;

function show() {
  document.title = `${needed ? `(${needed}) ` : ""}${name ? `${name} · ` : ""}Autopilot`;
}

export function setPageName(text) {
  name = text;
  show();
}

export function setNeededCount(count) {
  needed = count;
  show();
}
