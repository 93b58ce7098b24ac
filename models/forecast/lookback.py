"""Trailing means that cost little however fine the grid is."""

from collections.abc import Iterable

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.forecast.series import Series

_MOST_POINTS = 32  # in one mean


class Lookback:
    """Means over spans that end at each of some rising slots.

    A long span is sampled at even times on the clock, so a slot's mean is the same in any block. A quantity has to be
    worked out only at `points`. These include the slot before each one that is read, so `changes` holds there.
    """

    def __init__(self, series: Series, slots: Ints, spans: Iterable[int]) -> None:
        sampled = {}
        for span in set(spans):
            within = np.arange(max(slots[0] - span + 1, 0), slots[-1] + 1)
            sampled[span] = within[series.days.clock[within] % _stride(span) == 0]
        read = np.concatenate([slots, *sampled.values()])
        self.points = np.unique(np.concatenate([read, np.maximum(read - 1, 0)]))
        self.at_slots = self.points.searchsorted(slots)
        self._spans = {
            span: (self.points.searchsorted(own), *own.searchsorted([slots - span, slots], "right"))
            for span, own in sampled.items()
        }

    def mean(self, values: Floats, span: int) -> Floats:
        """From values at `points`, along the first axis. Slots before the history count as zeros."""
        places, starts, ends = self._spans[span]
        sums = np.zeros((len(places) + 1, *values.shape[1:]))
        np.cumsum(values[places], axis=0, out=sums[1:])
        return ((sums[ends] - sums[starts]).T / np.maximum(ends - starts, span // _stride(span))).T

    @staticmethod
    def changes(values: Floats) -> Floats:
        """Since the slot before, from values at `points`."""
        return values - np.concatenate([values[:1], values[:-1]])


def _stride(span: int) -> int:
    return -(-span // _MOST_POINTS)
