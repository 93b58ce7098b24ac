"""The fitted soft sensor that serves: a projection, a small network, and a table of drift."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.learners import Predictor
from plantwatch.models.soft.inputs.scaling import CLIP
from plantwatch.models.soft.inputs.windows import backfilled, running_totals, weights_on_totals
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored

AGES = np.array([0, 0.5, 1, 1.5, 2, 3, 5, 8, 16, 40, 120])  # of the latest sample, in spacings
NORMAL_90 = 1.645
_SIDES = np.array([[0.0], [-NORMAL_90], [NORMAL_90]])


class Estimate(NamedTuple):
    """A model's answer for some rows or samples."""

    value: Floats
    below: Floats  # how far a 90 % interval reaches by the model's own account
    above: Floats
    novel: Mask  # the inputs are outside the range of the real samples


@stored("soft_lens")
@dataclass
class FeatureMap:
    """From the tags to the few directions along which the teacher's prediction changes."""

    centre: Floats  # by tag
    spread: Floats
    projection: Floats  # [window and tag, direction], of standardised window means

    def standardise(self, values: Floats) -> Floats:
        scaled = values - self.centre
        scaled /= self.spread
        return np.maximum(np.minimum(scaled, CLIP, out=scaled), -CLIP, out=scaled)


@stored("soft_experience")
@dataclass
class SampleRange:
    """A box around the real samples, in the newest window's tags and then the feature map's directions."""

    middle: Floats
    low: Floats
    high: Floats
    strictness: Floats  # novelty is the root of these times the squared distances beyond the box
    variance: float  # of a new label at the middle, on the warped scale
    growth: Floats  # of that with the squared distances from the middle

    def judge(self, places: Floats) -> tuple[Floats, Floats]:
        """The variance, and the squared novelty."""
        distances, beyond = places - self.middle, places - np.minimum(np.maximum(places, self.low), self.high)
        return (distances * distances) @ self.growth + self.variance, (beyond * beyond) @ self.strictness


@stored("soft_model")
@dataclass
class SoftModel:
    """One version, as plain arrays."""

    tags: tuple[str, ...]
    edges: Ints  # of its windows
    feature_map: FeatureMap
    network: Predictor  # gives the warped departure, as expected one spacing after the latest sample
    warp: Warp
    sample_range: SampleRange
    latest: int  # the time of its latest sample
    last_serial: int  # it has seen no sample with a higher one
    spacing: int
    # By mode: the level that the target departs from, and by age in `AGES` what drift adds to the warped departure and
    # to its variance. The key -1 serves a mode that has had no sample.
    levels: dict[int, float]
    drift: dict[int, Floats]
    drift_variance: dict[int, Floats]
    drift_share: float  # of a new label's error that is worth adding to later estimates

    def estimate_samples(self, means: Floats, times: Ints, modes: Ints) -> Estimate:
        """`means` is [sample, window, tag], for this model's windows and tags. NaN counts as the tag's centre."""
        levels = np.nan_to_num(self.feature_map.standardise(means))
        return self.estimate(levels[:, 0], levels.reshape(len(levels), -1) @ self.feature_map.projection, times, modes)

    def estimate(self, newest: Floats, projected: Floats, times: Ints, modes: Ints) -> Estimate:
        """From the newest window's standardised tags, and all the windows through the feature map."""
        level, drift, drift_variance = self._by_mode(times, modes)
        variance, novelty = self.sample_range.judge(np.concatenate([newest, projected], axis=1))
        variance = np.maximum(variance + drift_variance, self.sample_range.variance / 2)
        deviation = np.sqrt(variance * (1 + np.minimum(novelty, 16) / 4))
        value, low, high = self.warp.back(self.network.predict(projected) + drift + _SIDES * deviation)
        return Estimate(level + value, value - low, high - value, novelty > 1)

    def farthest_tags(self, readings: Floats) -> Mask:
        """[row, tag]: those farthest beyond the samples' range. If none is far, those that pull the estimate most."""
        box, tags = self.sample_range, len(self.tags)
        levels = np.nan_to_num(self.feature_map.standardise(readings))
        beyond = np.abs(levels - levels.clip(box.low[:tags], box.high[:tags]))
        sway = np.sqrt((self.feature_map.projection.reshape(len(self.edges) - 1, tags, -1) ** 2).sum(axis=(0, 2)))
        blame = np.where(beyond.max(axis=1, keepdims=True) > 1, beyond, np.abs(levels - box.middle[:tags]) * sway)
        return blame >= blame.max(axis=1, keepdims=True) / 2

    def _by_mode(self, times: Ints, modes: Ints) -> tuple[Floats | float, Floats, Floats]:
        if not np.count_nonzero(modes != modes[0]):
            ages, mode = np.abs(times - self.latest) / self.spacing, int(modes[0])
            mode = mode if mode in self.drift else -1
            drift = np.interp(ages, AGES, self.drift[mode])
            return self.levels[mode], drift, np.interp(ages, AGES, self.drift_variance[mode])
        level, drift, variance = np.empty((3, len(times)))
        for own in (modes == code for code in np.unique(modes)):
            level[own], drift[own], variance[own] = self._by_mode(times[own], modes[own])
        return level, drift, variance


class RowEstimator:
    """Estimates for consecutive rows. Window means are linear in running totals, so they are never formed."""

    def __init__(self, model: SoftModel) -> None:
        self.model, self._weights = model, weights_on_totals(model.feature_map.projection, model.edges)

    def __call__(self, times: Ints, values: Floats, modes: Ints) -> Estimate:
        """For the last rows, which `modes` counts. The others are their past, as far back as the windows reach."""
        model, count = self.model, len(modes)
        scaled = model.feature_map.standardise(backfilled(values))
        totals = running_totals(times, scaled, times[-count:], model.edges)
        return model.estimate(scaled[-count:], totals.reshape(count, -1) @ self._weights, times[-count:], modes)
