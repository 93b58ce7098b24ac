"""What a soft sensor tells people: for metrics, the status page, and the verdict of a replay."""

from dataclasses import replace
from typing import Any

import numpy as np

from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.settings.soft import SoftSensorSettings
from plantwatch.daemon.settings.types import format_duration
from plantwatch.models.selection import FEWEST_TO_JUDGE
from plantwatch.models.soft.lab_results import HELD, LabResult
from plantwatch.models.soft.serving import LATELY, live_errors
from plantwatch.models.soft.state import SoftState
from plantwatch.models.versions import Version

NAIVE = "the last lab result"
_SHOWN = 200
_ENOUGH = 50  # samples, past which more of them are seldom what is missing


def held_back(result: LabResult, record: Record) -> tuple[Record, Rejected]:
    """The reject for a result, which may be an earlier one that `record` has shown up."""
    against = f"the estimate of {result.served[0]:.4g}" if result.served and result.surprise else "the other results"
    hint = "; is its decimal point right?" if result.slipped or not result.surprise else "."
    detail = (
        f"the result {result.value:g} is far from {against}{hint} It is held back, and learned if the next confirm it"
    )
    return replace(record, time=result.time), Rejected("wild_result", detail)


def readout(state: SoftState) -> Readout:
    error, naive_error = live_errors(state.book.results[-2 * LATELY :])
    return Readout(state.book.labels, len(state.book.samples), error, naive_error, "MAE", NAIVE)


def verdict(state: SoftState, settings: SoftSensorSettings, version: Version | None) -> Verdict:
    totals, labels = state.book.totals, state.book.labels
    advice = _advice(state, settings)
    if totals.count < FEWEST_TO_JUDGE:
        summary = (
            f"Too early to tell: {labels} lab results were learned, and {totals.count} of them had been predicted."
        )
        return Verdict(None, summary, advice)
    error, naive_error = totals.error / totals.count, totals.naive_error / totals.count
    better = error < naive_error
    if better:
        lead = f"{1 - error / naive_error:.0%} below that of {NAIVE}, and lower from {totals.ahead_from} results on"
    else:
        lead = f"no lower than that of {NAIVE}"
        advice += ("Add tags nearer to the quality, and check that the lab's times are when each sample was drawn.",)
    figures = [("MAE", f"{error:.4g}"), (f"MAE of {NAIVE}", f"{naive_error:.4g}")]
    figures += [("Inside the 90 % interval", f"{totals.covered / totals.count:.0%}"), ("Lab results", str(labels))]
    if version:
        tags = (
            f"{e['tag']} ({format_duration(e['delay'])} earlier)" if e["delay"] else e["tag"]
            for e in version.evidence["inputs"][:3]
        )
        figures.append(("Follows", ", ".join(tags)))
    return Verdict(better, f"Over {totals.count} lab results its error is {lead}.", advice, tuple(figures))


def _advice(state: SoftState, settings: SoftSensorSettings) -> tuple[str, ...]:
    advice, held = [], sum(result.state == HELD for result in state.book.results)
    if not state.book.labels:
        advice.append(
            f"No result for {settings.target!r} matched a row. Check its name, the time zones, and the rejects."
        )
    elif state.book.labels < _ENOUGH:
        advice.append("More lab results would help, most of all from unusual operation.")
    if held:
        advice.append(f"Check the lab results that were held back as suspect ({held}); the rejects list them.")
    return tuple(advice)


def details(state: SoftState, settings: SoftSensorSettings, version: Version | None) -> dict[str, Any]:
    evidence, names, samples = version.evidence if version else {}, state.operation.names, state.book.samples
    by_mode = {mode: [s for s in samples if s.mode == mode] for mode in sorted({s.mode for s in samples})}
    real, virtual = state.picture or (np.zeros((0, 2)), np.zeros((0, 2)))
    return {
        "labs": [_lab(result, names) for result in state.book.results[-_SHOWN:]],
        "inputs": evidence.get("inputs", []),
        "recipes": [
            {"name": name, "error": error, "serving": version is not None and name == version.recipe}
            for name, error in sorted(evidence.get("rmse", {}).items(), key=lambda entry: entry[1])
        ],
        "modes": [
            {"mode": names[mode] or None, "samples": len(own), "current": mode == state.operation.mode}
            | dict(zip(("error", "naive_error"), live_errors(own)))
            for mode, own in by_mode.items()
        ],
        "samples": {
            "real": real.tolist(),
            "virtual": virtual.tolist(),
            "x": "Main direction of the tags",
            "y": settings.target,
        },
    }


def _lab(result: LabResult, mode_names: list[str]) -> dict[str, Any]:
    entry = {"time": result.time, "key": result.key, "value": result.value, "reported": result.reported}
    entry |= {"mode": mode_names[result.mode] or None, "state": result.state, "naive": result.naive}
    if result.served is None:
        return entry | dict.fromkeys(("predicted", "low", "high"))
    value, below, above, stretch = result.served
    return entry | {"predicted": value, "low": value - below * stretch, "high": value + above * stretch}
