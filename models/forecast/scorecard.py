"""How the forecasts have done on real readings, beside two naive methods."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.series import decay
from plantwatch.models.stored import stored

NAIVE_NAMES = ("the last reading", "the same time a day earlier")
_MEMORY_DAYS = 5


@stored("load_scorecard")
@dataclass
class HorizonScorecard:
    per_day: int
    pending: Floats  # [queue, (forecast, each naive method, low, high)]
    # [(ever, lately, in the last day or so), lead, (absolute misses of the three, readings in the band, readings)]
    sums: Floats

    @classmethod
    def start(cls, per_day: int, leads: Ints) -> "HorizonScorecard":
        return cls(per_day, np.full((leads.sum(), 5), np.nan), np.zeros((3, len(leads), 5)))

    def judge(self, queue: Ints, reading: float) -> None:
        self.sums[1] *= decay(_MEMORY_DAYS * max(self.per_day, 24))
        self.sums[2] *= decay(max(self.per_day, 24) / 2)
        for index, (value, last, earlier, low, high) in enumerate(self.pending[queue].tolist()):
            if value == value:
                misses = abs(value - reading), abs(last - reading), abs(earlier - reading)
                self.sums[:, index] += (*misses, low <= reading <= high, 1)

    def errors(self, lately: bool) -> tuple[Floats, Floats, Ints]:
        """For each lead: the MAE, that of the better naive method, and which that is. NaN with no evidence."""
        sums = self.sums[int(lately)]
        means = np.divide(sums[:, :3], sums[:, 4:], out=np.full((len(sums), 3), np.nan), where=sums[:, 4:] > 0)
        return means[:, 0], means[:, 1:].min(axis=1), sums[:, 1:3].argmin(axis=1)

    def last_day(self) -> Floats:
        return self.sums[2, :, 0] / np.maximum(self.sums[2, :, 4], 1)

    @property
    def counts(self) -> Floats:
        return self.sums[0, :, 4]

    @property
    def coverage(self) -> Floats:
        return self.sums[0, :, 3] / np.maximum(self.counts, 1)

    def behind(self) -> Mask:
        """The leads at which a naive method has lately done clearly better."""
        sums = self.sums[1]
        return (sums[:, 4] > max(self.per_day, 24)) & (sums[:, 0] > 1.1 * sums[:, 1:3].min(axis=1) + 1e-9)
