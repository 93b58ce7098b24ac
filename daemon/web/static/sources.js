// Each source's rate, dead tags and latest rejects.

import { stamp } from "./clock.js";
import { h } from "./dom.js";
import { NONE, ago, counted, duration, number, sentence, whole, words } from "./format.js";
import { badge, card, facts, nowrap, shortTable, sparkline } from "./parts.js";

export function sources({ sources: all }, ui) {
  const trouble = (source) => 4 * source.silent + 2 * (source.dead_count > 0) + (source.rejected_lately > 0);
  return [h("h1", "Sources"), [...all].sort((a, b) => trouble(b) - trouble(a)).map((source) => sourceCard(source, ui))];
}

function sourceCard(source, ui) {
  const rejected = source.rejected_lately;
  const state = [
    source.silent && badge("stale", "Silent"),
    source.dead_count > 0 && badge("bad", counted(source.dead_count, "dead tag")),
    rejected > 0 && badge("uncertain", `${whole(rejected)} rejected lately`),
    !source.silent &&
      !source.dead_count &&
      !rejected &&
      (source.records ? badge("good") : h("span.quiet", "Nothing yet")),
  ];
  const figures = facts([
    ["Records a minute", [number(source.per_minute, 3), source.rates.length > 2 && sparkline(source.rates, true)]],
    ["Last arrival", ago(source.age)],
    ["Latest record", stamp(source.time)],
    ["Since the start", whole(source.records)],
    ["Unread", whole(source.lag)],
    source.period && ["Period", duration(source.period)],
    source.assets > 0 && ["Assets", whole(source.assets)],
  ]);
  const what = `${sentence(source.role)} as ${source.format}${source.topic ? ` from ${source.topic}` : ""}`;
  return card(
    source.source,
    { tools: [h("span.quiet", what), state] },
    figures,
    tagsPart(source, ui),
    rejectsPart(source, ui),
  );
}

export function tagsPart({ source, tags, tag_count: count, dead_count: dead }, ui) {
  if (!count) return null;
  const state = (tag) =>
    tag.dead ? [badge("bad", "Dead"), tag.dead_in.length > 0 && h("small", `in ${tag.dead_in.join(", ")}`)] : "Live";
  const columns = [
    ["Tag", (tag) => tag.tag],
    ["State", state],
    ["Last value", (tag) => number(tag.last_value, 5), "number"],
    ["Last good reading", (tag) => nowrap(stamp(tag.last_good))],
    ["Interval", (tag) => duration(tag.interval), "number"],
  ];
  const heading = h("h3", counted(count, "tag"), count > tags.length && `, of which ${whole(tags.length)} are listed`);
  return h("div.stack", heading, shortTable(ui, `tags of ${source}`, Math.min(Math.max(dead, 3), 20), columns, tags));
}

export function rejectsPart({ source, rejects, rejected }, ui) {
  if (!rejects.length) return null;
  const place = ({ file, line, partition, offset }) =>
    file ? `${file}, line ${line}` : partition == null ? NONE : `partition ${partition}, offset ${offset}`;
  const columns = [
    ["Reason", (reject) => nowrap(words(reject.reason))],
    ["Detail", (reject) => [reject.detail, reject.message && h("small.quoted", reject.message.slice(0, 160))]],
    ["Record's time", (reject) => nowrap(stamp(reject.time))],
    ["Where", place],
  ];
  const tally = Object.entries(rejected).map(([reason, count]) => `${whole(count)} ${words(reason)}`);
  return h(
    "div.stack",
    h("h3", `Rejects: ${tally.join(", ")}`),
    shortTable(ui, `rejects of ${source}`, 4, columns, rejects),
  );
}
