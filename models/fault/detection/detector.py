"""From residuals to a score: each sign of trouble is smoothed and held against its own limit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.detection.normal import NormalModel, Residuals
from plantwatch.models.fault.series import run_lengths
from plantwatch.models.stored import stored

POOLED_CAP = 25  # or half the number of tags, so that one tag cannot speak for the whole plant


@dataclass(slots=True)
class Signs:
    """Residuals on common scales, [row, tag]. In normal operation most are about zero on average."""

    level: Floats
    relation: Floats  # of unit variance
    misfit: Floats
    innovation: Floats  # of unit variance
    energy: Floats  # the innovation's square, less 1
    unrest: Floats  # the logarithm of how much more the tag moves from row to row than it normally does
    still: Ints  # rows since the reading last changed
    pooled_energy: Floats  # [row, 1]
    distance: Floats  # [row, 1]


class Channel(NamedTuple):
    sign: str  # a field of `Signs`
    rate: float  # of the smoothing
    rows: int  # that it takes to cross the limit, however wild they are; one wild reading is a jolt on three rows
    two_sided: bool = False


# Their order is part of the stored format, as the limits follow it.
CHANNELS = (
    Channel("relation", 0.3, 2, two_sided=True),  # an offset, however long it lasts
    Channel("relation", 0.08, 2, two_sided=True),  # a small one
    Channel("energy", 0.3, 4),  # behaviour that the last rows do not explain
    Channel("energy", 0.1, 4),
    Channel("unrest", 0.15, 4),  # oscillation or noise, at any operating point
    Channel("still", 1.0, 1),  # a frozen reading or a stuck valve
    Channel("pooled_energy", 0.3, 4),  # a little of it in many tags
    Channel("pooled_energy", 0.1, 4),
)


@stored("fault_scales")
@dataclass
class Scales:
    """The usual size of each tag's residuals, on held-out rows."""

    relation: Floats
    innovation: Floats
    jolt_floor: Floats  # added before the logarithm, as a jolt may be zero
    log_jolt: Floats

    def signs(self, residuals: Residuals, still: Ints | int = 0) -> Signs:
        """`still` is its value on the row before."""
        innovation = residuals.innovation / self.innovation
        energy = innovation**2 - (innovation != 0)
        unrest = np.log(residuals.jolt + self.jolt_floor) - self.log_jolt
        unrest[np.isnan(unrest)] = 0
        return Signs(
            residuals.level,
            residuals.relation / self.relation,
            residuals.misfit,
            innovation,
            energy,
            unrest,
            run_lengths(residuals.step == 0, still),
            np.minimum(energy, min(POOLED_CAP, energy.shape[1] / 2)).mean(axis=1, keepdims=True),
            residuals.distance.sum(axis=1, keepdims=True),
        )


@stored("fault_detector")
@dataclass
class Detector:
    normal: NormalModel
    scales: Scales
    limits: list[Floats]  # for each of CHANNELS
    wariness: float  # rows added to each channel's, where normal rows often hold wild readings
    margin: float  # between the held-out peaks of a relation and its limit
    usual_misfit: Floats  # [tag]: the mean square
    usual_distance: float  # the most that normal rows reach

    @cached_property
    def rates(self) -> Floats:
        return self._for_each_limit([channel.rate for channel in CHANNELS])

    @cached_property
    def rows_to_cross(self) -> Floats:
        return self._for_each_limit([channel.rows + self.wariness for channel in CHANNELS])

    @cached_property
    def two_sided(self) -> Floats:
        return self._for_each_limit([channel.two_sided for channel in CHANNELS])

    def limit(self, sign: str) -> Floats:
        """That of the first channel that watches this sign."""
        return next(limit for channel, limit in zip(CHANNELS, self.limits) if channel.sign == sign)

    def pressures(self, signs: Signs) -> Floats:
        """[row, channel and tag]: each sign as a share of its limit, not yet smoothed."""
        return np.hstack([getattr(signs, channel.sign) / limit for channel, limit in zip(CHANNELS, self.limits)])

    def _for_each_limit(self, by_channel: list[float]) -> Floats:
        return np.repeat(by_channel, [len(limit) for limit in self.limits])
