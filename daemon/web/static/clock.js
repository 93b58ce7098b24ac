// Times in the one zone that the whole page shows. A time is an ISO 8601 string or milliseconds since 1970.

import { h } from "./dom.js";
import { NONE } from "./format.js";

export const HOUR = 3_600_000;
const QUARTER_HOUR = HOUR / 4; // no zone changes its offset in between
const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let offsets = new Map();
let offsetFormat;
export let zone;
setZone("UTC");

export function setZone(name = BROWSER_ZONE) {
  if (name === zone) return;
  try {
    offsetFormat = new Intl.DateTimeFormat("en", { timeZone: name, timeZoneName: "longOffset" });
    zone = name;
    offsets = new Map();
  } catch {
    // The browser does not know it, so the page keeps the zone that it names now.
  }
}

export const millis = (time) => (typeof time === "string" ? Date.parse(time) : time);
export const secondsBetween = (start, end) => (millis(end) - millis(start)) / 1000;

function offset(time) {
  const slot = Math.floor(time / QUARTER_HOUR);
  if (!offsets.has(slot)) {
    const [, sign, hours = 0, minutes = 0] = offsetFormat.format(time).match(/GMT(?:([+−-])(\d+):(\d+))?/);
    offsets.set(slot, (sign === "+" ? 1 : -1) * (hours * 60 + +minutes) * 60_000);
  }
  return offsets.get(slot);
}

/** What a clock in the zone shows, such as "2025-03-01 14:30:00.000". Plotly knows no zones, so it gets these. */
export function onClock(time) {
  return new Date(millis(time) + offset(millis(time))).toISOString().slice(0, -1).replace("T", " ");
}

/** The other way round, as an ISO 8601 time. */
export function fromClock(shown) {
  const time = Date.parse(`${shown}Z`);
  return new Date(time - offset(time - offset(time))).toISOString();
}

/** Seconds are left out where they are zero. */
export const stamp = (time) => (time == null ? NONE : onClock(time).slice(0, 19).replace(/:00$/, ""));

const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g;

/** The daemon words its sentences in UTC. */
export const inZone = (text) => text.replace(ISO_TIME, (time) => (Date.parse(time) ? stamp(time) : time));

export function zonePicker(plantZone, choose) {
  const zones = [...new Set([plantZone, BROWSER_ZONE, "UTC", zone].filter(Boolean))];
  return h(
    "select",
    { "aria-label": "Time zone", "data-key": zone, onchange: (event) => choose(event.target.value) },
    zones.map((name) => h("option", { value: name, selected: name === zone }, name)),
  );
}
