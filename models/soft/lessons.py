"""All that one fit of a soft sensor learns from."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask

NO_REGIME = -1


@dataclass
class Lessons:
    """Real samples, in order of time, and some rows that have no label."""

    tags: tuple[str, ...]
    usable: Mask  # by tag: false for one that is dead now
    edges: Ints  # of the windows
    serials: Ints  # by sample; they rise in order of arrival
    times: Ints
    y: Floats
    exact: Mask  # false where `y` only stands in for a censored result
    means: Floats  # [sample, window, tag]
    filled: Floats  # [sample, tag]: how much of it was stood in for, from 0 to 1
    modes: Ints
    regimes: Ints  # samples of one regime share a level: they are of one mode, with no confirmed shift between them
    unlabelled: Floats  # [row, window, tag], oldest first
    spacing: int  # the usual time between samples
    mode_regimes: dict[int, int]  # each mode's latest regime
    mode: int  # the one that the plant is in

    def clock(self, times: Ints) -> Floats:
        """Spacings since the latest sample."""
        return np.asarray((times - self.times[-1]) / self.spacing)

    @property
    def regime(self) -> int:
        return self.mode_regimes.get(self.mode, NO_REGIME)
