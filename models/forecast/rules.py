"""Forecasts that need no fit: what anyone would try first, and the load at the target's time on earlier days.

They are in the blend, so it is never much worse than the best of them. A day ahead they do most of its work.
"""

from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.averages import weighted_mean, weighted_median
from plantwatch.models.forecast.lookback import Lookback
from plantwatch.models.forecast.series import Series, slots_in

_BACK = np.arange(1, 71)  # days


class DayWeights(NamedTuple):
    """How much say each earlier day has. The factors multiply."""

    half_life: float  # days
    other_sort: float  # for a rest day when the target's is a working day, and the other way round
    same_weekday: float
    same_fortnight: float  # some sites work every other Friday or Saturday
    median: bool


_PROFILES = {
    "recent_days": DayWeights(6, 1, 1, 1, median=False),
    "recent_like_days": DayWeights(2, 1e-3, 1, 1, median=False),
    "recent_weekdays": DayWeights(2, 1e-3, 4, 4, median=False),
    "typical_day": DayWeights(30, 1e-3, 4, 1, median=True),
    "typical_fortnight": DayWeights(30, 1e-3, 50, 4, median=True),
}
_BY_AGE = [0.5 ** (_BACK / p.half_life) * np.where(_BACK % 14, 1, p.same_fortnight) for p in _PROFILES.values()]
RULES = ("last_reading", "last_day_mean", "day_earlier", "week_earlier", *_PROFILES, "typical_day_moved")
BLIND_TO_WEEKENDS = ("last_reading", "last_day_mean", "day_earlier", "recent_days")
_LASTING_HOURS = 3  # a departure from the usual load that has held for this long is expected to stay


def rule_forecasts(series: Series, first: int) -> dict[str, Floats]:
    """Each rule's [slot, lead] for the slots from `first` on; NaN where it has nothing to go by."""
    load, days, slots = series.history.load, series.days, np.arange(first, len(series.history))
    shape, nothing = (len(slots), len(series.leads)), np.full(len(slots) * len(series.leads), np.nan)
    lasting = slots_in(_LASTING_HOURS, series.per_day)
    lookback = Lookback(series, slots, [series.per_day, lasting])
    day_mean = np.where(slots >= series.per_day, lookback.mean(load[lookback.points], series.per_day), np.nan)
    said = {"last_reading": load[slots].repeat(shape[1]), "last_day_mean": day_mean.repeat(shape[1])}

    now, targets = slots.repeat(shape[1])[:, None], (slots[:, None] + series.leads).ravel()
    earlier = series.earlier(targets, _BACK)
    known, earlier = (earlier >= 0) & (earlier <= now), np.clip(earlier, 0, now)
    known &= ~days.shutdown[earlier]
    loads, rows = load[earlier].astype(np.float64), np.arange(len(targets))
    for name, candidates in (("day_earlier", known), ("week_earlier", known & (_BACK % 7 == 0))):
        latest = candidates.argmax(axis=1)
        ordinary = ~days.special[earlier[rows, latest]] & ~days.special[targets]
        said[name] = np.where(candidates[rows, latest] & ordinary, loads[rows, latest], np.nan)

    same_weekday = days.kind[earlier] == days.kind[targets, None]
    same_sort = (days.rest[earlier] > 0) == (days.rest[targets, None] > 0)
    for (name, profile), by_age in zip(_PROFILES.items(), _BY_AGE):
        weights = (
            known * by_age * np.where(same_weekday, profile.same_weekday, np.where(same_sort, 1, profile.other_sort))
        )
        said[name] = (weighted_median if profile.median else weighted_mean)(loads, weights, nothing)
    departure = lookback.mean(load[lookback.points] - series.history.usual[lookback.points], lasting)
    said["typical_day_moved"] = said["typical_day"] + departure.repeat(shape[1])
    # These take a holiday for any other day.
    for name in ("last_day_mean", "recent_days"):
        said[name] = np.where(days.special[targets], np.nan, said[name])
    return {name: forecasts.reshape(shape) for name, forecasts in said.items()}
