// What is shown without the right token.

import { keepToken } from "./api.js";
import { el, empty } from "./dom.js";

export function lockedView(retry) {
  const input = el("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    keepToken(input.value.trim().split("#token=").at(-1));
    retry();
  };
  const panel = empty("This console needs its token", [
    "Open the link that ",
    el("code", "surefoot console"),
    " printed. Each start makes a new one.",
  ]);
  panel.append(
    el(
      "form.unlock",
      { onsubmit },
      el("label", { for: "token" }, "Or paste it here"),
      input,
      el("button", "Open"),
    ),
  );
  return { title: "Locked", element: [el("h1.unseen", "Locked"), panel] };
}
