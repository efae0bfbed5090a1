// Chooses the page from the address and the token.
import { currentPlace } from "./base/address.js";
import { clearNotice } from "./base/notices.js";
import { adoptTokenFromAddress, onTokenChange, token } from "./base/token.js";
import { watchOverview } from "./overview.js";
import { homePage } from "./pages/home.js";
import { newSessionPage } from "./pages/new-session.js";
import { signInPage } from "./pages/sign-in.js";
import { sessionPage } from "./session/page.js";

let overview = null;
let page = null;
let pageName = null;

function route() {
  const place = currentPlace();
  const name = !token() ? "sign-in" : place.session ? `session ${place.session}` : (place.view ?? "home");
  if (name !== pageName) {
    const isFirst = page === null;
    page?.close?.();
    clearNotice();
    [page, pageName] = [openPage(place), name];
    document.getElementById("page").replaceChildren(page.node);
    const start = page.node.querySelector("[autofocus]") ?? (isFirst ? null : page.node.querySelector("h1"));
    start?.focus();
  }
  page.visit?.(place);
}

function openPage(place) {
  if (!token()) return signInPage();
  if (place.session) return sessionPage(place.session);
  return place.view === "new" ? newSessionPage(overview) : homePage(overview);
}

function restart() {
  overview?.close();
  overview = token() ? watchOverview() : null;
  document.getElementById("menu").hidden = !overview;
  pageName = null;
  route();
}

adoptTokenFromAddress();
onTokenChange(restart);
addEventListener("hashchange", () => (adoptTokenFromAddress() ? restart() : route()));
restart();
