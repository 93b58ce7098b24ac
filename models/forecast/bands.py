"""90 % intervals by adaptive conformal prediction (Gibbs and Candès), one side at a time.

Misses are scaled by how large they have been lately and at the target's time of day. Each bound is a quantile of
recent scaled misses, at a level that moves with how often that bound was crossed.
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.forecast.series import Days
from plantwatch.models.stored import stored

TAIL = 0.05
_GAIN = 0.1  # of the level, for a day in which every reading crossed the bound
_DAYS = 28
_MOST_SCORES = 2016
_FEWEST_SCORES = 12
_HOURS = 24
_TINY = 1e-30


@stored("load_bands")
@dataclass
class Bands:
    per_day: int
    leads: Ints
    pending: Floats  # [queue, (forecast, scale, low, high)]
    scores: Floats  # [lead, ring]
    counts: Ints  # [lead]: misses so far
    lately: Floats  # [lead]: mean absolute miss over about twelve leads, from two hours to a week
    overall: Floats  # [lead]: the same over a week
    hourly: Floats  # [lead, hour of a working day or of a rest day]
    hourly_counts: Ints
    tails: Floats  # [(below, above), lead]
    quantiles: Floats  # [(below, above), lead]; NaN while there are too few scores

    @classmethod
    def start(cls, per_day: int, leads: Ints) -> "Bands":
        count, ring = len(leads), min(max(_DAYS * per_day, 200), _MOST_SCORES)
        return cls(
            per_day,
            leads,
            np.full((leads.sum(), 4), np.nan),
            np.full((count, ring), np.nan, np.float32),
            np.zeros(count, int),
            np.zeros(count),
            np.zeros(count),
            np.zeros((count, 2 * _HOURS)),
            np.zeros((count, 2 * _HOURS), int),
            np.full((2, count), TAIL),
            np.full((2, count), np.nan),
        )

    def hours(self, days: Days) -> Ints:
        return days.clock % self.per_day * _HOURS // self.per_day + _HOURS * (days.rest > 0)

    def judge(self, queue: Ints, reading: float, hour: int) -> None:
        stride = max(_DAYS * self.per_day // _MOST_SCORES, 1)
        memory = max(self.per_day, 24)
        for index, (forecast, scale, low, high) in enumerate(self.pending[queue].tolist()):
            if forecast != forecast:
                continue
            miss, count = abs(reading - forecast), int(self.counts[index]) + 1
            self.counts[index] = count
            if scale > 0:
                # While the ring has room every score is kept, and then only so many that it spans the days wanted.
                ring = self.scores.shape[1]
                place = count if count < ring else (count - ring) // stride % ring
                self.scores[index, place] = max(min((reading - forecast) / scale, 1e6), -1e6)
            if self.quantiles[0, index] == self.quantiles[0, index]:
                for side, crossed in enumerate((reading < low, reading > high)):
                    tail = self.tails[side, index] + _GAIN / memory * (TAIL - crossed)
                    self.tails[side, index] = min(max(tail, 0.002), 3 * TAIL)
            recent = min(max(6 * int(self.leads[index]) ** 2 * 24 / memory, memory / 16, 6), 4 * memory)
            self.lately[index] += (miss - self.lately[index]) / min(count, recent)
            self.overall[index] += (miss - self.overall[index]) / min(count, 4 * memory)
            self.hourly_counts[index, hour] += 1
            visits = min(self.hourly_counts[index, hour], 10 * memory / _HOURS)
            self.hourly[index, hour] += (miss - self.hourly[index, hour]) / visits

    def recalibrate(self) -> None:
        ranked = np.sort(self.scores, axis=1)  # NaN goes last
        counts = np.isfinite(ranked).sum(axis=1)
        inward = np.maximum((self.tails * (counts + 1)).astype(int) - 1, 0)
        places = np.array([inward[0], np.maximum(counts - 1 - inward[1], 0)])
        quantiles = ranked[np.arange(len(ranked)), places].astype(np.float64)
        quantiles = np.array([np.minimum(quantiles[0], 0), np.maximum(quantiles[1], 0)])
        self.quantiles = np.where(counts >= _FEWEST_SCORES, quantiles, np.nan)

    def scales(self, indices: Ints, hours: Ints) -> Floats:
        """The size of miss to expect at these leads (by index) for targets in these hours."""
        overall, days = self.overall[indices], self.hourly_counts[indices, hours] * (_HOURS / max(self.per_day, 24))
        usual = (self.hourly[indices, hours] * days + overall) / (days + 1)
        return np.sqrt(usual * self.lately[indices]) + 0.1 * overall

    def margins(self, indices: Ints, scales: Floats, unknown: float) -> Floats:
        """[(below, above), ...]: what to add to a forecast. `unknown` is the half-width with no evidence."""
        margins = self.quantiles[:, indices] * scales
        return np.where(np.isnan(margins), [[-unknown], [unknown]], margins)
