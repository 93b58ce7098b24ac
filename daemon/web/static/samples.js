// A model's real and virtual samples in one picture.

import { GREY, INK, PALE, axis, chart, literal } from "./charts.js";
import { counted, inUnit } from "./format.js";
import { card, note } from "./parts.js";

const SYMBOLS = ["circle", "triangle-up", "square", "diamond", "cross", "star", "triangle-down", "x", "hourglass"];

const scatter = (name, points, marker) => ({
  name: literal(name),
  x: points.map(([x]) => x),
  y: points.map(([, y]) => y),
  mode: "markers",
  marker,
  hoverinfo: "name",
});

export function samplesCard(view) {
  const { real = [], virtual = [], classes, x: across, y: up } = view.details.samples ?? {};
  const heading = "Real and virtual samples";
  if (!real.length && view.replayed) return null;
  if (!real.length) return card(heading, {}, note("There is no picture until it has labels to learn from."));
  const picture = chart(heading, () => {
    const groups = [...new Set(classes ?? ["Real"])].sort().map((name, place) => {
      const marker = {
        size: real.length > 100 ? 5.5 : 8,
        symbol: SYMBOLS[place % SYMBOLS.length],
        color: name === "normal" ? GREY : INK,
      };
      const points = real.filter((_, at) => !classes || classes[at] === name);
      return scatter(name, points, marker);
    });
    const made = virtual.length > 0 && scatter("Virtual", virtual, { size: 8, symbol: "circle-open", color: PALE });
    return [
      [made, ...groups],
      { xaxis: axis(across), yaxis: axis(up === view.target ? inUnit(up, view.unit) : up), hovermode: "closest" },
    ];
  });
  const serving = view.versions.find((version) => version.serving);
  const use = serving?.virtual_samples
    ? `Version ${serving.number} learned from ${counted(serving.real_samples, "real sample")} and ${counted(serving.virtual_samples, "virtual one")}. Only real ones judge it.`
    : `${serving ? `Version ${serving.number}` : "It"} uses no virtual samples.`;
  return card(heading, {}, picture, note(use));
}
