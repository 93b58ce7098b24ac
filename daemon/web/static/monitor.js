// The cards of one monitor, the same on the status page and in the report. `act` is null in the report.

import { stamp } from "./clock.js";
import { h } from "./dom.js";
import * as fault from "./fault.js";
import * as forecast from "./forecast.js";
import { number, percent, sentence, whole, withUnit } from "./format.js";
import { bar, button, card, facts, figureList, missingData, note, nowrap, prose, shortTable } from "./parts.js";
import { printing } from "./print.js";
import { comparison } from "./readings.js";
import { query } from "./routes.js";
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
    h("div.column", errorCard(view, ui), left),
    h("div.column", samplesCard(view), right),
    versionsCard(view, ui, act),
  ];
}

const errorText = (view, error) => (view.error_is_share ? percent(error) : withUnit(number(error, 3), view.unit));

function errorCard(view, ui) {
  const showsFigures = ui.get("figures", false);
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
        row(`Best simple method: ${view.naive_name}`, naive, "pale"),
      ),
    note(judged ? measuredOn : "Too few labels have come to measure it."),
    !view.replayed && [
      h("h3", "Since it started"),
      h("p", verdict.summary),
      missingData(view.missing_data),
      verdict.figures.length > 0 && [
        (showsFigures || printing) && figureList(verdict.figures),
        h(
          "div",
          button(showsFigures ? "Hide the figures" : "Show the figures", () => ui.set("figures", !showsFigures)),
        ),
      ],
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
  const outcome = ({ number: version, serving, promoted, approved_by: by, approved_at: at }) => {
    const approval = by && h("small", `Approved by ${by}, ${stamp(at)}`);
    if (serving) return [h("strong", view.pinned ? "Serving, pinned" : "Serving"), approval];
    if (version === view.candidate) return h("strong", "Waits for approval");
    return [promoted ? "Promoted" : view.promotion === "manual" ? "Not approved" : "Refused", approval];
  };
  const action = (version) => {
    if (version.serving)
      return view.pinned ? button("Unpin", () => act.unpin(view)) : button("Pin", () => act.pin(view));
    if (!version.kept) return null;
    if (view.promotion === "manual" && !version.promoted)
      return button("Approve", () => act.approve(view, version.number));
    return button(version.number < view.model ? "Roll back" : "Serve", () => act.rollBack(view, version));
  };
  const record = ({ number: version, real_samples: samples }) =>
    view.kind === "soft_sensor" &&
    samples > 0 &&
    h(
      "a.record",
      { href: `api/record?${query({ monitor: view.monitor, asset: view.asset, version })}`, download: "" },
      "Record",
    );
  const samples = ({ real_samples: real, virtual_samples: virtual }) =>
    nowrap(whole(real), virtual > 0 && h("span.quiet", ` + ${whole(virtual)} virtual`));
  const columns = [
    ["No.", (version) => version.number, "number"],
    ["Made", (version) => nowrap(stamp(version.time))],
    ["Outcome", outcome],
    ["Recipe and why", (version) => [h("span.recipe", version.recipe), h("small", sentence(version.why))], "long"],
    ["Samples", samples, "optional"],
    act && ["", (version) => [record(version), action(version)], "end"],
  ];
  // The serving version and the candidate stay in sight however many have been refused since.
  const first = (version) => 2 * version.serving + (version.number === view.candidate);
  const versions = [...view.versions].sort((a, b) => first(b) - first(a));
  const tools = act && [view.training && h("span.quiet", "Training…"), button("Retrain now", () => act.retrain(view))];
  const rows = shortTable(ui, "versions", 5, columns, versions, (version) => ({ "data-key": version.number }), 10);
  const fits = Math.max(0, ...versions.map((version) => version.number));
  return card(
    "Versions",
    { wide: true, tools },
    versions.length ? rows : note("No model has been fitted yet."),
    fits > versions.length && note(`Of ${whole(fits)} fits, the latest ${versions.length} are on record.`),
  );
}
