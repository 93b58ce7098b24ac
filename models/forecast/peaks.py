"""Warn before the load crosses a limit or sets a new billing peak, and keep count of how the warnings fared."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.durations import DAY, HOUR, MINUTE
from plantwatch.models.forecast.calendar import Calendar, date_of
from plantwatch.models.forecast.options import DemandCharge
from plantwatch.models.stored import stored

_CALM = 30 * MINUTE  # with no crossing in sight before an alert clears
_ONE_PEAK = HOUR  # crossings closer than this are one peak


class Threat(NamedTuple):
    threshold: float
    over: bool  # the real load is above it now
    time: int | None  # of the first forecast crossing
    load: float  # the highest that is forecast, or read


@stored("peak_watch")
@dataclass
class Watch:
    """One kind of alert, and its record."""

    opened: int | None = None
    threatened: int = 0  # when a crossing was last in sight
    came_true: bool = False
    last_over: int | None = None
    peaks: int = 0
    caught: int = 0
    warning: int = 0  # summed over the peaks caught
    alerts: int = 0
    false_alerts: int = 0

    def update(self, time: int, threat: Threat, lag: int) -> bool:
        """Whether the alert should be open. A reading tells of a load that began `lag` before it came."""
        if threat.over:
            if self.last_over is None or time - self.last_over > max(_ONE_PEAK, lag):
                self.peaks += 1
                if self.opened is not None:
                    since = self.opened if self.last_over is None else max(self.opened, self.last_over)
                    self.caught, self.warning = self.caught + 1, self.warning + max(time - lag - since, 0)
            self.last_over = time
        if threat.over or threat.time is not None:
            if self.opened is None:
                self.opened, self.came_true, self.alerts = time, False, self.alerts + 1
            self.threatened, self.came_true = time, self.came_true or threat.over
        elif self.opened is not None and time - self.threatened >= _CALM:
            self.opened, self.false_alerts = None, self.false_alerts + (not self.came_true)
        return self.opened is not None


def limit_threat(limit: float, load: float, times: Ints, coming: Floats) -> Threat:
    """`load` is NaN without a real reading."""
    above = coming > limit
    time = int(times[above.argmax()]) if above.any() else None
    return Threat(limit, load > limit, time, float(np.fmax(coming.max(), load)))


@dataclass(frozen=True)
class Tariff:
    """For consecutive slots: the metering interval and billing period of each, and whether it is charged."""

    intervals: Ints
    periods: Ints
    charged: Mask

    @classmethod
    def of(cls, demand: DemandCharge, calendar: Calendar, middles: Ints) -> "Tariff":
        local = calendar.local(middles)
        day, clock = local // DAY, local % DAY
        charged = np.isin((day + 3) % 7, demand.days)  # 1970 began on a Thursday
        if demand.hours:
            charged &= np.any([(clock - start) % DAY <= (end - start - 1) % DAY for start, end in demand.hours], axis=0)
        if not demand.on_holidays:
            charged &= ~calendar.holidays(local)
        dates = [date_of(n) - timedelta(demand.billing_day - 1) for n in range(day.min(), day.max() + 1)]
        periods = np.array([12 * date.year + date.month for date in dates])[day - day.min()]
        # Each is known by its start in UTC, so that the hour that comes twice in autumn has intervals of its own.
        return cls(middles - local % demand.interval, periods, charged)


@stored("demand")
@dataclass
class Demand:
    """The billing period's highest mean load over a metering interval."""

    period: int = 0
    peak: float = math.nan
    interval: int = 0
    total: float = 0.0  # of the real loads in that interval
    count: int = 0

    def threat(
        self, tariff: Tariff, slot: int, load: float, points: Ints, times: Ints, coming: Floats, floor: float | None
    ) -> Threat:
        """Take the load at one of the tariff's slots, and look at the forecasts `points` slots after it."""
        if tariff.periods[slot] != self.period:
            self.period, self.peak = int(tariff.periods[slot]), math.nan
        if tariff.intervals[slot] != self.interval:
            self.interval, self.total, self.count = int(tariff.intervals[slot]), 0.0, 0
        if tariff.charged[slot] and not math.isnan(load):
            self.total, self.count = self.total + load, self.count + 1
        least, mean = -math.inf if floor is None else floor, math.nan
        before = float(np.fmax(self.peak, math.nan if floor is None else floor))
        if self.count and tariff.intervals[slot + 1] != self.interval:
            mean = self.total / self.count
            self.peak = float(np.fmax(self.peak, mean))
        threshold = before if math.isnan(self.peak) else max(self.peak, least)

        later = slot + points
        counted = tariff.charged[later] & (tariff.periods[later] == self.period)
        intervals, firsts, groups = np.unique(tariff.intervals[later[counted]], return_index=True, return_inverse=True)
        under_way = intervals == self.interval
        means = (np.bincount(groups, coming[counted]) + under_way * self.total) / (
            np.bincount(groups) + under_way * self.count
        )
        above = means > threshold
        time = int(times[counted][firsts[above.argmax()]]) if above.any() else None
        over = mean > before
        return Threat(before if over else threshold, over, time, float(np.fmax.reduce([*means, mean])))
