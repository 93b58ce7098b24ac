"""Counters and directions, recognised and put in a form that a linear model can follow."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.series import column_means
from plantwatch.models.stored import stored

LEAST_RISES = 20  # that make a tag which never falls a counter
RESET = 0.5  # of a counter's reading; a larger fall is a reset
STEADY = 0.9  # the length of the mean of unit vectors, for directions within about 25 degrees of each other
LONGEST_WRAP, WRAP_STEPS = 60, 8  # a step through north is under so many degrees, and so many usual steps
NEAR_SEAM = 120  # degrees


def wrapped(degrees: Floats) -> Floats:
    """The same turn, from -180 up to 180."""
    return (degrees + 180) % 360 - 180


@stored("fault_tag_forms")
@dataclass
class TagForms:
    """How readings become what is modelled. Each field holds columns, or one entry for each of those before it.

    A counter counts by its rise. A direction counts by its angle to another that it follows, or else to its usual
    bearing, or else, if it roams, by its turn since the last row.
    """

    counters: Ints
    angles: Ints
    partners: Ints  # its own column where it has none
    bearings: Floats  # the usual angle, to the partner if there is one; NaN if it roams

    @classmethod
    def fit(cls, window: Floats, is_angle: Mask) -> "TagForms":
        rows = window[~np.isnan(window).all(axis=1)]  # a fall over a gap counts too
        steps = np.diff(rows, axis=0)
        falls = (steps < 0) & (rows[1:] > RESET * rows[:-1])
        rising = (steps > 0).sum(axis=0) >= np.maximum(LEAST_RISES, LEAST_RISES * (steps < 0).sum(axis=0))
        counters, angles = np.flatnonzero(rising & ~falls.any(axis=0) & ~is_angle), np.flatnonzero(is_angle)
        partners, bearings = angles.copy(), np.zeros(len(angles))
        for place, column in enumerate(angles):
            turns = np.radians(window[:, [column]] - np.pad(window[:, angles[:place]], ((0, 0), (0, 1))))
            means = np.nan_to_num(column_means(np.cos(turns)) + 1j * column_means(np.sin(turns)))
            partners[place] = angles[best := np.abs(means).argmax()]
            bearings[place] = np.angle(means[best], deg=True) if abs(means[best]) > STEADY else np.nan
        return cls(counters, angles, partners, bearings)

    @property
    def columns(self) -> Ints:
        return np.append(self.counters, self.angles)

    def apply(self, window: Floats) -> Floats:
        """All rows but the first, which only gives the step to the second."""
        formed = window[1:]
        if len(self.counters) or len(self.angles):
            formed, steps = formed.copy(), window[1:] - window[:-1]
            formed[:, self.counters] = np.where(steps[:, self.counters] < 0, np.nan, steps[:, self.counters])
            apart = window[1:, self.angles] - np.where(self.partners == self.angles, 0, window[1:, self.partners])
            roams = np.isnan(self.bearings)
            formed[:, self.angles] = wrapped(np.where(roams, steps[:, self.angles], apart - self.bearings))
        return formed

    def in_range(self, values: Floats, columns: Ints, readings: Floats) -> Floats:
        """With directions brought into the range that their readings use."""
        if not len(self.angles):
            return values
        return np.where(np.isin(columns, self.angles), np.where(readings < 0, wrapped(values), values % 360), values)


def longest_wraps(window: Floats) -> Floats:
    """[tag]: the longest step that could be one through north. Zero for a tag that is no direction near its seam."""
    low, high = np.fmin.reduce(window), np.fmax.reduce(window)
    compass = (low >= 0) & (high <= 360) & ((low < NEAR_SEAM) | (high > 360 - NEAR_SEAM))
    signed = (low >= -180) & (high <= 180) & ((low < NEAR_SEAM - 180) | (high > 180 - NEAR_SEAM))
    usual = np.nan_to_num(column_means(np.abs(wrapped(np.diff(window, axis=0)))))
    return np.where((compass | signed) & (usual < LONGEST_WRAP / 2), np.minimum(WRAP_STEPS * usual, LONGEST_WRAP), 0)


def wraps(before: Floats, after: Floats, longest: Floats) -> Mask:
    """Where a reading jumps by nearly 360, so that as a direction it took an ordinary step.

    A fall to exactly zero is far more often a trip or a lost signal, and a rise from it their end.
    """
    short = 360 - np.abs(after - before)
    found = (short >= 0) & (short < longest)
    if found.any():
        low, high = np.minimum(before, after), np.maximum(before, after)
        found &= (low != 0) & (((low > 0) & (high <= 360)) | ((low >= -180) & (high <= 180)))
    return found
