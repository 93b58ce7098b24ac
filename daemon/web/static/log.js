// What operators have done, and what plantwatch has done unasked.

import { inZone, stamp } from "./clock.js";
import { h } from "./dom.js";
import { card, note, nowrap, shortTable, title } from "./parts.js";
import { monitorLink } from "./routes.js";

export function logTable(actions, ui, few, withMonitor) {
  const columns = [
    ["When", (action) => nowrap(stamp(action.time))],
    withMonitor && ["Monitor", (action) => h("a", { href: monitorLink(action) }, title(action))],
    ["What", (action) => inZone(action.summary), "long"],
    ["By", (action) => (action.action === "notice" ? h("span.quiet", "plantwatch, unasked") : action.by)],
  ];
  return shortTable(ui, "actions", few, columns, actions);
}

export function log({ actions }, ui) {
  const content = actions.length ? logTable(actions, ui, 50, true) : note("Nobody has taken an action yet.");
  return [h("h1", "Actions"), card("The latest first", {}, content)];
}
