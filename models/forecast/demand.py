"""A demand charge: each billing period's highest mean load over a metering interval."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.durations import DAY
from plantwatch.models.forecast.calendar import Calendar, date_of
from plantwatch.models.forecast.options import DemandCharge
from plantwatch.models.forecast.peaks import Exposure
from plantwatch.models.stored import stored

_KEPT_PERIODS = 36


@dataclass(frozen=True)
class Tariff:
    """For consecutive slots: the metering interval and billing period of each, and whether it is charged."""

    intervals: Ints  # each by its start in UTC, so that the hour that comes twice in autumn has intervals of its own
    periods: Ints  # 12 * year + month, of the period's first day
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
        return cls(middles - local % demand.interval, periods, charged)


@stored("billing_period")
@dataclass
class BillingPeriod:
    number: int  # as in `Tariff.periods`
    peak: float = math.nan
    peak_start: int | None = None  # of the interval that set it
    peak_if_shed: float = math.nan  # had the load been shed as each warning asked

    def enter(self, start: int, mean: float, mean_if_shed: float) -> None:
        if not mean <= self.peak:
            self.peak, self.peak_start = mean, start
        if not mean_if_shed <= self.peak_if_shed:
            self.peak_if_shed = mean_if_shed

    @property
    def year_and_month(self) -> tuple[int, int]:
        return (self.number - 1) // 12, (self.number - 1) % 12 + 1


@stored("load_demand")
@dataclass
class Demand:
    """The latest billing periods, and the metering interval that is under way."""

    periods: dict[int, BillingPeriod] = field(default_factory=dict)  # by number, oldest first
    interval: int = 0
    total: float = 0.0  # of the real loads in that interval
    count: int = 0

    @property
    def peak(self) -> float:
        """Of the present period."""
        return next(reversed(self.periods.values())).peak if self.periods else math.nan

    def exposure(self, tariff: Tariff, loads: Floats, points: Ints, curves: Floats, floor: float | None) -> Exposure:
        """Take the loads at the tariff's first slots, with their [slot, (value, high), point] forecasts.

        Each mean that this returns has yet to be entered in its period.
        """
        notes, least = [], math.nan if floor is None else floor
        intervals, periods, charged = (part[: len(loads) + 1].tolist() for part in vars(tariff).values())
        peak = self.peak
        for slot, load in enumerate(loads.tolist()):
            if periods[slot] != next(reversed(self.periods), None):
                # After a change of billing day, the period may be one that has been begun before.
                period = self.periods.pop(periods[slot], None) or BillingPeriod(periods[slot])
                self.periods, peak = (
                    dict([*self.periods.items(), (period.number, period)][-_KEPT_PERIODS:]),
                    period.peak,
                )
            if intervals[slot] != self.interval:
                self.interval, self.total, self.count = intervals[slot], 0.0, 0
            if charged[slot] and load == load:
                self.total, self.count = self.total + load, self.count + 1
            before, mean = peak, math.nan
            if self.count and intervals[slot + 1] != self.interval:
                mean = self.total / self.count
                peak = peak if mean <= peak else mean
            notes.append((mean, before, peak, self.total, self.count))
        means, before, after, totals, counts = np.array(notes).T
        coming = _interval_means(tariff, points, curves, totals, counts)
        return Exposure(means, np.fmax(before, least), np.fmax(after, least), coming)

    def restate(self, tariff: Tariff, loads: Floats, changed: Mask) -> None:
        """Enter the intervals in which late readings have `changed` the loads. The last slot is the latest."""
        starts, firsts, groups = np.unique(tariff.intervals[: len(loads)], return_index=True, return_inverse=True)
        counted = tariff.charged[: len(loads)] & (loads == loads)
        totals, counts = np.bincount(groups, np.where(counted, loads, 0)), np.bincount(groups, counted)
        for group in np.unique(groups[changed & counted]).tolist():
            if starts[group] == self.interval == tariff.intervals[len(loads)]:
                self.total, self.count = float(totals[group]), int(counts[group])
            elif period := self.periods.get(int(tariff.periods[firsts[group]])):
                mean = float(totals[group] / counts[group])
                period.enter(int(starts[group]), mean, mean)


def _interval_means(tariff: Tariff, points: Ints, curves: Floats, totals: Floats, counts: Floats) -> Floats:
    """For each point, the forecast mean of its interval, with what has been read of it; NaN where none is charged."""
    slots = np.arange(len(curves))[:, None]
    later = slots + points
    intervals = tariff.intervals[later]
    counted = tariff.charged[later] & (tariff.periods[later] == tariff.periods[slots])
    groups = np.cumsum(np.diff(intervals, prepend=intervals[:, :1] - 1) != 0).reshape(later.shape)
    under_way = intervals == tariff.intervals[slots]

    def sums(values: Floats | Mask, read: Floats) -> Floats:
        return np.bincount(groups.ravel(), (values * counted).ravel())[groups] + under_way * read[:, None]

    sizes = np.where(counted, sums(counted, counts), np.nan)
    return np.stack([sums(curves[:, index], totals) / sizes for index in range(curves.shape[1])], axis=1)
