// The cards of one monitor, the same on the status page and in the report. `act` is null in the report.

import { stamp } from "./clock.js";
import { h } from "./dom.js";
import * as fault from "./fault.js";
import * as forecast from "./forecast.js";
import { number, percent, sentence, whole, withUnit } from "./format.js";
import { badge, bar, button, card, facts, note, nowrap, prose, shortTable } from "./parts.js";
import { samplesCard } from "./samples.js";
import * as soft from "./soft.js";

// Each has `trend` and `cards`. A kind that is not listed gets the chart of a soft sensor.
const BY_KIND = { soft_sensor: soft, fault_monitor: fault, forecast };

export function monitorCards(view, ui, act) {
  const own = BY_KIND[view.kind] ?? { trend: soft.trend, cards: () => ({}) };
  const { wide, left, right } = own.cards(view, ui, act);
  return [
    own.trend(view, ui),
    wide,
    h("div.column", errorCard(view), left),
    h("div.column", samplesCard(view), right),
    versionsCard(view, ui, act),
  ];
}

const isShare = (view) => view.error_name.startsWith("share");
const errorText = (view, error) => (isShare(view) ? percent(error) : withUnit(number(error, 3), view.unit));

/** The live error against the naive method's, in a few words. */
export function comparison(view) {
  const { error, naive_error: naive } = view;
  if (error == null || naive == null) return h("span.quiet", "Not judged yet");
  const gain = naive > 0 ? 1 - error / naive : error > 0 ? -Infinity : 0;
  // Such a figure is about one part of the job, so "better" would claim too much.
  if (isShare(view) && gain >= 0) return `${percent(error)} ${view.error_name.replace("share ", "")}`;
  if (Math.abs(gain) < 0.02) return "As good as naive";
  return gain > 0 ? `${percent(gain)} better than naive` : badge("uncertain", "Worse than naive");
}

function errorCard(view) {
  const { error, naive_error: naive, verdict } = view;
  const row = (name, value, style) => [
    h("span", name),
    h("strong.number", errorText(view, value)),
    bar(value / Math.max(error, naive), style),
  ];
  const measuredOn =
    view.kind === "forecast" ? "At the nearest horizon." : "On real labels, each predicted before it arrived.";
  const judged = error != null && naive != null;
  return card(
    `Error lately (${view.error_name})`,
    { tools: comparison(view) },
    judged &&
      h(
        "div.versus",
        row("plantwatch", error, error > naive && "worse"),
        row(`Naive: ${view.naive_name}`, naive, "pale"),
      ),
    note(judged ? measuredOn : "Too few labels have come to measure it."),
    !view.replayed && [
      h("h3", "Since it started"),
      h("p", verdict.summary),
      verdict.advice.length > 0 &&
        h(
          "ul.advice",
          verdict.advice.map((text) => h("li", prose(text))),
        ),
    ],
    facts([
      ["Labels learned", whole(view.labels)],
      ["Real samples kept", whole(view.real_samples)],
    ]),
  );
}

function versionsCard(view, ui, act) {
  const outcome = ({ serving, promoted }) => {
    if (serving) return h("strong", view.pinned ? "Serving, pinned" : "Serving");
    return promoted ? "Promoted" : "Refused";
  };
  const action = (version) => {
    if (version.serving)
      return view.pinned ? button("Unpin", () => act.unpin(view)) : button("Pin", () => act.pin(view));
    return (
      version.kept && button(version.number < view.model ? "Roll back" : "Serve", () => act.rollBack(view, version))
    );
  };
  const samples = ({ real_samples: real, virtual_samples: virtual }) =>
    nowrap(whole(real), virtual > 0 && h("span.quiet", ` + ${whole(virtual)} virtual`));
  const columns = [
    ["No.", (version) => version.number, "number"],
    ["Made", (version) => nowrap(stamp(version.time))],
    ["Outcome", outcome],
    ["Recipe and why", (version) => [h("span.recipe", version.recipe), h("small", sentence(version.why))]],
    ["Samples", samples, "optional"],
    act && ["", action, "end"],
  ];
  // The serving version stays in sight however many have been refused since.
  const versions = [...view.versions].sort((a, b) => b.serving - a.serving);
  const tools = act && [view.training && h("span.quiet", "Training…"), button("Retrain now", () => act.retrain(view))];
  const rows = shortTable(ui, "versions", 5, columns, versions, (version) => ({ "data-key": version.number }));
  return card("Versions", { wide: true, tools }, versions.length ? rows : note("No model has been fitted yet."));
}
