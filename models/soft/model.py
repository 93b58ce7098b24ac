"""The fitted soft sensor that serves: a projection, a small network, and a table of drift."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.learners import Predictor
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored

AGES = np.array([0, 0.5, 1, 1.5, 2, 3, 5, 8, 16, 40, 120])  # of the latest sample, in spacings
NORMAL_90 = 1.645
_SIDES = np.array([[0.0], [-NORMAL_90], [NORMAL_90]])


class Estimate(NamedTuple):
    value: Floats
    below: Floats  # how far a 90 % interval reaches by the model's own account
    above: Floats
    novelty: Floats  # above 1, the inputs are outside the range of the real samples


@stored("soft_range")
@dataclass
class Range:
    """A box around the real samples. Distances beyond it count in units of `tolerance`."""

    middle: Floats
    half_width: Floats
    tolerance: Floats

    def excess(self, values: Floats) -> Floats:
        beyond = np.abs(values - self.middle)
        beyond -= self.half_width
        beyond = np.maximum(beyond, 0, out=beyond)
        return np.sqrt((beyond * beyond) @ self.tolerance**-2.0)


@stored("soft_lens")
@dataclass
class Lens:
    """From window means to the few directions along which the teacher's prediction changes."""

    lowest: Floats  # by window and tag
    highest: Floats
    projection: Floats  # [window and tag, direction]
    offset: Floats

    def project(self, means: Floats) -> Floats:
        clipped = np.minimum(means.reshape(len(means), -1), self.highest)
        return np.maximum(clipped, self.lowest, out=clipped) @ self.projection - self.offset


@stored("soft_model")
@dataclass
class SoftModel:
    tags: tuple[str, ...]
    edges: Ints  # of its windows
    lens: Lens
    network: Predictor  # gives the warped target, as the teacher expects it one spacing after the latest sample
    warp: Warp
    latest: int  # the time of its latest sample
    last_serial: int  # it has seen no sample with a higher one
    spacing: int
    # By mode, then by age in `AGES`: what drift adds to the warped target, and to its variance. The key -1 serves a
    # mode that has had no sample.
    drift: dict[int, Floats]
    drift_variance: dict[int, Floats]
    drift_share: float  # of a new label's error that is worth adding to later estimates
    variance: Floats  # a constant, and its growth with the squared distance in `tag_range` and in the lens
    tag_range: Range  # of the newest window
    tag_weights: Floats  # relevance over squared spread
    lens_range: Range

    def estimate(self, means: Floats, times: Ints, modes: Ints) -> Estimate:
        """`means` is [row, window, tag], for this model's windows and tags."""
        seen, newest = self.lens.project(means), np.ascontiguousarray(means[:, 0])
        drift, drift_variance = self._drift(times, modes)
        novelty = np.maximum(self.tag_range.excess(newest), self.lens_range.excess(seen))
        variance = self.variance @ distances(seen, newest, self.tag_range.middle, self.tag_weights) + drift_variance
        widening = 1 + np.minimum(novelty, 4) ** 2 / 4
        deviation = np.sqrt(np.maximum(variance, self.variance[0] / 2) * widening)
        value, low, high = self.warp.back(self.network.predict(seen) + drift + _SIDES * deviation)
        return Estimate(value, value - low, high - value, novelty)

    def completed(self, means: Floats) -> Floats:
        """Means from before a tag began, with that tag at its centre."""
        return np.where(np.isnan(means), (self.lens.lowest + self.lens.highest).reshape(means.shape[1:]) / 2, means)

    def _drift(self, times: Ints, modes: Ints) -> tuple[Floats, Floats]:
        ages = np.abs(times - self.latest) / self.spacing
        if modes[0] == modes[-1] and (modes == modes[0]).all():
            mode = int(modes[0]) if modes[0] in self.drift else -1
            return np.interp(ages, AGES, self.drift[mode]), np.interp(ages, AGES, self.drift_variance[mode])
        both = np.empty((2, len(times)))
        for code in np.unique(modes):
            both[:, modes == code] = self._drift(times[modes == code], modes[modes == code])
        return both[0], both[1]


def distances(seen: Floats, newest: Floats, middle: Floats, tag_weights: Floats) -> Floats:
    """[3, row]: what `SoftModel.variance` multiplies."""
    by_tags = np.minimum((newest - middle) ** 2 @ tag_weights, 50)
    return np.array([np.ones(len(seen)), by_tags, np.einsum("ij,ij->i", seen, seen)])
