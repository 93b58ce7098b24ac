"""What each of the teacher's experts believes before it has seen a label."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats

# The kernel's scales, in this order. All but the two lengths are variances, as shares of the target's.
LINEAR, CURVED, NOISE, LENGTH, DRIFT, DRIFT_LENGTH, CHANGE, CREEP, REGIME = range(SCALES := 9)
LOG_SCALE_SD = np.array([1.5, 1.5, 1.5, 0.7, 1.5, 1.5, 1.5, 2.0, 2.0])
CHANGE_LENGTH = 40  # label spacings over which the slopes may change
CREEP_LENGTH = 30  # the same for the level, which creeps smoothly, so that a trend carries on
WINDOW_CORRELATION = 0.7  # between the log weights of neighbouring windows
ABSENT = -np.inf

FREEDOMS = np.array([2.5, 4, 8, 40])  # of the labels' Student-t noise, each as likely as the others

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
    creep: float = -3.5  # of the level, far slower than its drift
    regime: float = 0.0  # the level of each product grade, and after each confirmed shift
    tag_sd: float = 2.0
    window_sd: float = 2.5
    pair_sd: float = 1.0
    present: float = 1.5  # the head start of the newest window
    fading: float = 0.3  # what each older window loses
    moves: float | None = None  # the mean effect of a second set of features: how far each window is from the rest

    @property
    def log_scales(self) -> Floats:
        timeless = [self.linear, self.curved, self.noise, self.length]
        return np.array([*timeless, self.drift, self.drift_length, self.change, self.creep, self.regime])


PROCESS_EXPERTS = {
    "delays": Prior(),
    "moves": Prior(moves=-0.5, linear=-0.5, tag_sd=2.3, pair_sd=1.3),
    "changing": Prior(change=-1.5, curved=-1.5, length=1.1, drift=-2.0, tag_sd=1.5, pair_sd=0.8, present=0.5),
    "present": Prior(present=5.0, window_sd=1.5, tag_sd=1.5, curved=-0.3, length=0.7, noise=-2.5),
}
