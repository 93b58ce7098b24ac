"""Matched filters for known faults that are too faint for the detector.

A lookout watches one direction instead of all, so it can use a lower limit for no more false alarms.
"""

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.faults.series import smooth

RATE = 0.1
MARGIN = 1.5  # over the highest that held-out normal rows reach
LEAST_MISSED = 10  # rows
LEAST_CAUGHT = 0.3  # of the held-out rows that the detector missed


def fit_lookout(faulty: Floats, missed: Mask, normal: Floats, noise: Floats) -> Floats | None:
    """Weights on the symptoms, scaled so that the limit is 1; None unless it catches rows that it was not fitted on."""
    if missed.sum() < LEAST_MISSED:
        return None
    caught = np.zeros(len(faulty), bool)
    middle = np.flatnonzero(missed)[missed.sum() // 2]
    for held_out in (slice(0, middle), slice(middle, None)):
        weights = _weights(np.delete(faulty, held_out, axis=0), normal, noise)
        caught[held_out] = _level(faulty[held_out] @ weights) > 1
    return _weights(faulty, normal, noise) if caught[missed].mean() >= LEAST_CAUGHT else None


def _weights(faulty: Floats, normal: Floats, noise: Floats) -> Floats:
    variance = noise**2 + np.median(noise) ** 2 + 1e-9
    mean = faulty.mean(axis=0)
    weights = np.sign(mean) * np.maximum(np.abs(mean) - DEAD * np.sqrt(variance), 0) / variance
    calm = _level(normal @ weights)
    # Normal rows yet to come may go further than those seen, so the limit is no nearer to them than it need be.
    limit = max(MARGIN * max(calm.max(), 3 * calm.std()), SHARE * np.median(faulty @ weights))
    return weights / limit if limit > 0 else 0 * weights


DEAD = 0.5
SHARE = 0.5


def _level(projected: Floats) -> Floats:
    return smooth(RATE * projected[:, None], 1 - RATE, np.ones(len(projected), bool))[:, 0]
