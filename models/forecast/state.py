"""What a forecast monitor keeps, and the plan that its settings give for a grid."""

import math
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY, HOUR
from plantwatch.models.forecast.forecaster import PRETRAINED, Forecaster
from plantwatch.models.forecast.meter import Counter, SlotGrid
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.peaks import Demand, Watch
from plantwatch.models.forecast.schedule import ForecastSchedule
from plantwatch.models.forecast.weather import Weather
from plantwatch.models.stored import stored

MOST_OTHER_TAGS = 16
MOST_LEADS = 8  # that have models of their own; other horizons are read off the curve through them
_MOST_SLOTS = 60_000
_MOST_POINTS = 288
_CURVE_LEADS = (HOUR, 4 * HOUR, 12 * HOUR, DAY)


@stored("forecast")
@dataclass
class ForecastState:
    period: int | None = None
    grid: SlotGrid | None = None
    forecaster: Forecaster | None = None
    generation: int = 0  # rises when the forecaster is rebuilt, which makes a fit under way useless
    counter: Counter = field(default_factory=Counter)
    others: list[str] = field(default_factory=list)  # the history's other tags
    tags_left_out: int = 0
    weather: Weather = field(default_factory=Weather)
    schedule: ForecastSchedule = field(default_factory=ForecastSchedule)
    watches: dict[str, Watch] = field(default_factory=dict)  # by kind of alert
    demand: Demand = field(default_factory=Demand)
    last_curve: int | None = None  # the time of the last row that carried one
    spikes: int = 0


@dataclass(frozen=True)
class Plan:
    step: int
    leads: Ints
    points: Ints  # leads read off the curve at every slot
    curve: Ints  # those of them that make the published curve
    watched: Ints  # those of them that alerts look at
    mixing: Floats  # [now + leads + points, horizon]: shares that give each horizon
    experts: tuple[str, ...]
    capacity: int

    @classmethod
    def of(cls, options: ForecastOptions, step: int) -> "Plan":
        exact = np.array(options.horizons) / step
        needed = sorted({max(whole(lead), 1) for lead in exact for whole in (math.floor, math.ceil)})
        curve = curve_points(DAY // step) if options.curve else []
        watched = curve_points(max(options.warn_ahead // step, 1)) if options.watches_peaks else []
        leads = set(needed)
        if reach := max([*curve, *watched], default=0):
            for lead in (1, reach, *(max(ahead // step, 1) for ahead in _CURVE_LEADS)):
                if lead <= reach and not any(lead <= other < 1.5 * lead for other in leads):
                    leads.add(lead)
        modelled = _thinned(sorted(leads))
        points = sorted({*curve, *watched, *(lead for lead in needed if lead not in modelled)})

        known = [0, *modelled, *points]
        mixing = np.zeros((len(known), len(exact)))
        for column, lead in enumerate(exact):
            mixing[known.index(math.floor(lead)), column] += 1 - lead % 1
            mixing[known.index(math.ceil(lead)), column] += lead % 1
        return cls(
            step,
            np.array(modelled),
            np.array(points, int),
            np.searchsorted(points, curve),
            np.searchsorted(points, watched),
            mixing,
            (*options.fitted_experts, *([PRETRAINED] if options.pretrained else [])),
            min(options.buffer // step, _MOST_SLOTS),
        )

    def new_forecaster(self) -> Forecaster:
        return Forecaster.start(DAY // self.step, self.leads, self.experts)

    def suits(self, forecaster: Forecaster) -> bool:
        same_grid = forecaster.per_day * self.step == DAY and np.array_equal(forecaster.leads, self.leads)
        return same_grid and forecaster.names[1:] == self.experts


def curve_points(reach: int) -> list[int]:
    """Every lead up to `reach`, or evenly fewer on a fine grid."""
    return sorted({1, *range(reach, 0, -math.ceil(reach / _MOST_POINTS))})


def _thinned(leads: list[int]) -> list[int]:
    """Drop the lead whose neighbours are closest by ratio, until few enough are left."""
    while len(leads) > MOST_LEADS:
        del leads[min(range(1, len(leads) - 1), key=lambda index: leads[index + 1] / leads[index - 1])]
    return leads
