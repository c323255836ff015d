// Shows the view that the address names, and keeps it fresh.
//
// A view is { title, section, element, refresh }. Its `refresh` is given the promise of an overview, so that
// the two calls overlap, and changes only what has changed.

import { get, keepToken, Refused } from "./api.js";
import { announce, el, fill, prose, redraw } from "./dom.js";
import { ageTimes, plural, sentence } from "./format.js";
import { inboxView } from "./inbox.js";
import { here } from "./links.js";
import { lockedView } from "./locked.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import "./theme.js";

const VIEWS = new Map([
  ["run", runView],
  ["inbox", inboxView],
]);
const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);

let view;
let timer;
let waiting = null;
let turn = 0;

function show(next) {
  const first = !view;
  view = next;
  fill(main, view.element);
  for (const section of ["runs", "inbox"]) {
    byId(`to-${section}`).ariaCurrent = section === view.section ? "page" : null;
  }
  showTitle();
  if (!first) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function showTitle() {
  document.title = prose(`${waiting ? `(${waiting}) ` : ""}${view.title} · Surefoot`);
}

function showOverview(overview) {
  if (waiting !== null && overview.waiting > waiting)
    announce(`${plural(overview.waiting, "request")} waiting`);
  waiting = overview.waiting;
  byId("waiting").hidden = !waiting;
  redraw(byId("waiting"), waiting, () => [waiting, el("span.unseen", " waiting")]);
  showTitle();
}

async function refresh() {
  if (!view.refresh) return; // It is locked.
  clearTimeout(timer);
  const mine = ++turn;
  const began = performance.now();
  let troubles;
  try {
    const coming = get("overview");
    const [overview] = await Promise.all([coming, view.refresh(coming)]);
    if (mine !== turn) return;
    showOverview(overview);
    troubles = Object.entries(overview.problems).map(([agent, why]) => `could not resume ${agent}: ${why}`);
  } catch (error) {
    if (!(error instanceof Refused)) reportError(error);
    troubles = [error.message];
    if (error.status === 401 && mine === turn) {
      redraw(byId("trouble"), [], () => null);
      return show(lockedView(route));
    }
  }
  if (mine !== turn) return;
  redraw(byId("trouble"), troubles, () => troubles.map((trouble) => el("p", sentence(trouble))));
  ageTimes();
  // What is slow to answer is asked less often, so that watching a run leaves it the processor.
  const pause = Math.min(Math.max(1000, 2 * (performance.now() - began)), 10_000);
  timer = setTimeout(refresh, document.hidden ? 10_000 : pause);
}

function route() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token) {
    keepToken(token);
    history.replaceState(null, "", "#/runs");
  }
  const { view: name, values } = here();
  show((VIEWS.get(name) ?? runsView)(values, refresh));
  refresh();
}

addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea")) {
    event.preventDefault();
    search.focus();
  }
});
byId("skip").addEventListener("click", () => main.focus());
route();
