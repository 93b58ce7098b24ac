"""Matched filters for known faults that are too faint for the detector.

A filter adds up the detector's own signs along one fault's pattern. Noise mostly cancels in the sum and the fault
does not, so with a wide margin over held-out normal rows it sees more, for no more false alarms.
"""

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.fault.series import smooth

RATE = 0.08
LEAST_SPREAD = 0.05  # of a sign in normal rows, in limits
CAP = 3  # on each sign, in limits
# Between the highest held-out normal row and the limit, on a Gaussian plant and on a rough one.
MARGIN, ROUGH_MARGIN = 1.7, 2.6
ENOUGH = 0.75  # of the fault's own middling level; on a rough plant a lower limit would only bring false alarms
FEW_NORMAL = 400  # rows; fewer have not shown their highest, so the Gaussian margin grows
LEAST_MISSED = 10  # rows
LEAST_CAUGHT = 0.3  # of the held-out rows that the detector missed


def capped(loads: Floats) -> Floats:
    return np.clip(loads, -CAP, CAP)


def gains(projected: Floats) -> Floats:
    """Bounded so that it takes four rows to cross the limit."""
    return RATE * np.minimum(projected, 4)


def fit_filter(faulty: Floats, missed: Mask, normal: Floats, roughness: float) -> Floats | None:
    """Weights on capped loads, scaled so that the limit is 1. None unless it catches rows it was not fitted to."""
    if len(faint := faulty[missed]) < LEAST_MISSED:
        return None
    halves = np.array_split(faint, 2)
    caught = [_level(tried @ _weights(fitted, normal, roughness)) > 1 for fitted, tried in (halves, halves[::-1])]
    return _weights(faint, normal, roughness) if np.concatenate(caught).mean() >= LEAST_CAUGHT else None


def _weights(faint: Floats, normal: Floats, roughness: float) -> Floats:
    """The mean of the fault's rows, less what chance could make of so few, over each sign's normal variance."""
    mean, chance = faint.mean(axis=0), 2 * normal.std(axis=0) / np.sqrt(len(faint))
    weights = np.sign(mean) * np.maximum(np.abs(mean) - chance, 0) / (normal.std(axis=0) + LEAST_SPREAD) ** 2
    calm = _level(normal @ weights)
    margin = MARGIN * np.sqrt(max(FEW_NORMAL / len(normal), 1))
    least = (margin + (ROUGH_MARGIN - margin) * roughness) * max(calm.max(), 3 * calm.std(), 1e-12)
    return weights / max(least, ENOUGH * roughness * float(np.median(faint @ weights)))


def _level(projected: Floats) -> Floats:
    return smooth(RATE * projected[:, None], 1 - RATE)[:, 0]
