// Everything that is waiting for a person, oldest first.

import { get } from "./api.js";
import { el, empty, redraw } from "./dom.js";
import { plural } from "./format.js";
import { tray } from "./tray.js";

export function inboxView(_, refreshNow) {
  let pages = 1;
  const cards = tray(refreshNow);
  const summary = el("p.lead");
  const blank = el("div");
  const onclick = () => {
    pages += 1;
    refreshNow();
  };
  const pager = el("div.pager", { hidden: true }, el("button", { type: "button", onclick }, "Show more"));

  async function refresh(coming) {
    const [{ requests, more }, overview] = await Promise.all([get("inbox", { pages }), coming]);
    cards.update(requests, overview);
    const isBlank = !cards.size() && !overview.waiting;
    redraw(summary, [overview.waiting, isBlank], ([waiting]) => [
      waiting
        ? `${plural(waiting, "request")} waiting, oldest first.`
        : !isBlank && "Nothing more is waiting.",
      !isBlank && overview.by && ` You answer as ${overview.by}.`,
    ]);
    redraw(
      blank,
      isBlank,
      () =>
        isBlank &&
        empty(
          "Nothing is waiting for you",
          "An action that needs approval, or whose outcome is unknown, appears here.",
        ),
    );
    pager.hidden = !more;
  }

  const element = el("div.inbox", el("h1", "Inbox"), summary, cards.element, blank, pager);
  return { title: "Inbox", section: "inbox", element, refresh };
}
