// Tokens for each model call as bars, and the cost so far as a line beneath them.

import { el, svg } from "./dom.js";
import { count, dollars, plural } from "./format.js";

const WIDTH = 280;
const SERIES = ["cached", "input", "output"];

/** What the chart needs of a "usage" event. */
export function callOf({ data: { tokens, usd, total } }) {
  const cached = tokens?.cache_read ?? 0;
  return { cached, input: (tokens?.input ?? 0) - cached, output: tokens?.output ?? 0, usd, spent: total.usd };
}

const size = (call) => call.cached + call.input + call.output;
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const middle = (index, calls) => ((index + 0.5) * WIDTH) / calls.length;

function plot(height, label, ...marks) {
  const axis = svg("path.axis", { d: `M0 0.5H${WIDTH}M0 ${height - 0.5}H${WIDTH}` });
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": label },
    axis,
    marks,
  );
}

function bars(calls) {
  const [height, top] = [72, most(calls.map(size))];
  const width = Math.min(30, (0.7 * WIDTH) / calls.length);
  const bar = (call, index) => {
    let y = height;
    const parts = SERIES.map((series) => {
      const part = (call[series] / (top || 1)) * height;
      y -= part;
      return svg(`rect.${series}`, { x: middle(index, calls) - width / 2, y, width, height: part });
    });
    return svg(
      "g",
      svg("title", `Call ${index + 1}: ${count(call.cached + call.input)} in, ${count(call.output)} out`),
      parts,
    );
  };
  const used = SERIES.filter((series) => calls.some((call) => call[series]));
  return el(
    "figure",
    el("figcaption", "Tokens a model call", el("span", `up to ${count(top)}`)),
    plot(height, `Tokens in each of ${plural(calls.length, "model call")}`, calls.map(bar)),
    el(
      "p.legend",
      used.map((series) => el(`span.${series}`, series)),
    ),
  );
}

function line(calls) {
  const [height, top] = [48, most(calls.map((call) => Number(call.spent)))];
  if (!top || calls.some((call) => call.spent === null)) return null;
  const points = calls.map((call, index) => [middle(index, calls), height * (1 - call.spent / top)]);
  const d = `M0 ${height}L${points.join("L")}`;
  return el(
    "figure",
    el("figcaption", "Cost so far", el("span", dollars(calls.at(-1).spent))),
    plot(
      height,
      `Cost rising to ${dollars(top)}`,
      svg("path.area", { d: `${d}V${height}z` }),
      svg("path.line", { d }),
      calls.length <= 30 && points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5 })),
    ),
  );
}

// The same figures for a screen reader.
function table(calls) {
  const row = (tag, cells) =>
    el(
      "tr",
      cells.map((cell) => el(tag, cell)),
    );
  const rows = calls.map((call, index) =>
    row("td", [index + 1, call.cached + call.input, call.output, dollars(call.usd)]),
  );
  return el(
    "div.unseen",
    el("table", el("thead", row("th", ["Model call", "Tokens in", "Tokens out", "Cost"])), el("tbody", rows)),
  );
}

export const chart = (calls) => calls.length > 0 && [bars(calls), line(calls), table(calls)];
