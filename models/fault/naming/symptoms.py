"""The pattern by which a fault is known: which tags misbehave and how, whatever the operating point or the size."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.fault.detection.signs import FAST_ENERGY, LEVEL, MISFIT, RELATION, UNREST
from plantwatch.models.stored import stored

# Sizes count beside directions, as many faults swing both ways. Stillness comes last.
SIGNS = np.array([RELATION, MISFIT, FAST_ENERGY, LEVEL, UNREST])
WEIGHTS = np.array([0.8, 1.4, 1.8, 0.15, 0.8, 3])[:, None]
DEAD_BAND = 1.6  # standard deviations


@stored("fault_symptom_noise")
@dataclass
class Symptoms:
    """The smoothed signs that make up a pattern."""

    noise: Floats  # [symptom, tag]: their standard deviation in normal operation

    @classmethod
    def fit(cls, smoothed: Floats, stillness: Floats) -> "Symptoms":
        return cls(_symptoms(smoothed, stillness).std(axis=0))

    def patterns(self, smoothed: Floats, stillness: Floats) -> Floats:
        """[row, symptom and tag]: what stands out of the noise, at unit length. `stillness` is in limits."""
        symptoms = _symptoms(smoothed, stillness)
        clear = np.sign(symptoms) * np.maximum(np.abs(symptoms) - DEAD_BAND * self.noise, 0)
        return unit(clear.reshape(len(clear), -1))


def unit(rows: Floats) -> Floats:
    return rows / (np.sqrt((rows**2).sum(axis=1, keepdims=True)) + 1e-12)


def _symptoms(smoothed: Floats, stillness: Floats) -> Floats:
    return WEIGHTS * np.concatenate((smoothed.take(SIGNS, axis=1), np.minimum(stillness[:, None], 1) ** 4), axis=1)
