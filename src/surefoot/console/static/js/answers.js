// The buttons and forms that answer a request.

import { el } from "./dom.js";

const field = (label, control, note) =>
  el("label.field", el("span", label, note && el("small", ` ${note}`)), control);

const reason = () => el("input", { type: "text", maxlength: 2000, autocomplete: "off" });

function editing(args) {
  const boxes = args.map((argument) => {
    const rows = Math.min(12, argument.text.split("\n").length);
    const box = el("textarea.value", { rows, spellcheck: "false" });
    box.value = argument.text;
    // A textarea rewrites line ends, so an untouched value is told by what the box first held, and is not sent.
    return { argument, box, first: box.value };
  });
  const edits = () =>
    boxes
      .filter(({ box, first }) => box.value !== first)
      .map(({ argument, box }) => [argument.name, { text: box.value, is_json: argument.is_json }]);
  return {
    label: "Edit",
    fields: boxes.map(({ argument, box }) => field(argument.name, box, argument.is_json ? "JSON" : "text")),
    note: "The changed call is validated and put to the policy again. Its hard rules still refuse.",
    submit: "Approve with changes",
    answer: () => ({ verdict: "approve", edits: Object.fromEntries(edits()) }),
  };
}

function rejecting() {
  const why = reason();
  return {
    label: "Reject",
    fields: field("Reason", why, "optional; the model is told"),
    submit: "Confirm rejection",
    answer: () => ({ verdict: "reject", why: why.value }),
  };
}

function confirming() {
  const result = el("input", { type: "text", autocomplete: "off" });
  return {
    label: "It happened",
    fields: field("Result", result, "optional; text or JSON, such as a receipt"),
    note: "Look in the system that it was sent to. The action will count as done, and is not sent again.",
    submit: "Record as done",
    answer: () => ({ verdict: "done", result: result.value }),
  };
}

function denying() {
  const why = reason();
  return {
    label: "It did not happen",
    fields: field("Reason", why, "optional; the model is told"),
    note: "Be sure that it can no longer land: the model may try it again.",
    submit: "Record as not done",
    answer: () => ({ verdict: "failed", why: why.value }),
  };
}

export function answerForms(parent, { about, args }, send) {
  const unknown = about === "outcome";
  const choices = el("div.buttons");
  parent.append(choices);
  if (!unknown) {
    // The second click of a double click may have been meant for whatever was here before.
    const onclick = (event) => event.detail > 1 || send({ verdict: "approve" });
    choices.append(el("button.primary", { type: "button", onclick }, "Approve"));
  }
  const ways = unknown
    ? [confirming(), denying()]
    : [about === "call" && args.length && editing(args), rejecting()];
  for (const way of ways.filter(Boolean)) {
    const open = (isOpen) => {
      form.hidden = !isOpen;
      choices.hidden = isOpen;
      (isOpen ? form.querySelector("input, textarea") : opener).focus();
    };
    const opener = el("button", { type: "button", onclick: () => open(true) }, way.label);
    const form = el(
      "form",
      {
        hidden: true,
        onkeydown: (event) => event.key === "Escape" && open(false),
        onsubmit: (event) => {
          event.preventDefault();
          send(way.answer());
        },
      },
      way.fields,
      way.note && el("p.muted", way.note),
      el(
        "div.buttons",
        el("button.primary", way.submit),
        el("button", { type: "button", onclick: () => open(false) }, "Cancel"),
      ),
    );
    choices.append(opener);
    parent.append(form);
  }
}
