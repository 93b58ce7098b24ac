"""Forecasts that wait for the readings that they are for."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.stored import stored


def queue_places(leads: Ints, slots: Ints | int) -> Ints:
    """Places in a queue of `leads.sum()` entries: each holds what was issued for its slot, until it is reused."""
    return leads.cumsum() - leads + slots % leads


@stored("load_delay_line")
@dataclass
class DelayLine:
    """Hands back what was issued at each lead once its target slot has come.

    >>> line = DelayLine.start(np.array([2]), width=1)
    >>> line.exchange(0, np.arange(4.0).reshape(4, 1, 1)).ravel().tolist()
    [nan, nan, 0.0, 1.0]
    """

    leads: Ints
    waiting: Floats  # [queue, width]

    @classmethod
    def start(cls, leads: Ints, width: int, precision: type = np.float32) -> "DelayLine":
        return cls(leads, np.full((leads.sum(), width), np.nan, precision))

    def exchange(self, first: int, issued: Floats) -> Floats:
        """Take [slot, lead, width] for consecutive slots from `first`, and return the same for what is due at them."""
        steps = np.arange(len(issued))[:, None]
        places, issued = queue_places(self.leads, first + steps), issued.astype(self.waiting.dtype)
        of_this_block = issued[np.maximum(steps - self.leads, 0), np.arange(len(self.leads))]
        due = np.where((steps >= self.leads)[..., None], of_this_block, self.waiting[places])
        later = steps + self.leads >= len(issued)
        self.waiting[places[later]] = issued[later]
        return due.astype(np.float64)
