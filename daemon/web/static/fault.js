// What is particular to a fault monitor.

import { GREY, INK, axis, boxes, doubtStrip, level, line, literal, spans, trendCard } from "./charts.js";
import { millis, onClock, secondsBetween, stamp } from "./clock.js";
import { h } from "./dom.js";
import { NONE, counted, duration, number, whole } from "./format.js";
import { badge, button, card, facts, note, nowrap, shortTable } from "./parts.js";

// In pixels, roughly, to keep the names on the chart apart.
const LETTER_WIDTH = 7;
const WIDEST_PAGE = 1240;
const AROUND_CHART = 150;
const ARROWS = { high: "↑", low: "↓" };

/** Of an episode or an alert, the most to blame first. */
export function blamed({ tags = [], directions = [] }) {
  const chip = (tag, way = "") => h("span.chip", tag, way && [" ", h("em", `${ARROWS[way] ?? ""} ${way}`)]);
  return h(
    "span.chips",
    tags.map((tag, place) => chip(tag, directions[place])),
  );
}

export function trend(view, ui) {
  const { series, details } = view;
  const [{ score = [], alarm } = {}] = series.horizons;
  const limit = details.limit ?? 1;
  const make = (from, along) => {
    // A fault can score thousands of times the limit, which would flatten everything else.
    const peak = score.reduce((most, value, at) => (series.times[at] >= from && value > most ? value : most), limit);
    const isLog = peak > 10 * limit;
    const drawn = isLog ? score.map((value) => (value == null ? null : Math.max(value, limit / 20))) : score;
    const scale = isLog
      ? { type: "log", range: [Math.log10(limit / 25), 1.2 * Math.log10(peak) + 0.3], dtick: 1 }
      : { range: [0, 1.25 * peak] };
    const labelled = (details.labelled ?? []).filter((label) => millis(label.end) >= from);
    const traces = [
      line("Score", series, drawn, { from }, { width: 1.2 }),
      boxes("Alarm", spans(series, alarm, { from }), [0, 1], "rgba(192,36,28,0.13)", "rgba(192,36,28,0.3)"),
      boxes(
        "Labelled fault",
        labelled.map(({ start, end }) => [onClock(start), onClock(end)]),
        [0.98, 1],
        GREY,
      ),
      doubtStrip(series, { from }),
    ];
    const yaxis = axis(isLog ? "Score (logarithmic)" : "Score", scale);
    return [traces, { yaxis, shapes: [level("Limit", limit)], annotations: names(view, from, along) }];
  };
  return trendCard("Score and alarms", view, ui, make);
}

/** Over the longest episodes that have a name, where there is room. */
function names({ details, series, time }, from, along) {
  const placed = [];
  const named = details.episodes
    .map(({ start, end, label, fault }) => ({ start: millis(start), end: millis(end ?? time), name: label ?? fault }))
    .filter(({ start, name }) => start >= Math.max(from, series.times[0]) && name !== "unknown")
    .sort((a, b) => b.end - b.start - (a.end - a.start));
  for (const { start, end, name } of named) {
    const text = name === "normal" ? "false alarm" : name.slice(0, 24);
    const middle = (along(start) + along(end)) / 2;
    const width = (LETTER_WIDTH * text.length) / (Math.min(innerWidth, WIDEST_PAGE) - AROUND_CHART);
    const [xanchor, before] =
      middle + width / 2 > 1 ? ["right", 1] : middle < width / 2 ? ["left", 0] : ["center", 0.5];
    const left = middle - before * width;
    if (placed.every((other) => left > other.right || left + width < other.left)) {
      placed.push({ left, right: left + width, text, xanchor, x: onClock((start + end) / 2) });
    }
  }
  const style = { y: 0.975, yref: "paper", yanchor: "top", showarrow: false, font: { size: 11, color: INK } };
  return placed.map(({ text, x, xanchor }) => ({ ...style, text: literal(text), x, xanchor }));
}

export const cards = (view, ui, act) => ({ wide: episodesCard(view, ui, act), left: knownCard(view) });

function episodesCard(view, ui, act) {
  const episodes = [...view.details.episodes].reverse();
  const length = ({ start, end }) => (start === end ? "one row" : duration(secondsBetween(start, end ?? view.time)));
  const told = ({ label }) => (label === "normal" ? "False alarm" : (label ?? NONE));
  const actions = (episode) => [
    button("Name", () => act.name(view, episode)),
    episode.label !== "normal" && button("False alarm", () => act.falseAlarm(view, episode)),
  ];
  const columns = [
    ["Started", (episode) => nowrap(stamp(episode.start))],
    ["Lasted", (episode) => (episode.end || view.replayed ? nowrap(length(episode)) : badge("alarm", "Open"))],
    ["Taken for", (episode) => [episode.fault, episode.cause === "sensor" && h("small", "likely an instrument")]],
    ["Labelled", told],
    ["Tags to blame", blamed],
    ["Peak", (episode) => number(episode.peak, 3), "number optional"],
    act && ["", actions, "end"],
  ];
  const tools = act && button("Label a stretch of time", () => act.nameStretch(view));
  const rows = shortTable(ui, "episodes", 6, columns, episodes, (episode) => ({ "data-key": episode.id }));
  return card("Episodes", { wide: true, tools }, episodes.length ? rows : note("There has been no alarm."));
}

function knownCard({ details }) {
  const faults = Object.entries(details.faults ?? {}).map(([name, count]) => [name, counted(count, "example")]);
  return card(
    "What it knows",
    {},
    facts([["Normal operation", counted(details.normal_rows, "row")], ...faults]),
    !faults.length && note("No fault has been named yet, so every alarm says “unknown”."),
    details.unwatched?.length > 0 &&
      note(
        `${whole(details.unwatched.length)} not watched, as constant or mostly missing: ${details.unwatched.slice(0, 20).join(", ")}`,
      ),
  );
}
