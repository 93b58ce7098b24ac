"""Weigh the experts, lead by lead, by what they forecast before the readings came."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.series import decay
from plantwatch.models.stored import stored

_MEMORY_DAYS = 5
_TINY = 1e-30


@stored("load_blend")
@dataclass
class Blend:
    """Expert 0 is the backbone, which always has an opinion. The others are judged against it, on the same slots."""

    per_day: int
    leads: Ints
    pending: Floats  # [queue, expert]
    misses: Floats  # [(the expert's, the backbone's, their count), lead, expert]: sums of absolute misses
    weights: Floats  # [lead, expert], not normalised

    @classmethod
    def start(cls, per_day: int, leads: Ints, experts: int) -> "Blend":
        pending = np.full((leads.sum(), experts), np.nan, np.float32)
        return cls(per_day, leads, pending, np.zeros((3, len(leads), experts)), np.ones((len(leads), experts)))

    def judge(self, queue: Ints, reading: float) -> None:
        misses = np.abs(self.pending[queue] - reading)
        spoke = misses == misses
        self.misses *= decay(_MEMORY_DAYS * max(self.per_day, 6))
        for sums, more in zip(self.misses, (misses, misses[:, :1], 1)):
            np.add(sums, more, out=sums, where=spoke)

    def reweigh(self, usual_miss: Floats) -> None:
        """`usual_miss` is each lead's mean absolute error. Half a day of it stands for no evidence yet."""
        prior = (usual_miss * self.per_day / 2)[:, None] + _TINY
        ratios = (self.misses[0] + prior) / (self.misses[1] + prior)
        # Misses at a long lead overlap, so a difference between experts says less there.
        reach = np.minimum(self.leads / self.per_day, 1)
        self.weights = (ratios.min(axis=1, keepdims=True) / ratios) ** (22 - 15 * reach[:, None] ** 0.25) + _TINY
        # The learners share their features, and at a long lead their few lessons, so they would outvote the backbone.
        self.weights[:, 0] *= 1 + reach

    def issue(self, queue: Ints, opinions: Floats, scored: bool) -> Floats:
        """Blend [lead, expert] opinions, of which any but the first may be NaN.

        The weighted mean is drawn towards the weighted median, so that one expert's blunder does little harm.
        """
        self.pending[queue] = opinions if scored else np.nan
        present = opinions == opinions
        weights, opinions = self.weights * present, np.where(present, opinions, 0)
        weights /= weights.sum(axis=1, keepdims=True)
        apart = np.abs(opinions - (weights * opinions).sum(axis=1, keepdims=True))
        weights /= apart + (0.3 * (weights * apart).sum(axis=1, keepdims=True) + _TINY)
        return (weights * opinions).sum(axis=1) / weights.sum(axis=1)

    def shares(self, present: Mask) -> Floats:
        """[lead, expert]: the weights among the experts present."""
        weights = self.weights * present
        return weights / weights.sum(axis=1, keepdims=True)

    def errors(self) -> Floats:
        """[lead, expert]: recent MAE; NaN with no evidence."""
        own, _, counts = self.misses
        return np.divide(own, counts, out=np.full(own.shape, np.nan), where=counts > 0)
