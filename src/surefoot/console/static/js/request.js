// One request as a card: what will run, why it was held, and the ways to answer.

import { post } from "./api.js";
import { answerForms } from "./answers.js";
import { announce, el, exact, fill } from "./dom.js";
import { sentence, when } from "./format.js";
import { link } from "./links.js";
import { goesOn, isDriven } from "./standing.js";
import { argumentList } from "./values.js";

// For each thing that can be held: the question about it, and the headings of what is shown and of why.
const wording = (name) => ({
  call: [["Approve ", name, "?"], "What will run", "Why it was held"],
  outcome: [["Did ", name, " happen?"], "What was attempted", "Why nobody knows"],
  result: [
    ["Let the model see the result of ", name, "?"],
    "It has already run, and returned",
    "Why it was held",
  ],
  input: ["Let this task through?", "The task", "Why it was held"],
  model: ["Let the model be called?", "What is held", "Why it was held"],
  output: ["Let this answer out?", "The answer", "Why it was held"],
});
const RECORDED = {
  approve: "Approved",
  reject: "Rejected",
  done: "Recorded as done",
  failed: "Recorded as not done",
};

export function requestCard(request, overview, onAnswered) {
  const { run } = request;
  const [question, what, why] = wording(el("code", exact(request.action)))[request.about];
  const shown = el("div", argumentList(request.args) ?? el("p.muted", "No arguments."));
  const controls = el("div.controls");
  const problem = el("p.problem", { role: "alert" });
  const outcome = el("p.outcome", { tabindex: -1, hidden: true });
  const hint = el(
    "p.hint",
    !isDriven(run, overview) && "The console only records your answer. ",
    goesOn(run, overview),
  );
  const heading = el("h2", { id: `request-${request.id}` }, question);
  const element = el(
    "article.request.card",
    { "aria-labelledby": heading.id, tabindex: -1 },
    el("header", heading, request.expires && el("span.expiry", "Expires ", when(request.expires))),
    el(
      "p.origin",
      el("a", { href: link("run", { id: run.run_id }) }, run.task.trim() || run.run_id),
      el("span.sub", el("span.id", run.run_id), ` · ${run.agent}`, run.scope && ` · ${run.scope}`),
    ),
    el("div.facts", el("div", el("h3", what), shown), el("div", el("h3", why), el("p.said", request.why))),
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
    if (edited)
      fill(shown, argumentList(request.args.map((given) => ({ ...given, ...answer.edits[given.name] }))));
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

  answerForms(controls, request, send);
  return card;
}
