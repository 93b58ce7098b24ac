"""Turn what was made of each slot into one output for each row and horizon."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.calendar import iso_time
from plantwatch.models.forecast.forecaster import Issued
from plantwatch.models.forecast.plan import Plan
from plantwatch.models.forecast.screening import ReadingQuality
from plantwatch.models.rows import Answers

REASONS = {
    "cold_start": "Less than a day has been seen, so this is a naive forecast.",
    "short_history": "Less than a week has been seen, so some days of the week are still unknown.",
    "no_reading": "The meter gave no reading, so the forecast goes on from an estimate.",
    "spike": "The reading was far out of line and was set aside.",
    "implausible_reading": "The reading cannot be a real load, so it counts for no limit or peak either.",
    "frozen_meter": "The meter's value has stuck, so nothing is learned from it.",
    "level_shift": "The load has stepped to a new level within the last two days.",
    "first_special_day": "The forecast is for the first holiday or shutdown day that this monitor has met.",
    "worse_than_naive": "At this horizon a naive forecast has lately been more accurate.",
    "no_weather": "No weather forecast covers the target time.",
    "no_pretrained": "The pretrained model could not be run; the other experts carry on.",
}
_Z90 = 1.645
BLIND_DAYS = 14  # without a reading, after which there is no answer


@dataclass(frozen=True)
class SlotAnswers:
    """What answers the rows of some slots. Each array is [slot, horizon], and a reason that holds nowhere is absent."""

    answered: Mask
    columns: dict[str, Floats]
    doubts: dict[str, Mask]
    notes: dict[str, Mask]

    @classmethod
    def naive(cls, values: Floats, horizons: int) -> "SlotAnswers":
        """Before any slot has closed, the forecast is the reading itself. Here each row stands for a slot."""
        value = np.repeat(values[:, None], horizons, axis=1)
        answered, margin = ~np.isnan(value), np.abs(value) / 2
        columns = {"value": value, "low": value - margin, "high": value + margin}
        return cls(answered, columns, {"cold_start": answered, "no_reading": ~answered}, {})

    @classmethod
    def of(
        cls, issued: Issued, plan: Plan, forecasts: Floats, behind: Mask, chances: dict[str, Floats]
    ) -> "SlotAnswers":
        """`forecasts` are from `at_horizons`, and `behind` says at which horizons a rival has lately done better."""

        def each(flags: Any) -> Any:
            return flags[:, plan.nearest] if flags.ndim > 1 else flags[:, None].repeat(len(plan.nearest), axis=1)

        def holding(reasons: dict[str, Mask]) -> dict[str, Mask]:
            return {reason: each(where) for reason, where in reasons.items() if where.any()}

        quality, cold = issued.quality, issued.naive | (issued.readings < plan.per_day)[:, None]
        doubts = {
            "cold_start": cold,
            "short_history": (issued.readings < 7 * plan.per_day)[:, None] & ~cold,
            "no_reading": quality == ReadingQuality.MISSING,
            "spike": (quality == ReadingQuality.SPIKE) | (quality == ReadingQuality.IMPLAUSIBLE),
            "implausible_reading": quality == ReadingQuality.IMPLAUSIBLE,
            "frozen_meter": quality == ReadingQuality.FROZEN,
            "level_shift": issued.shifted,
            "first_special_day": issued.novel,
        }
        worse = {"worse_than_naive": np.tile(behind, (len(issued), 1))} if behind.any() else {}
        answered = each(issued.age <= BLIND_DAYS * plan.per_day)
        columns = dict(zip(("value", "low", "high"), forecasts.swapaxes(0, 1)))
        columns |= {name: each(chance.round(3)) for name, chance in chances.items()}
        columns = {name: np.where(answered, column, np.nan) for name, column in columns.items()}
        return cls(answered, columns, holding(doubts) | worse, holding({"no_weather": issued.unforeseen}))

    def followed_by(self, later: "SlotAnswers") -> "SlotAnswers":
        def joined(one: dict[str, Any], other: dict[str, Any], blank: float | bool) -> dict[str, Any]:
            blanks = [np.full(part.answered.shape, blank) for part in (self, later)]
            return {name: np.vstack([one.get(name, blanks[0]), other.get(name, blanks[1])]) for name in one | other}

        return SlotAnswers(
            np.vstack([self.answered, later.answered]),
            joined(self.columns, later.columns, np.nan),
            joined(self.doubts, later.doubts, False),
            joined(self.notes, later.notes, False),
        )

    def for_rows(self, times: Ints, measured: Floats, horizons: Ints, slots: Ints) -> Answers:
        """The answers to rows at `times`, each from one of these slots."""
        pick = slots[0] if len(slots) == 1 else slots  # one row's entries are views, which costs least

        def picked(arrays: dict[str, Any]) -> dict[str, Any]:
            return {name: array[pick].ravel() for name, array in arrays.items()}

        columns = {"target_time": (times[:, None] + horizons).ravel(), **picked(self.columns)}
        answered, flags = self.answered[pick].ravel(), (picked(self.doubts), picked(self.notes))
        return Answers(times.repeat(len(horizons)), answered, columns, *flags, measured=measured.repeat(len(horizons)))


def at_horizons(issued: Issued, plan: Plan, scatter: Floats | None = None) -> Floats:
    """[slot, (value, low, high), horizon]. `scatter` is the variance of a fast meter's readings within each slot."""
    now = np.repeat(issued.load[:, None, None], 3, axis=1)
    made = np.concatenate([now, issued.forecasts, issued.curves], axis=2) @ plan.mixing
    # Short of one slot the forecast is mixed with the load now, but errors shrink only as the root of time.
    margins = np.abs(made[:, 1:] - made[:, :1]) * (1 - plan.mixing[0]) ** -0.5
    if scatter is not None:
        margins = np.hypot(margins, _Z90 * np.sqrt(scatter)[:, None, None])
    low = made[:, 0] - margins[:, 0]
    made[:, 1], made[:, 2] = np.where(made[:, 1] >= 0, np.maximum(low, 0), low), made[:, 0] + margins[:, 1]
    return made


def curve_entries(times: Ints, curve: Floats) -> list[dict[str, Any]]:
    points = zip(times.tolist(), *curve.tolist())
    return [{"target_time": iso_time(time), "value": v, "low": low, "high": high} for time, v, low, high in points]
