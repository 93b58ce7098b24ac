// The charts and tables under a report's verdicts. It imports as if it lay among the status page's scripts.

import { secondsBetween, setZone, stamp, zone, zonePicker } from "./clock.js";
import { h, render } from "./dom.js";
import { counted, duration, words } from "./format.js";
import { monitorCards } from "./monitor.js";
import { KINDS, card, choices, note, nowrap, shortTable, title } from "./parts.js";
import { rejectsPart, tagsPart } from "./sources.js";

const MOST_AT_ONCE = 8; // monitors; with more, it draws the one that was clicked

const report = JSON.parse(document.getElementById("report").textContent);
const uis = report.monitors.map(() => choices(draw));
const sourcesUi = choices(draw);

function monitorPart(place) {
  const view = report.monitors[place];
  return h(
    "div.stack",
    { id: `monitor-${place}`, "data-key": place },
    h("h1", title(view), h("span.quiet", KINDS[view.kind] ?? words(view.kind))),
    report.monitors.length > MOST_AT_ONCE && note(view.verdict.summary, " Choose another in the verdicts above."),
    h("div.grid", monitorCards(view, uis[place], null), alertsCard(view, uis[place])),
  );
}

function alertsCard({ alerts }, ui) {
  const columns = [
    ["Started", (alert) => nowrap(stamp(alert.started))],
    [
      "Lasted",
      (alert) =>
        alert.state === "firing" ? "to the end" : nowrap(duration(secondsBetween(alert.started, alert.time))),
    ],
    ["Summary", (alert) => alert.summary],
  ];
  return (
    alerts.length > 0 && card("Alerts", { wide: true }, shortTable(ui, "alerts", 6, columns, [...alerts].reverse()))
  );
}

function sourceCard(source) {
  const tools = h("span.quiet", counted(source.records, "record"));
  return card(source.source, { tools }, tagsPart(source, sourcesUi), rejectsPart(source, sourcesUi));
}

function draw() {
  const places = [...report.monitors.keys()];
  const clicked = places.find((place) => location.hash === `#monitor-${place}`) ?? 0;
  const chooseZone = (name) => {
    setZone(name);
    draw();
  };
  render(document.getElementById("zone"), zonePicker(report.timezone, chooseZone));
  render(document.getElementById("span"), report.start && `${stamp(report.start)} to ${stamp(report.end)} (${zone}). `);
  render(
    document.getElementById("charts"),
    (places.length > MOST_AT_ONCE ? [clicked] : places).map(monitorPart),
    h("h1", "Sources"),
    report.sources.map(sourceCard),
  );
}

function follow() {
  draw();
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

// A file's times with no zone were read as UTC, so in UTC they look as they do in the file.
setZone(report.timezone ?? "UTC");
addEventListener("hashchange", follow);
follow();
