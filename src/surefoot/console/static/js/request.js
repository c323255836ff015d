// One request as a card: what will run, why it was held, and the ways to answer.

import { post } from "./api.js";
import { answerForms } from "./answers.js";
import { announce, el, exact, fill } from "./dom.js";
import { sentence, when } from "./format.js";
import { link } from "./links.js";
import { goesOn, isDriven } from "./standing.js";
import { argumentList } from "./values.js";

const HELD = new Map([
  ["input", "Let this task through?"],
  ["model", "Let the model be called?"],
  ["output", "Let this answer out?"],
]);
const RECORDED = {
  approve: "Approved",
  reject: "Rejected",
  done: "Recorded as done",
  failed: "Recorded as not done",
};

function question(request) {
  const name = el("code", exact(request.action));
  if (request.reason === "unknown_outcome") return ["Did ", name, " happen?"];
  return HELD.get(request.action) ?? ["Approve ", name, "?"];
}

export function requestCard(request, overview, onAnswered) {
  const { run } = request;
  const unknown = request.reason === "unknown_outcome";
  const isCall = !HELD.has(request.action);
  const shown = el("div", argumentList(request.args) ?? el("p.muted", "No arguments."));
  const controls = el("div.controls");
  const problem = el("p.problem", { role: "alert" });
  const outcome = el("p.outcome", { tabindex: -1, hidden: true });
  const hint = el("p.hint", !isDriven(run, overview) && "The console only records your answer. ", goesOn(run, overview));
  const heading = el("h2", { id: `request-${request.id}` }, question(request));
  const element = el(
    "article.request.card",
    { "aria-labelledby": heading.id },
    el("header", heading, request.expires && el("span.expiry", "Expires ", when(request.expires))),
    el(
      "p.origin",
      el("a", { href: link("run", { id: run.run_id }) }, run.task.trim() || run.run_id),
      el("span.sub", el("span.id", run.run_id), ` · ${run.agent}`, run.scope && ` · ${run.scope}`),
    ),
    el(
      "div.facts",
      el("div", el("h3", unknown ? "What was attempted" : isCall ? "What will run" : "What is held"), shown),
      el("div", el("h3", unknown ? "Why nobody knows" : "Why it was held"), el("p.said", request.why)),
    ),
    controls,
    outcome,
    problem,
    hint,
  );
  const card = { element, state: "open", close, reopen };

  function settle(state, words) {
    card.state = element.dataset.state = state;
    fill(outcome, words).hidden = !words;
  }

  async function send(answer) {
    if (card.state !== "open") return;
    card.state = "sending";
    fill(problem);
    try {
      await post("answer", { id: request.id, ...answer });
    } catch (error) {
      card.state = "open";
      fill(problem, error.status === 400 ? error.message : sentence(error.message));
      return;
    }
    const edited = Object.keys(answer.edits ?? {}).length > 0;
    if (edited) fill(shown, argumentList(request.args.map((given) => ({ ...given, ...answer.edits[given.name] }))));
    const words = `${RECORDED[answer.verdict]}${edited ? " with changes" : ""}${overview.by ? ` by ${overview.by}` : ""}.`;
    controls.remove();
    settle("answered", words);
    outcome.focus({ preventScroll: true });
    announce(words);
    onAnswered();
  }

  /** It left the journal's list. Anything typed stays on the page, to be read or copied. */
  function close() {
    if (card.state !== "open") return;
    for (const field of controls.querySelectorAll("input, textarea")) field.readOnly = true;
    settle("closed", "No longer open: it was answered elsewhere, or expired, or its run was stopped.");
  }

  function reopen() {
    if (card.state !== "closed") return;
    for (const field of controls.querySelectorAll("input, textarea")) field.readOnly = false;
    settle("open", "");
  }

  answerForms(controls, { unknown, editable: isCall ? request.args : [] }, send);
  return card;
}
