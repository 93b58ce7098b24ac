"""Adaptive conformal intervals (Gibbs and Candes, 2021): stretch the model's own so that 90 % of labels fall inside."""

import numpy as np
from scipy.special import ndtri

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.soft.model import NORMAL_90

MISS_RATE = 0.10
_GAIN = 0.005
# With few labels the model's own account is the better guide, so it counts as this many that bore it out.
_TRUST = ndtri(0.5 + (np.arange(20) + 0.5) / 40) / NORMAL_90


def stretch(scores: Floats, missed: Mask) -> float:
    """A score is a label's error over the model's half-width on its side. `missed` is as they were served."""
    rate = np.clip(MISS_RATE + _GAIN * (MISS_RATE - missed).sum(), MISS_RATE / 3, 2 * MISS_RATE)
    pooled = np.append(_TRUST, scores)
    return float(np.quantile(pooled, min(1, (1 - rate) * (1 + 1 / len(pooled)))))
