"""Stretch a model's own intervals so that 90 % of lab results fall inside."""

from statistics import NormalDist

import numpy as np

from plantwatch.models.conformal import MISS_RATE, adapted_rate, conformal_bound
from plantwatch.models.soft.lab_results import LEARNED, LabResult
from plantwatch.models.soft.model import NORMAL_90

_GAIN = 0.005
_CALIBRATED_ON = 100  # results
_WIDEST = 6  # times the median score, against 2.4 for a Gaussian: a few steps must not widen all that follows them
# With few labels the model's own account is the better guide, so it counts as this many that bore it out.
_TRUST = [NormalDist().inv_cdf(0.5 + (rank + 0.5) / 40) / NORMAL_90 for rank in range(20)]


def stretch(results: list[LabResult]) -> float:
    """A result's score is its error over the model's own half-width on that side."""
    served = [(r.measured, *r.served) for r in results if r.served and r.state == LEARNED][-_CALIBRATED_ON:]
    measured, value, below, above, stretched = np.array(served).reshape(-1, 5).T
    scores = np.abs(measured - value) / np.maximum(np.where(measured > value, above, below), 1e-30)
    rate = adapted_rate(MISS_RATE, MISS_RATE, len(scores), np.count_nonzero(scores > stretched), _GAIN)
    scores = np.append(_TRUST, np.minimum(scores, 1e4))
    bound = min(conformal_bound(scores, max(float(rate), MISS_RATE / 3)), _WIDEST * np.median(scores))
    return float(np.float32(bound))  # as it is kept with each row
