"""The signs of trouble in a row, on the scale of its operating point.

Each sign grows with the logarithm of a large error. So its running mean is high only if most of the last rows were,
and a fault keeps its pattern as it grows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.points import OperatingPoints, local_means
from plantwatch.models.fault.detection.relations import Relations, Residuals
from plantwatch.models.stored import stored

RELATION, LEVEL, MISFIT, UNREST, FAST_ENERGY, SLOW_ENERGY = range(6)
RATES = np.array([0.15, 0.2, 0.2, 0.08, 0.3, 0.06])[:, None]  # at which each is smoothed

KNEE = 3  # standard deviations, beyond which a two-sided sign turns from linear to logarithmic
# The plant is on the move when this share of its tags, of at least so many, change at this multiple of their pace.
MOVERS, LEAST_TAGS, HASTE = 0.4, 5, 1.5
FAR = 3.5  # standard deviations from the nearest operating point
NOVELTY = 0.2  # the power of the other tags' mean square distance from that point, by which a relation is discounted
# How far a relation's variance grows with the other tags' distance from normal: on a Gaussian plant, on a rough one,
# and on a rough one where someone has labelled what is normal, so that a departure of many tags is likelier a fault.
GAUSSIAN_HEED, ROUGH_HEED, VOUCHED_HEED = 0.03, 0.5, 0.25
ROUGH = 1.15, 1.4  # the 90th centile of the energy to a Gaussian's: by chance, and on a rough plant
SPILL = 0.35, 0.5, 0.35  # the power of the worst point's noise in a relation's and each innovation's, on a rough plant
LAG, WANDER = 8, 0.5  # rows over which an error's persistence is measured, and the weight of that
LEAST_STEP = 0.005  # standard deviations; a smaller surprise is none, however smooth the tag
_MEAN_TO_DEVIATION = 1.25  # of a normal distribution's absolute values
_CENTRE, _SPREAD, _BIAS, _RELATION_NOISE, _INNOVATION_NOISES = range(5)


class Signs(NamedTuple):
    """The signs in a block of rows."""

    values: Floats  # [row, sign, tag]; about zero on average in normal operation, and zero where there is no telling
    error: Floats  # [row, tag]: the relation in standard deviations, with no discount
    far_tags: Ints  # [row]: how many are far from the nearest operating point
    point: Ints  # [row]


@stored("fault_sign_scales")
@dataclass
class SignScales:
    """The usual size of each tag's residuals on held-out rows."""

    points: OperatingPoints
    local: Floats  # [what, point, tag]
    pace: Floats  # [tag]: its mean change over two rows
    usual: Floats  # [sign, tag]: the mean
    # From 0 where errors are Gaussian, to 1 where normal rows hold bursts in many tags at once, as on most real plants.
    roughness: float
    heed: float

    @classmethod
    def fit(
        cls,
        points: OperatingPoints,
        groups: list[Relations],
        fitted: Residuals,
        held_out: Residuals,
        missing: Mask,
        grain: Floats,
        vouched: bool,
    ) -> "SignScales":
        """`grain` is the error of rounding to each tag's resolution."""
        level = np.where(missing, np.nan, fitted.level)
        now, unknown = level[2:], 0 * np.diff(level, 2, axis=0)  # NaN where one of three rows has no reading
        point = points.nearest(fitted.level[2:])
        members = (point == np.arange(len(points.offsets))[:, None]).astype(float)
        whole = members.sum(axis=0, keepdims=True)
        relation, innovation = fitted.relation + 0 * now, np.abs(held_out.innovation) + unknown[:, None]
        centre, bias = local_means(now, members), local_means(relation, members)

        # An error that wanders has shown little of itself at any one point, and may go wherever it went at the others.
        error = relation - bias[point]
        variance = local_means(np.square(error), whole, 1)[0] + 1e-12
        persistence = np.maximum(local_means(error[LAG:] * error[:-LAG], whole[:, LAG:])[0] / variance, 0)
        wander = WANDER * persistence * np.sqrt(local_means(np.square(relation), whole, 1)[0])
        floor = np.hypot(wander, grain / np.concatenate([group.noise for group in groups]))
        gains = np.hstack([group.gains for group in groups]) * np.hypot(grain, LEAST_STEP)
        local = [
            centre,
            np.sqrt(local_means(np.square(now - centre[point]), members, 1) + grain**2) + 0.01,
            bias,
            np.hypot(_MEAN_TO_DEVIATION * local_means(np.abs(error), members, 1), floor) + 0.01,
            *(
                np.hypot(_MEAN_TO_DEVIATION * local_means(innovation[:, kind], members, 1), gains[kind]) + 0.01
                for kind in range(2)
            ),
        ]
        pace = local_means(np.abs(now - level[:-2]), whole, np.inf)[0] + 1e-5
        roughness = _roughness(innovation[:, 0] / local[_INNOVATION_NOISES][point])
        table = np.array(local)
        # A rough plant's noise does not keep to its operating points, so each point takes on some of the worst one's.
        noises = table[_RELATION_NOISE:]
        noises *= (noises.max(axis=1, keepdims=True) / noises) ** (np.array(SPILL)[:, None, None] * roughness)
        heed = GAUSSIAN_HEED + ((VOUCHED_HEED if vouched else ROUGH_HEED) - GAUSSIAN_HEED) * roughness
        return cls(points, table, pace, np.zeros((len(RATES), len(grain))), roughness, heed)

    @property
    def centres(self) -> Floats:
        return self.local[_CENTRE]

    @property
    def relation_noises(self) -> Floats:
        return self.local[_RELATION_NOISE]

    @property
    def is_rough(self) -> bool:
        return self.roughness > 0.5

    def fewest_far_tags(self, level: Floats) -> int:
        """From any operating point. A fault in a few tags can make another point the nearest, and all the rest far."""
        return int((np.abs(level - self.local[_CENTRE]) > FAR * self.local[_SPREAD]).sum(axis=1).min())

    def signs(self, residuals: Residuals, missing: Mask | None) -> Signs:
        """For the window's rows from the third on."""
        level, relation, others, innovation, relation_doubt, innovation_doubt = residuals
        now, (rows, tags) = level[2:], others.shape
        point = self.points.nearest(now)
        local = self.local.take(point, axis=1)
        relation_noise, innovation_noise = local[_RELATION_NOISE], local[_INNOVATION_NOISES:].swapaxes(0, 1)
        if missing is not None:
            relation_noise = np.sqrt(np.square(relation_noise) + relation_doubt)
            innovation_noise = np.sqrt(np.square(innovation_noise) + innovation_doubt)
        strangeness = np.square((now - local[_CENTRE]) / local[_SPREAD])
        error = (relation - local[_BIAS]) / relation_noise

        # One tag that leaves the rest counts in full. Where the rest are unusual too, nobody knows what to expect.
        discount = (1 + _mean_of_others(strangeness)) ** NOVELTY
        if tags >= LEAST_TAGS:  # relations hold at rest; while many tags move, each arrives in its own time
            paces = np.abs(now - level[:-2]) / self.pace
            paces.sort()
            discount *= np.maximum(paces[:, int(tags * (1 - MOVERS)), None] / HASTE, 1)

        values = np.empty((rows, len(RATES), tags))
        values[:, MISFIT] = values[:, RELATION] = error / (
            discount * np.sqrt(KNEE**2 * (1 - self.heed) + KNEE**2 * self.heed * others)
        )
        values[:, LEVEL] = now
        values[:, UNREST:SLOW_ENERGY] = innovation / (innovation_noise * discount[:, None])
        signed, sizes = values[:, :MISFIT], values[:, MISFIT:SLOW_ENERGY]
        np.arcsinh(signed, out=signed)
        np.multiply(np.log1p(sizes * sizes), 0.5, out=sizes)
        values[:, SLOW_ENERGY] = values[:, FAST_ENERGY]
        values -= self.usual
        if missing is not None:
            values *= known_signs(missing)
            error[missing[2:]] = 0
        return Signs(values, error, np.add.reduce(strangeness > FAR**2, axis=1), point)


def known_signs(missing: Mask) -> Mask:
    """[row, sign, tag], for the window's rows from the third on. Some signs need the two rows before theirs too."""
    known = np.repeat(~(missing[2:] | missing[1:-1] | missing[:-2])[:, None], len(RATES), axis=1)
    known[:, RELATION] = known[:, LEVEL] = known[:, MISFIT] = ~missing[2:]
    return known


def _roughness(innovations: Floats) -> float:
    """By how bursty the energy is over a few rows, so that a tag which is read only now and then counts for nothing."""
    tags = (~np.isnan(innovations)).sum(axis=1)
    energy = np.nansum(np.minimum(np.square(innovations), 25), axis=1) / np.maximum(tags, 1)
    if len(energy := energy[energy > 0.01]) < 2 * LAG:  # a plant at a standstill says nothing
        return 1
    sums = np.convolve(energy, np.ones(LAG), "valid")
    # The same ratio for Gaussian errors, by Wilson and Hilferty's cube root of a chi-square.
    variance = 2 / (9 * LAG * float(np.median(tags[tags > 0])))
    gaussian = (1 + 1.28 * np.sqrt(variance) / (1 - variance)) ** 3
    return float(np.interp(np.quantile(sums, 0.9) / np.median(sums) / gaussian, ROUGH, (0, 1)))


def _mean_of_others(values: Floats) -> Floats:
    return (np.add.reduce(values, axis=1, keepdims=True) - values) / max(values.shape[1] - 1, 1)
