// Everything that is waiting for a person, oldest first.

import { get } from "./api.js";
import { el, empty, redraw } from "./dom.js";
import { plural } from "./format.js";
import { link } from "./links.js";
import { tray } from "./tray.js";

export function inboxView({ skip = 0 }, refreshNow) {
  const cards = tray(refreshNow);
  const summary = el("p.lead");
  const blank = el("div");
  const pager = el("nav.pager", { "aria-label": "Pages" });

  async function refresh(overview) {
    const { requests, more } = await get("inbox", { skip });
    cards.update(requests, overview);
    const isBlank = !cards.size() && !overview.waiting;
    redraw(summary, [overview.waiting, isBlank], ([waiting]) => [
      waiting ? `${plural(waiting, "request")} waiting, oldest first.` : !isBlank && "Nothing more is waiting.",
      !isBlank && overview.by && ` You answer as ${overview.by}.`,
    ]);
    redraw(blank, isBlank, () =>
      isBlank && empty("Nothing is waiting for you", "An action that needs approval, or whose outcome is unknown, appears here."),
    );
    redraw(pager, more, () => [
      Number(skip) > 0 && el("a.button", { href: link("inbox") }, "Oldest"),
      more && el("a.button", { href: link("inbox", { skip: Number(skip) + requests.length }) }, "Newer"),
    ]);
  }

  const element = el("div.inbox", el("h1", "Inbox"), summary, cards.element, blank, pager);
  return { title: "Inbox", section: "inbox", element, refresh };
}
