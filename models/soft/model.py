"""The fitted soft sensor that serves: a projection, a small network, and a table of drift."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.learners import Predictor
from plantwatch.models.soft.inputs.scaling import CLIP
from plantwatch.models.soft.inputs.windows import backfilled, running_totals, weights_on_totals
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored

AGES = np.array([0, 0.5, 1, 1.5, 2, 3, 5, 8, 16, 40, 120])  # of the latest sample, in spacings
NORMAL_90 = 1.645
_BEYOND = 0.1  # of the samples' range: how far past it the target may well go, and the prior's deviation from there on
_HALF_SIDES = np.array([[0.0], [-NORMAL_90], [NORMAL_90]]) / 2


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
        return (distances * distances).dot(self.growth) + self.variance, (beyond * beyond).dot(self.strictness)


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
    departures: tuple[float, float] | None = None  # the samples' lowest and highest

    def estimate_samples(self, means: Floats, times: Ints, modes: Ints) -> Estimate:
        """`means` is [sample, window, tag], for this model's windows and tags. NaN counts as the tag's centre."""
        levels = np.nan_to_num(self.feature_map.standardise(means))
        return self.estimate(levels[:, 0], levels.reshape(len(levels), -1) @ self.feature_map.projection, times, modes)

    def estimate(self, newest: Floats, projected: Floats, times: Ints, modes: Ints) -> Estimate:
        """From the newest window's standardised tags, and all the windows through the feature map."""
        level, drift = self._by_mode(times, modes)
        variance, novelty = self.sample_range.judge(np.concatenate([newest, projected], axis=1))
        variance = np.maximum(variance + drift.imag, self.sample_range.variance / 2)
        deviation = np.sqrt(variance * np.minimum(novelty + 4.0, 20.0))  # twice over, and up to 2.2 times more if novel
        ends = self.warp.back(self.network.predict(projected) + drift.real + _HALF_SIDES * deviation)
        value, below, above = ends[0], ends[0] - ends[1], ends[2] - ends[0]
        if (back := self._overshoot(value, below, above)) is not None:  # the far end of the interval stays where it is
            value, below, above = value - back, below - np.minimum(back, 0), above + np.maximum(back, 0)
        return Estimate(value + level, below, above, novelty > 1.0)

    def _overshoot(self, value: Floats, below: Floats, above: Floats) -> Floats | None:
        """How much to take back of an estimate that is beyond all the samples; None if none is.

        Processes saturate, so the prior is that the target goes little further than it has. The model's word outweighs
        that as far as it is the more precise.
        """
        if self.departures is None:
            return None
        lowest, highest = self.departures
        margin = _BEYOND * (highest - lowest)
        if not np.count_nonzero(excess := value - np.minimum(np.maximum(value, lowest - margin), highest + margin)):
            return None
        variance = np.square((below + above) / (2 * NORMAL_90))
        return excess * variance / (variance + margin**2)

    def farthest_tags(self, readings: Floats) -> Mask:
        """[row, tag]: those farthest beyond the samples' range. If none is far, those that pull the estimate most."""
        box, tags = self.sample_range, len(self.tags)
        levels = np.nan_to_num(self.feature_map.standardise(readings))
        beyond = np.abs(levels - levels.clip(box.low[:tags], box.high[:tags]))
        sway = np.sqrt((self.feature_map.projection.reshape(len(self.edges) - 1, tags, -1) ** 2).sum(axis=(0, 2)))
        blame = np.where(beyond.max(axis=1, keepdims=True) > 1, beyond, np.abs(levels - box.middle[:tags]) * sway)
        return blame >= blame.max(axis=1, keepdims=True) / 2

    def _by_mode(self, times: Ints, modes: Ints) -> tuple[Floats | float, NDArray[np.complex128]]:
        """The level, and the drift with its variance as the imaginary part, so that one look-up gives both."""
        if len(kinds := set(modes.tolist())) == 1:
            mode = mode if (mode := kinds.pop()) in self.drift else -1
            return self.levels[mode], np.interp(times, *self._drift_tables[mode])
        level, drift = np.empty(len(times)), np.empty(len(times), complex)
        for own in (modes == code for code in kinds):
            level[own], drift[own] = self._by_mode(times[own], modes[own])
        return level, drift

    @cached_property
    def _drift_tables(self) -> dict[int, tuple[Floats, NDArray[np.complex128]]]:
        """By mode: times on both sides of the latest sample, and the drift at each."""
        times = self.latest + self.spacing * np.r_[-AGES[:0:-1], AGES]
        tables = {mode: drift + 1j * self.drift_variance[mode] for mode, drift in self.drift.items()}
        return {mode: (times, np.r_[table[:0:-1], table]) for mode, table in tables.items()}


class RowEstimator:
    """Estimates for consecutive rows. Window means are linear in running totals, so they are never formed."""

    def __init__(self, model: SoftModel) -> None:
        centre, spread, windows = model.feature_map.centre, model.feature_map.spread, len(model.edges) - 1
        on_readings = model.feature_map.projection / np.tile(spread, windows)[:, None]
        self.model, self._weights = model, weights_on_totals(on_readings, model.edges)
        self._at_centre = np.tile(centre, windows) @ on_readings
        self._lowest, self._highest = np.array([centre - CLIP * spread, centre + CLIP * spread], np.float32)

    def __call__(self, times: Ints, values: Floats, modes: Ints) -> Estimate:
        """For the last rows, which `modes` counts. The others are their past, as far back as the windows reach."""
        model, count = self.model, len(modes)
        clipped, ends = np.minimum(np.maximum(backfilled(values), self._lowest), self._highest), times[-count:]
        projected = running_totals(times, clipped, ends, model.edges).reshape(count, -1).dot(self._weights)
        newest = (clipped[-count:] - model.feature_map.centre) / model.feature_map.spread
        return model.estimate(newest, projected - self._at_centre, ends, modes)
