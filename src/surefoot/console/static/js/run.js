// One run: how it stands, what it asks, its timeline, findings and spending.

import { get } from "./api.js";
import { callOf, chart } from "./chart.js";
import { el, empty, redraw } from "./dom.js";
import { findingIndex } from "./findings.js";
import { count, dollars, sentence, tokensOf, when } from "./format.js";
import { link } from "./links.js";
import { badge, nextMove } from "./standing.js";
import { stopControl } from "./stop.js";
import { PHASES, timeline } from "./timeline.js";
import { tray } from "./tray.js";

const pair = (name, value) => value && el("div", el("dt", name), el("dd", value));

const about = (run) => [
  pair("Run", el("span.id", run.run_id)),
  pair("Agent", run.agent),
  pair("Scope", run.scope),
  pair("Conversation", run.conversation),
  pair("Started", when(run.created)),
];

const totals = (usage) => [
  pair("Steps", count(usage.steps)),
  pair("Tokens", count(tokensOf(usage))),
  pair("Cost", dollars(usage.usd)),
];

const panel = (title, ...parts) => el("section.card.panel", el("h2", title), parts);

export function runView({ id = "" }, refreshNow) {
  const trail = timeline();
  const cards = tray(refreshNow);
  const calls = [];
  let seen = { after: 0, version: "" };
  let ending = {};
  let stopping = false;

  const stop = stopControl(id, () => {
    stopping = true;
    title.focus();
    refreshNow();
  });
  const title = el("h1", { tabindex: -1 }, id);
  const status = el("span", { role: "status" });
  const [facts, sums] = [el("dl.about"), el("dl.totals")];
  const [notice, plots, index] = [el("div.notice"), el("div"), el("div")];
  const working = el("p.working", { hidden: true }, "Working…");
  const asking = el(
    "button.asking",
    { type: "button", hidden: true, onclick: cards.reveal },
    "Waiting for you: go to the request",
  );
  const legend = el(
    "p.legend",
    { "aria-hidden": "true" },
    PHASES.map((phase) => el("span", { "data-phase": phase }, phase)),
  );
  const element = el(
    "div.run",
    { hidden: true },
    el("header", el("div", title, el("div.line", status, facts)), stop.button, stop.dialog),
    notice,
    cards.element,
    el(
      "div.columns",
      el("section.card.timeline", el("header", el("h2", "Timeline"), legend), trail.element, working, asking),
      el("div.side", panel("Findings", index), panel("Spent", sums, plots)),
    ),
  );
  const missing = el("div");

  function showNews({ events, findings, message, caveat, version }) {
    seen = { after: seen.after + events.length, version };
    ending = { message, caveat };
    for (const event of events) {
      trail.add(event);
      if (event.type === "usage") calls.push(callOf(event));
    }
    trail.pin(findings);
    redraw(index, findings, () => findingIndex(findings, trail.reveal));
    redraw(plots, calls.length, () => chart(calls));
  }

  function showNotice(run, overview) {
    const explained = ["stopped", "failed"].includes(run.status) || run.reason === "pending";
    const lines = [
      explained && ending.message && sentence(ending.message),
      ending.caveat && `It answered, but ${ending.caveat}`,
      stopping && !run.final
        ? "The stop is recorded. The run ends before its next model call or action, once any action under way is settled."
        : nextMove(run, overview),
    ];
    redraw(notice, [run.status, run.reason, run.asks, ending, stopping], () =>
      lines.map((line) => line && el("p", line)),
    );
  }

  async function refresh(coming) {
    const asked = seen;
    let news;
    try {
      news = await get("run", { id, ...asked });
    } catch (error) {
      if (![400, 409].includes(error.status) || !element.hidden) throw error;
      const back = el("a", { href: link("runs") }, "See all runs");
      return redraw(missing, error.message, (why) => empty("This run cannot be shown", sentence(why), back));
    }
    const overview = await coming;
    if (asked !== seen) return; // An overlapping refresh got there first.
    const { run } = news;
    const following =
      !element.hidden && scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 40;
    if (news.events) showNews(news);
    redraw(missing, null, () => null);
    redraw(title, run.task.trim() || id, (text) => text);
    redraw(status, [run.status, run.reason, run.asks], () => badge(run));
    redraw(facts, [run.agent, run.scope], () => about(run));
    redraw(sums, run.usage, totals);
    showNotice(run, overview);
    cards.update(news.requests, overview);
    stop.button.hidden = run.final || stopping;
    working.hidden = run.status !== "running";
    asking.hidden = !run.asks;
    element.hidden = false;
    if (following && news.events?.length && !cards.element.contains(document.activeElement)) {
      scrollTo(0, document.body.scrollHeight);
    }
  }

  return { title: id, section: "runs", element: [element, missing], refresh };
}
