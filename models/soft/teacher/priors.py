"""What each of the teacher's experts believes before it has seen a label."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats

# The kernel's scales, in this order. All but the two lengths are variances, as shares of the target's.
LINEAR, CURVED, NOISE, LENGTH, DRIFT, DRIFT_LENGTH, CHANGE, REGIME = range(SCALES := 8)
LOG_SCALE_SD = np.array([1.5, 1.5, 1.5, 0.7, 1.5, 1.5, 1.5, 1.5])
CHANGE_LENGTH = 40  # label spacings over which the slopes may change
WINDOW_CORRELATION = 0.7  # between the log weights of neighbouring windows
ABSENT = -np.inf

# Most targets need no warp, and from a few labels one would be fitted to chance. So "none" has most of the prior.
SKEWS = np.linspace(-2, 2, 41)
LOG_SKEW_PRIOR = -((SKEWS / 0.8) ** 2) / 2 + 4.5 * (np.abs(SKEWS) < 1e-9)


@dataclass(frozen=True)
class Prior:
    """Scales are log-normal, and given by the mean of their logarithm.

    A feature's log weight is the sum of effects of its tag, its window and the pair. Wide effects mean that a few
    features will matter far more than the rest.
    """

    linear: float = -1.0
    curved: float = -1.0
    noise: float = -3.0
    length: float = 0.9
    drift: float = -2.5
    drift_length: float = 1.5  # in label spacings
    change: float = ABSENT  # of the slopes with time
    regime: float = -0.5  # the level of each product grade, and after each confirmed shift
    tails: float = 4  # degrees of freedom of the labels' Student-t noise
    tag_sd: float = 2.0
    window_sd: float = 2.5
    pair_sd: float = 1.0
    present: float = 1.5  # the head start of the newest window
    fading: float = 0.3  # what each older window loses
    moves: float | None = None  # the mean effect of a second set of features: how far each window is from the rest

    @property
    def log_scales(self) -> Floats:
        timeless = [self.linear, self.curved, self.noise, self.length]
        return np.array([*timeless, self.drift, self.drift_length, self.change, self.regime])


PROCESS_EXPERTS = {
    "delays": Prior(),
    "moves": Prior(moves=-1.0, tails=8),
    "changing": Prior(change=-2.5, tails=8),
    "present": Prior(present=5.0, window_sd=1.5, curved=-0.5),
}
