"""The pattern by which a fault is known: which tags misbehave and how, whatever the operating point or the size."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.fault.detection.detector import Signs
from plantwatch.models.fault.series import smooth
from plantwatch.models.stored import stored

RATE = 0.2
DEAD_BAND = 1.6  # standard deviations


@stored("fault_symptoms")
@dataclass
class Symptoms:
    still_limit: Floats  # [tag]
    centre: Floats  # in normal operation
    noise: Floats  # their standard deviation there, once smoothed

    @classmethod
    def fit(cls, normal: Signs, still_limit: Floats) -> "Symptoms":
        raw = _compressed(normal, still_limit)
        centre = raw.mean(axis=0)
        return cls(still_limit, centre, smoothed(raw - centre, np.ones(len(raw), bool)).std(axis=0))

    def of(self, signs: Signs) -> Floats:
        """[row, symptom], not yet smoothed."""
        return _compressed(signs, self.still_limit) - self.centre

    def patterns(self, smooth_symptoms: Floats) -> Floats:
        """What stands out of the noise, at unit length."""
        return unit(np.sign(smooth_symptoms) * np.maximum(np.abs(smooth_symptoms) - DEAD_BAND * self.noise, 0))


def smoothed(rows: Floats, follows: Mask, start: Floats | None = None) -> Floats:
    return smooth(RATE * rows, 1 - RATE, follows, start)


def unit(rows: Floats) -> Floats:
    return rows / (np.sqrt((rows**2).sum(axis=1, keepdims=True)) + 1e-12)


def _compressed(signs: Signs, still_limit: Floats) -> Floats:
    """On logarithmic scales, so that a fault keeps its pattern as it grows.

    Sizes count beside directions, as many faults swing both ways. The order and weights are part of the stored format.
    """
    return np.hstack(
        [
            0.8 * np.arcsinh(signs.relation / 2),
            0.7 * np.log1p(signs.relation**2 / 4),
            1.15 * np.log1p(signs.innovation**2 / 4),
            0.15 * np.arcsinh(signs.level / 2),
            0.8 * signs.unrest,
            3 * np.minimum(signs.still / still_limit, 1),
        ]
    )
