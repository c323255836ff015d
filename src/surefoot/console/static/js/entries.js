// The words for each type of event.

import { el } from "./dom.js";
import { capital, count } from "./format.js";
import { foldedArguments, passage, spaced } from "./values.js";

const name = (text) => el("code", text);
const data = (text) => passage(spaced(text), "data");
const cutNote = (cut) =>
  cut > 0 && el("p.muted", `Cut from ${count(cut)} characters before the model saw it.`);

const VERDICTS = {
  finding: ["noticed something"],
  note: ["told the model"],
  replace: ["replaced it"],
  ask: ["calls for a person", "warn"],
  reject: ["refused it", "bad"],
  stop: ["stopped the run", "bad"],
};
const DECISIONS = {
  approve: ["Approved", "good"],
  reject: ["Rejected", "bad"],
  done: ["Recorded as done", "good"],
  failed: ["Recorded as not done", "bad"],
  expired: ["The request expired", "warn"],
  withdrawn: ["The request was withdrawn"],
};
const RESULTS = {
  ok: ["returned"],
  error: ["gave an error", "bad"],
  failed: ["failed", "bad"],
  refused: ["was not run", "warn"],
  skipped: ["was skipped", "warn"],
  withheld: ["had its result withheld", "warn"],
};
const ENDS = { completed: "good", waiting: "warn", stopped: "warn", failed: "bad" };

/** { title, body, tone }, or null for an event that gets no line. */
export function entry({ type, phase, text, data: about }) {
  switch (type) {
    case "usage":
      return null;
    case "task":
      return { title: "Task", body: passage(text) };
    case "perceived":
      return {
        title: [about.ok ? "Read " : "Could not read ", name(about.name)],
        body: [data(text), cutNote(about.cut)],
        tone: !about.ok && "bad",
      };
    case "compacted":
      return { title: "Shortened what the model sees", body: passage(text) };
    case "reset":
      return { title: "The model call failed", body: passage(text), tone: "bad" };
    case "thought":
      return { title: "Thought", body: passage(text, "thought") };
    case "call":
      return {
        title: ["Call ", name(about.name)],
        body: foldedArguments(about.args) ?? (text.trim() !== "{}" && data(text)),
      };
    case "draft":
      return { title: "Drafted an answer", body: passage(text, "thought") };
    case "handoff":
      return { title: ["Handed off to ", name(about.to)] };
    case "verdict": {
      const [words, tone] = VERDICTS[about.verdict] ?? [about.verdict];
      return { title: [name(about.guard), ` ${words}`], body: passage(text), tone };
    }
    case "request":
      if (about.reason === "approval") {
        const isResult = phase === "observe" && about.action !== "output";
        return {
          title: ["Held ", isResult && "the result of ", name(about.action), " for approval"],
          tone: "warn",
        };
      }
      return {
        title: ["Asked whether ", name(about.action), " happened"],
        body: passage(text),
        tone: "warn",
      };
    case "decision": {
      const [words, tone] = DECISIONS[about.verdict] ?? [capital(about.verdict)];
      const title = [words, about.args?.length > 0 && " with changes", about.by && ` by ${about.by}`];
      return { title, body: [passage(text), foldedArguments(about.args), data(about.value)], tone };
    }
    case "intent":
      return {
        title: ["Run ", name(about.name), about.attempt > 1 && `, attempt ${about.attempt}`],
        body: [foldedArguments(about.args), el("p.key", `key ${about.key}`)],
      };
    case "unknown":
      return { title: ["The outcome of ", name(about.name), " is unknown"], body: data(text), tone: "warn" };
    case "confirmed":
      return { title: [name(about.name), " took effect"], tone: "good" };
    case "result": {
      const [words, tone] = RESULTS[about.status] ?? [about.status];
      return { title: [name(about.name), ` ${words}`], body: [data(text), cutNote(about.cut)], tone };
    }
    case "answer":
      return { title: "Answer", body: passage(text) };
    case "end":
      if (["approval", "unknown_outcome"].includes(about.reason)) return null; // Its request has said so.
      return { title: capital(about.status), body: passage(text), tone: ENDS[about.status] };
    default:
      return { title: capital(type), body: passage(text) };
  }
}
