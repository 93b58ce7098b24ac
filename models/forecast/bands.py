"""90 % intervals by adaptive conformal prediction, one side at a time.

Misses are scaled by how large they have been lately and at the target's time of day. Each bound is a quantile of
recent scaled misses, at a level that moves with how often that bound was crossed.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.conformal import MISS_RATE, adapted_rate, conformal_bound
from plantwatch.models.forecast.delay import DelayLine
from plantwatch.models.forecast.series import Days, decay
from plantwatch.models.stored import stored

_TAIL = MISS_RATE / 2
_GAIN = 0.1  # of the level, for a day in which every reading crossed the bound
_DAYS = 28
_MOST_SCORES = 2016
_FEWEST_SCORES = 12
_HOURS = 24
_OVERALL_DAYS, _HOURLY_DAYS = 3, 10  # half-lives
_MOST_CROSSED = 0.5  # of the readings between two reviews; more are one surprise, and no reason for weeks of wide bands
_WIDEST = 6  # times the size of miss that is expected
_TINY = 1e-300


@stored("load_intervals")
@dataclass
class Bands:
    """Evidence is added slot by slot. The size of the latest misses follows at once, and all else at each `review`."""

    per_day: int
    leads: Ints
    pending: DelayLine  # each forecast
    pending_bounds: DelayLine  # its scale, low and high
    scores: Floats  # [lead, ring]
    # Each of these is [(sum, count), lead, ...], of absolute misses.
    lately: Floats  # over about twelve leads, from two hours to four days
    overall: Floats
    hourly: Floats  # [..., hour of a working day or of a rest day]
    unreviewed: Floats
    crossings: Floats  # [(below, above, bounds judged), lead] since the last review
    tails: Floats  # [(below, above), lead]: the miss rates asked for
    # As of the last review:
    mean_miss: Floats  # [lead]
    hourly_miss: Floats  # [lead, hour]
    quantiles: Floats  # [(below, above), lead]; NaN while there are too few scores
    growth: float = 0.0  # the most that misses at any lead were, as a multiple of those before

    @classmethod
    def start(cls, per_day: int, leads: Ints) -> "Bands":
        count, ring = len(leads), min(max(_DAYS * per_day, 200), _MOST_SCORES)
        return cls(
            per_day,
            leads,
            DelayLine.start(leads, 1),
            DelayLine.start(leads, 3),
            scores=np.full((count, ring), np.nan, np.float32),
            lately=np.zeros((2, count)),
            overall=np.zeros((2, count)),
            hourly=np.zeros((2, count, 2 * _HOURS)),
            unreviewed=np.zeros((2, count)),
            crossings=np.zeros((3, count)),
            tails=np.full((2, count), _TAIL),
            mean_miss=np.zeros(count),
            hourly_miss=np.zeros((count, 2 * _HOURS)),
            quantiles=np.full((2, count), np.nan),
        )

    def hours(self, days: Days, slots: Ints) -> Ints:
        return days.clock[slots] % self.per_day * _HOURS // self.per_day + _HOURS * (days.rest[slots] > 0)

    def judge_values(self, first: int, values: Floats, readings: Floats, hours: Ints) -> tuple[Floats, Floats]:
        """Take [slot, lead] forecasts and the slots' readings, which are NaN where they are not to be learned.

        Returns the misses of the forecasts now due, and the mean size of the latest misses as of each slot.
        """
        issued = np.where(np.isnan(readings)[:, None], np.nan, values)
        misses = readings[:, None] - self.pending.exchange(first, issued[..., None])[..., 0]
        news = np.array([np.nan_to_num(np.abs(misses)), misses == misses])
        self.unreviewed += news.sum(axis=1)
        self.hourly += news.mT @ (hours[:, None] == np.arange(2 * _HOURS))

        day = self._day
        memory = np.clip(6 * self.leads**2 * 24 / day, max(day / 16, 6), 4 * day)
        fading = (1 - 1 / memory) ** np.arange(1, len(values) + 1)[:, None]  # a block is at most a day
        sums = (self.lately[:, None] + np.cumsum(news / fading, axis=1)) * fading
        self.lately = sums[:, -1].copy()
        return misses, np.where(sums[1] > 1e-100, sums[0] / (sums[1] + _TINY), self.mean_miss)

    def judge_bounds(self, first: int, scales: Floats, bounds: Floats, readings: Floats, misses: Floats) -> None:
        """Take the same slots' [slot, lead] scales and [slot, (low, high), lead] bounds."""
        bounds = np.where(np.isnan(self.quantiles[0]), np.nan, bounds)
        due = self.pending_bounds.exchange(first, np.stack([scales, bounds[:, 0], bounds[:, 1]], axis=2))
        scale, low, high = np.where(np.isnan(misses), np.nan, due.transpose(2, 0, 1))
        self.crossings += np.sum([readings[:, None] < low, readings[:, None] > high, low == low], axis=1)

        # While the ring has room every score is kept, and then only so many that it spans the days wanted.
        slots, ring = first + np.arange(len(misses)), self.scores.shape[1]
        stride = max(_DAYS * self.per_day // ring, 1)
        kept = (slots < ring) | (slots % stride == 0)
        places = np.where(slots < ring, slots, (slots - ring) // stride % ring)
        for index, scores in enumerate(self.scores):
            scored = kept & (scale[:, index] > 0)
            scores[places[scored]] = np.clip(misses[scored, index] / scale[scored, index], -1e6, 1e6)

    def review(self, slots: int) -> None:
        """Follow the evidence of the last `slots`."""
        latest, day = self.unreviewed[0] / np.maximum(self.unreviewed[1], 1), self._day
        self.growth = float((latest / np.where(self.mean_miss > 0, self.mean_miss, np.inf)).max())
        self.overall = self.overall * decay(_OVERALL_DAYS * day) ** slots + self.unreviewed
        self.hourly *= decay(_HOURLY_DAYS * day) ** slots
        self.mean_miss = self.overall[0] / (self.overall[1] + _TINY)
        visit = day / _HOURS  # an hour's mean starts with one day's worth of the overall mean
        self.hourly_miss = (self.hourly[0] + visit * self.mean_miss[:, None]) / (self.hourly[1] + visit)

        # A change of level shows only a lead later, so a long lead's would overshoot at the same gain.
        crossings = self.crossings * day / (day + self.leads)
        crossings[:2] = np.minimum(crossings[:2], _MOST_CROSSED * crossings[2])
        self.tails = adapted_rate(self.tails, _TAIL, crossings[2], crossings[:2], _GAIN / day)
        below, above = np.clip(conformal_bound(np.array([-self.scores, self.scores]), self.tails), 0, _WIDEST)
        enough = np.count_nonzero(self.scores == self.scores, axis=1) >= _FEWEST_SCORES
        self.quantiles = np.where(enough, np.array([-below, above], np.float64), np.nan)
        self.unreviewed[:] = self.crossings[:] = 0

    def scales(self, lately: Floats, indices: Ints, hours: Ints) -> Floats:
        """[slot, point]: the size of miss to expect at these leads (by index) for targets in these hours."""
        return np.sqrt(self.hourly_miss[indices, hours] * lately[:, indices]) + 0.1 * self.mean_miss[indices]

    def margins(self, indices: Ints, scales: Floats, widest: Floats) -> Floats:
        """[slot, (below, above), point]: what to add to a forecast. With no evidence it is each slot's `widest`."""
        margins, widest = self.quantiles[:, indices] * scales[:, None], widest[:, None, None]
        return np.where(np.isnan(margins), widest * [[-1], [1]], np.clip(margins, -widest, widest))

    @property
    def _day(self) -> int:
        """In slots; on a coarse grid, memories are longer than their names say."""
        return max(self.per_day, _HOURS)
