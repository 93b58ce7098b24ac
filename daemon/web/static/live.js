// A running monitor: what it says now, its alerts and what operators have done to it, around its cards.

import { secondsBetween, stamp, zone } from "./clock.js";
import { h } from "./dom.js";
import { blamed } from "./fault.js";
import { NONE, ago, duration, number, sentence, toPrecisionOf, words } from "./format.js";
import { logTable } from "./log.js";
import { monitorCards } from "./monitor.js";
import { KINDS, badge, banner, button, card, icon, nowrap, title } from "./parts.js";

const MOST_READINGS = 4;

/** One of the latest row's outputs, as [its main text, a line to go under it]. */
export function reading(entry, unit) {
  if (!entry || entry.status === "bad") return [NONE, ""];
  if ("alarm" in entry) {
    const idle = entry.score == null && !entry.alarm;
    const fault = entry.fault === "unknown" ? "Unknown fault" : entry.fault;
    return [entry.alarm ? fault : idle ? "Not running" : "Normal", idle ? "" : `score ${number(entry.score, 2)}`];
  }
  const shown = toPrecisionOf(entry);
  const ahead = entry.target_time ? `in ${duration(secondsBetween(entry.time, entry.target_time))}, ` : "";
  const value = [shown(entry.value), unit && h("span.unit", ` ${unit}`)];
  return [value, entry.low == null ? "" : `${ahead}${shown(entry.low)} to ${shown(entry.high)}`];
}

/** The status in words. */
export function explanation(view) {
  const meanings = view.reasons.map(({ meaning }) => meaning);
  return view.stale ? [`No row for ${duration(view.age)}.`, ...meanings] : meanings;
}

export function liveMonitor(view, ui, act) {
  const open = new Set(view.alerts.map(({ kind }) => kind));
  return [
    headline(view),
    view.stale &&
      banner(
        "stale",
        h("strong", `No row for ${duration(view.age)}. `),
        `All this is as of ${stamp(view.time)} ${zone}.`,
      ),
    h(
      "div.stack",
      view.alerts.map((alert) => alertBanner(view, alert, act)),
    ),
    h(
      "div.stack",
      view.shelves.filter(({ kind }) => !open.has(kind)).map((shelf) => shelfBanner(view, shelf, act)),
    ),
    h(
      "div.grid",
      monitorCards(view, ui, act),
      view.actions.length > 0 && card("Actions taken", { wide: true }, logTable(view.actions, ui, 5, false)),
    ),
  ];
}

function headline(view) {
  const { latest } = view;
  const entries = latest.length > MOST_READINGS ? [latest[0], latest[latest.length >> 1], latest.at(-1)] : latest;
  const figure = (entry) => {
    const [main, under] = reading(entry, view.unit);
    return h("div.reading", { class: view.stale && "old" }, h("strong", main), h("small", under));
  };
  const said = explanation(view).slice(view.stale ? 1 : 0);
  const states = new Set([view.state, view.stale && "stale", view.status !== "good" && view.status].filter(Boolean));
  return h(
    "section.card.headline",
    h(
      "div",
      h(
        "p.quiet",
        KINDS[view.kind] ?? words(view.kind),
        view.model != null && ` · version ${view.model}`,
        view.pinned && ", pinned",
      ),
      h("h1", title(view)),
      h(
        "p.status",
        [...states].map((state) => badge(state)),
        said.join(" ") || (view.state === "good" && "Nothing casts doubt on its answer."),
      ),
    ),
    h(
      "div.readings",
      h("div", entries.map(figure)),
      h("small", `At ${stamp(view.time)} ${zone}, received ${ago(view.age)}`),
    ),
  );
}

function alertBanner(view, alert, act) {
  const shelf = view.shelves.find(({ kind }) => kind === alert.kind);
  const episode = view.details.episodes?.find(({ id }) => id === alert.id);
  const lasted = duration(Math.max(0, secondsBetween(alert.started, view.time)));
  const state = shelf ? "shelved" : "alarm";
  return h(
    `section.banner.${state}`,
    { "data-key": alert.id, "aria-label": "Alert" },
    icon(state),
    h(
      "div",
      h("strong", alert.summary),
      h(
        "p",
        `${sentence(alert.priority)} priority, since `,
        nowrap(stamp(alert.started)),
        ` (${lasted}). `,
        alert.advice,
      ),
      shelf && h("p", shelfText(shelf)),
      alert.tags.length > 0 && blamed(alert),
    ),
    h(
      "div.tools",
      episode && [
        button("Name", () => act.name(view, episode)),
        button("False alarm", () => act.falseAlarm(view, episode)),
      ],
      shelf ? button("Unshelve", () => act.unshelve(view, shelf)) : button("Shelve", () => act.shelve(view, alert)),
    ),
  );
}

export const shelfText = (shelf) =>
  `${sentence(words(shelf.kind))} alerts are shelved until ${stamp(shelf.until)}: ${shelf.reason}`;

function shelfBanner(view, shelf, act) {
  const tools = h(
    "div.tools",
    button("Unshelve", () => act.unshelve(view, shelf)),
  );
  return h("section.banner.shelved", icon("shelved"), h("div", shelfText(shelf)), tools);
}
