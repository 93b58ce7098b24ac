// What is particular to a forecast.

import { GREY, PALE, band, doubtStrip, level, line, reach, targetAxis, trendCard } from "./charts.js";
import { onClock } from "./clock.js";
import { NONE, duration, number, percent, whole, words } from "./format.js";
import { bar, card, note, segments, table } from "./parts.js";

const DAY = 86_400_000;

export function trend(view, ui) {
  const { series, details } = view;
  const place = Math.min(ui.get("horizon", series.horizons.length >> 1), series.horizons.length - 1);
  const past = series.horizons[place] ?? { horizon: 0 };
  const now = series.times.at(-1);
  const make = (from) => {
    // Each past forecast is drawn at the time that it was for.
    const window = { from, to: now, shift: 1000 * past.horizon };
    const { curve } = details;
    const ahead = curve?.times.length > 0 && !view.replayed && now != null;
    const made = line(`Forecast made ${duration(past.horizon)} before`, series, past.value, window, {
      color: GREY,
      width: 1.2,
      dash: "3px,2px",
    });
    const coming = ahead && line("Forecast now", curve, curve.value, {}, { color: GREY, width: 2.5 });
    const traces = [
      band("90 % interval", series, past, window),
      ahead && band(null, curve, curve, {}),
      made,
      line("What came", series, series.measured, { from }),
      coming,
      doubtStrip(series, { from }),
    ];
    const limits = (details.limits ?? []).filter(({ value }) => value != null);
    const shapes = limits.map(({ name, value }) => level(name, value));
    if (ahead)
      shapes.push({
        type: "line",
        x0: onClock(now),
        x1: onClock(now),
        yref: "paper",
        y0: 0,
        y1: 1,
        line: { color: PALE, width: 1 },
      });
    return [
      traces,
      { shapes, yaxis: targetAxis(view, reach([made, coming, { y: limits.map(({ value }) => value) }], 1)) },
    ];
  };
  const horizons = series.horizons.map(({ horizon }, at) => [at, `${duration(horizon)} ahead`]);
  const tools = horizons.length > 1 && segments("Horizon", horizons, place, (at) => ui.set("horizon", at));
  return trendCard("Forecast against what came", view, ui, make, { tools, usual: 7 * DAY, replayed: 30 * DAY });
}

export const cards = (view, ui) => ({ left: horizonsCard(view), right: expertsCard(view, ui) });

function horizonsCard({ details, unit }) {
  const inUnit = unit ? ` (${unit})` : "";
  const columns = [
    ["Horizon", (one) => one.horizon],
    [`MAE${inUnit}`, (one) => number(one.mae, 3), "number"],
    [`Naive${inUnit}`, (one) => number(one.naive_mae, 3), "number"],
    ["In the 90 % interval", (one) => percent(one.coverage), "number"],
    ["Readings", (one) => whole(one.readings), "number"],
  ];
  return card(
    "Error lately, by horizon",
    {},
    details.horizons.length ? table(columns, details.horizons) : note("None is known yet."),
  );
}

function expertsCard({ details: { horizons } }, ui) {
  if (!horizons.length) return card("Methods in the blend", {}, note("There is none yet."));
  const offered = [...new Set([0, horizons.length >> 1, horizons.length - 1])];
  const place = Math.min(ui.get("blend", 0), horizons.length - 1);
  const experts = Object.entries(horizons[place].experts).sort(([, a], [, b]) => b.weight - a.weight);
  const columns = [
    ["Method", ([name]) => words(name)],
    ["Weight", ([, { weight }]) => bar(weight), "bars"],
    ["", ([, { weight }]) => percent(weight), "number"],
    ["MAE alone", ([, { mae }]) => (mae == null ? NONE : number(mae, 3)), "number"],
  ];
  const options = offered.map((at) => [at, horizons[at].horizon]);
  const tools = options.length > 1 && segments("Horizon of the blend", options, place, (at) => ui.set("blend", at));
  return card("Methods in the blend", { tools }, table(columns, experts));
}
