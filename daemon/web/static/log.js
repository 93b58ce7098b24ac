// What operators have done.

import { stamp } from "./clock.js";
import { h } from "./dom.js";
import { card, note, nowrap, shortTable, title } from "./parts.js";
import { monitorLink } from "./routes.js";

const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;

/** The daemon words its summaries in UTC. */
export const inZone = (summary) => summary.replace(ISO_TIME, (time) => (Date.parse(time) ? stamp(time) : time));

export function logTable(actions, ui, few, withMonitor) {
  const columns = [
    ["When", (action) => nowrap(stamp(action.time))],
    withMonitor && ["Monitor", (action) => h("a", { href: monitorLink(action) }, title(action))],
    ["What", (action) => inZone(action.summary)],
    ["By", (action) => action.by],
  ];
  return shortTable(ui, "actions", few, columns, actions);
}

export function log({ actions }, ui) {
  const content = actions.length ? logTable(actions, ui, 50, true) : note("Nobody has taken an action yet.");
  return [h("h1", "Actions"), card("The latest first", {}, content)];
}
