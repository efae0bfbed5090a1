// What happened: first what needs the user, then what is running, then the results.
import { currentPlace, replacePlace } from "../base/address.js";
import { get } from "../base/api.js";
import { button, el, refill } from "../base/dom.js";
import { refresher } from "../base/refresher.js";
import { setPageName } from "../base/title.js";
import { signOut } from "../base/token.js";
import { isSame } from "../base/values.js";
import { folderNames } from "../base/words.js";
import { RELOAD_GAP_MS } from "../overview.js";
import { sessionList } from "./session-list.js";

const STAGES = [
  { stage: "needs_you", title: "Needs you", size: 15, count: true, empty: "Nothing needs you." },
  { stage: "working", title: "Running", size: 15, count: true, empty: "Nothing is running." },
  { stage: "finished", title: "Results", size: 25, empty: "No results yet." },
];
const FOLDERS_OFFERED = 200;

export function homePage(overview) {
  setPageName("");
  let filters = filtersInAddress();
  let workspaces = null;
  let toRestore = history.state; // where the user was, if they have come back

  const lists = STAGES.map((each, index) =>
    sessionList(each, toRestore?.wanted[index] ?? each.size, overview.reload),
  );
  const search = el("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search",
    maxlength: 200,
    oninput: filter,
  });
  const folder = el("select", { "aria-label": "Folder", onchange: filter });
  const scroller = el(
    "div.scroller",
    { onclick: keepPlace, onscrollend: keepPlace },
    el(
      "div.sheet.home",
      el("h1.unseen", { tabindex: -1 }, "Sessions"),
      el("search.filters", search, folder),
      lists.map((each) => each.node),
      el("footer", el("a", { href: "/docs" }, "API reference"), button("Sign out", signOut, "link")),
    ),
  );
  const refresh = refresher(RELOAD_GAP_MS, load);
  overview.onChange = refresh.soon;

  async function load(signal) {
    const asked = filters;
    const [known, ...pages] = await Promise.all([
      workspaces ?? get(`/workspaces?limit=${FOLDERS_OFFERED}`, signal).then(({ items }) => items),
      ...lists.map((each) => each.load(asked, signal)),
    ]);
    if (asked !== filters) return;
    const listed = pages.flatMap((page) => page.items.map((session) => session.workspace));
    workspaces = [...new Set([...known, ...listed, filters.workspace])].filter(Boolean);
    const names = folderNames(workspaces);
    offerFolders(names);
    for (const [index, page] of pages.entries()) lists[index].show(page, names);
    if (toRestore) restorePlace();
  }

  function offerFolders(names) {
    const options = [...names].sort(([, one], [, other]) => one.localeCompare(other));
    refill(folder, options, () => [
      el("option", { value: "" }, "All folders"),
      options.map(([value, name]) => el("option", { value }, name)),
    ]);
    folder.value = filters.workspace;
  }

  function filter() {
    replacePlace({ search: search.value, folder: workspaces ? folder.value : filters.workspace });
    visit();
  }

  function visit() {
    const wanted = filtersInAddress();
    if (search.value !== wanted.search) search.value = wanted.search;
    if (isSame(wanted, filters)) return;
    filters = wanted;
    refresh.soon();
  }

  function keepPlace() {
    if (toRestore || !scroller.isConnected) return;
    const opened = document.activeElement.closest("li > a")?.getAttribute("href");
    history.replaceState({ top: scroller.scrollTop, wanted: lists.map((each) => each.wanted), opened }, "");
  }

  function restorePlace() {
    const { top, opened } = toRestore;
    const links = [...scroller.querySelectorAll("li > a")];
    links.find((link) => link.getAttribute("href") === opened)?.focus({ preventScroll: true });
    [scroller.scrollTop, toRestore] = [top, null];
  }

  function close() {
    overview.onChange = null;
    refresh.stop();
  }

  return { node: scroller, visit, close };
}

function filtersInAddress() {
  const { search = "", folder = "" } = currentPlace();
  return { search, workspace: folder };
}
