"""All that one fit of a soft sensor learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask

NO_REGIME = -1


@dataclass
class TrainingSet:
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

    @cached_property
    def levels(self) -> dict[int, float]:
        """Each regime's median. They are taken out first, or a wide gap between grades would dwarf all else."""
        return {int(regime): float(np.median(self.y[self.regimes == regime])) for regime in np.unique(self.regimes)}

    @cached_property
    def own_levels(self) -> Floats:
        return np.array([self.levels[regime] for regime in self.regimes.tolist()])

    @property
    def departures(self) -> Floats:
        """Each target less its regime's level. This is what the teacher learns."""
        return self.y - self.own_levels

    @property
    def spread(self) -> float:
        """Of the departures, allowing for the levels that were fitted. It is never zero."""
        shrunk = np.sqrt((len(self.y) - 1) / max(len(self.y) - len(self.levels), 1))
        if spread := self.departures.std() * shrunk:
            return float(spread)
        return float(self.y.std() if np.ptp(self.y) else 1e-3 * abs(self.y[0]) or 1e-3)

    @property
    def regime(self) -> int:
        return self.mode_regimes.get(self.mode, NO_REGIME)
