// A stack of request cards. While it is on screen no card is rebuilt, moved or removed: what someone is
// typing stays, and another request's Approve button never slides under the pointer.

import { el } from "./dom.js";
import { requestCard } from "./request.js";

// Open cards outlive their view, so a half-written edit survives a look at the run.
const drafts = new Map();

export function tray(onAnswered) {
  const element = el("div.tray");
  const cards = new Map();

  function update(requests, overview) {
    for (const request of requests) {
      if (!cards.has(request.id)) {
        const card = drafts.get(request.id) ?? requestCard(request, overview, onAnswered);
        cards.set(request.id, card);
        drafts.set(request.id, card);
        element.append(card.element);
      }
      cards.get(request.id).reopen();
    }
    const open = new Set(requests.map((request) => request.id));
    for (const [id, card] of cards) {
      if (open.has(id)) continue;
      card.close();
      drafts.delete(id);
    }
  }

  const reveal = () => [...cards.values()].find((card) => card.state === "open")?.element.focus();

  return { element, update, reveal, size: () => cards.size };
}
