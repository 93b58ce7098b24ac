"""Turn what was made of each slot into one output for each row and horizon."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.calendar import iso_time
from plantwatch.models.forecast.forecaster import Issued
from plantwatch.models.forecast.screening import ReadingQuality
from plantwatch.models.forecast.state import Plan
from plantwatch.models.rows import Answers

REASONS = {
    "cold_start": "Less than a day has been seen, so this is a naive forecast.",
    "short_history": "Less than a week has been seen, so some days of the week are still unknown.",
    "no_reading": "The meter gave no reading, so the forecast goes on from an estimate.",
    "spike": "The reading was far out of line and was set aside.",
    "frozen_meter": "The meter's value has stuck, so the forecast follows the usual shape.",
    "level_shift": "The load has stepped to a new level within the last two days.",
    "first_special_day": "The forecast is for the first holiday or shutdown day that this monitor has met.",
    "worse_than_naive": "At this horizon a naive forecast has lately been more accurate.",
    "no_weather": "No weather forecast covers the target time.",
    "no_pretrained": "The pretrained model could not be run; the other experts carry on.",
}
_Z90 = 1.645
_BLIND_DAYS = 14  # without a reading, after which there is no answer


@dataclass(frozen=True)
class Taken:
    """Rows as they were put on the grid."""

    times: Ints
    loads: Floats
    slots: Ints  # how many of the block's slots had closed with each row
    scatter: Floats  # the variance of a fast meter's readings within a slot


def first_answers(times: Ints, values: Floats, horizons: tuple[int, ...]) -> Answers:
    """Before any slot has closed, the forecast is the reading itself."""
    value = np.repeat(values, len(horizons))
    answered, margin = ~np.isnan(value), np.abs(value) / 2
    columns = {"target_time": _targets(times, horizons), "value": value, "low": value - margin, "high": value + margin}
    doubts = {"cold_start": answered, "no_reading": ~answered}
    return Answers(np.repeat(times, len(horizons)), answered, columns, doubts, measured=value)


def answers(rows: Taken, issued: Issued, plan: Plan, horizons: tuple[int, ...], per_day: int, factor: float) -> Answers:
    """`issued` has one entry for each row. `factor` turns a load into the output's unit."""
    now = np.repeat(issued.load[:, None, None], 3, axis=1)
    value, low, high = (np.concatenate([now, issued.forecasts, issued.curves], axis=2) @ plan.mixing).transpose(1, 0, 2)
    # Short of one slot the forecast is mixed with the load now, but errors shrink only as the root of time.
    stretch, noise = (1 - plan.mixing[0]) ** -0.5, _Z90 * np.sqrt(rows.scatter)[:, None]
    below, above = (np.hypot((bound - value) * stretch, noise) for bound in (low, high))
    low = np.where(low >= 0, np.maximum(value - below, 0), value - below)
    answered = np.repeat(issued.age <= _BLIND_DAYS * per_day, len(horizons))
    columns: dict[str, Any] = {"target_time": _targets(rows.times, horizons)}
    for name, column in (("value", value), ("low", low), ("high", value + above)):
        columns[name] = np.where(answered, column.ravel() * factor, np.nan)

    nearest = np.abs(np.log(np.array(horizons)[:, None] / plan.step / plan.leads)).argmin(axis=1)

    def each(flags: Mask) -> Mask:
        return (flags[:, nearest] if flags.ndim > 1 else np.repeat(flags, len(horizons))).ravel()

    cold = each(issued.naive) | each(issued.readings < per_day)
    doubts = {
        "cold_start": cold,
        "short_history": each(issued.readings < 7 * per_day) & ~cold,
        "no_reading": each(issued.quality == ReadingQuality.MISSING),
        "spike": each(issued.quality == ReadingQuality.SPIKE),
        "frozen_meter": each(issued.quality == ReadingQuality.FROZEN),
        "level_shift": each(issued.shifted),
        "first_special_day": each(issued.novel),
        "worse_than_naive": each(issued.behind),
    }
    times, measured = (np.repeat(column, len(horizons)) for column in (rows.times, rows.loads * factor))
    return Answers(times, answered, columns, doubts, {"no_weather": each(issued.unforeseen)}, measured=measured)


def joined(first: Answers, second: Answers) -> Answers:
    """One block of answers after another."""

    def flags(one: dict[str, Mask], other: dict[str, Mask]) -> dict[str, Mask]:
        blanks = np.zeros(len(first.times), bool), np.zeros(len(second.times), bool)
        return {name: np.append(one.get(name, blanks[0]), other.get(name, blanks[1])) for name in one | other}

    columns = {
        name: column + second.columns[name] if isinstance(column, list) else np.append(column, second.columns[name])
        for name, column in first.columns.items()
    }
    times, answered, measured = (
        np.append(getattr(first, name), getattr(second, name)) for name in ("times", "answered", "measured")
    )
    return Answers(
        times,
        answered,
        columns,
        flags(first.doubts, second.doubts),
        flags(first.notes, second.notes),
        measured=measured,
    )


def curve_entries(times: Ints, curve: Floats) -> list[dict[str, Any]]:
    points = zip(times.tolist(), *curve.tolist())
    return [{"target_time": iso_time(time), "value": v, "low": low, "high": high} for time, v, low, high in points]


def _targets(times: Ints, horizons: tuple[int, ...]) -> Ints:
    return (times[:, None] + np.array(horizons)).ravel()
