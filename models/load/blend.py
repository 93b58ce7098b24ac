"""Weigh the experts, lead by lead, by what they forecast before the readings came."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.load.series import decay
from plantwatch.models.stored import stored

_SHARPNESS = 8
_MEMORY_DAYS = 14
_TINY = 1e-30


@stored("load_blend")
@dataclass
class Blend:
    """Expert 0 is the backbone, which always has an opinion. The others are judged against it, on the same slots."""

    per_day: int
    pending: Floats  # [queue, expert]
    pending_special: Mask  # [queue]
    # [ordinary or special day, (the expert's, the backbone's, their count), lead, expert]: sums of absolute misses
    misses: Floats
    weights: Floats  # [ordinary or special day, lead, expert], not normalised

    @classmethod
    def start(cls, per_day: int, leads: Ints, experts: int) -> "Blend":
        pending = np.full((leads.sum(), experts), np.nan, np.float32)
        misses, weights = np.zeros((2, 3, len(leads), experts)), np.ones((2, len(leads), experts))
        return cls(per_day, pending, np.zeros(len(pending), bool), misses, weights)

    def judge(self, queue: Ints, reading: float) -> None:
        misses = np.abs(self.pending[queue] - reading)
        both = np.where(
            np.isnan(misses), 0, [misses, np.broadcast_to(misses[:, :1], misses.shape), np.ones(misses.shape)]
        )
        keep = decay(_MEMORY_DAYS * self.per_day)
        for context, now in enumerate((~self.pending_special[queue], self.pending_special[queue])):
            if now.any():
                self.misses[context][:, now] = self.misses[context][:, now] * keep + both[:, now]

    def reweigh(self, usual_miss: Floats) -> None:
        """`usual_miss` is each lead's mean absolute error. Half a day of it stands for no evidence yet."""
        prior = (usual_miss * self.per_day / 2)[:, None] + _TINY
        ratios = (self.misses[:, 0] + prior) / (self.misses[:, 1] + prior)
        self.weights = (ratios.min(axis=2, keepdims=True) / ratios) ** _SHARPNESS + _TINY

    def issue(self, queue: Ints, opinions: Floats, special: Mask, scored: bool) -> Floats:
        """Blend [lead, expert] opinions, of which any but the first may be NaN."""
        self.pending[queue], self.pending_special[queue] = opinions if scored else np.nan, special
        present = ~np.isnan(opinions)
        weights = np.where(special[:, None], self.weights[1], self.weights[0]) * present
        return (weights * np.where(present, opinions, 0)).sum(axis=1) / weights.sum(axis=1)

    def shares(self, present: Mask) -> Floats:
        """[lead, expert]: the weights on an ordinary day among the experts present."""
        weights = self.weights[0] * present
        return weights / weights.sum(axis=1, keepdims=True)

    def errors(self) -> Floats:
        """[lead, expert]: recent MAE on ordinary days; NaN with no evidence."""
        own, _, counts = self.misses[0]
        return np.divide(own, counts, out=np.full(own.shape, np.nan), where=counts > 0)
