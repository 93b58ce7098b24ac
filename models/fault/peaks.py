"""The detector's out-of-sample record on this plant, from which its next limits are set."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import PLANT_CHANNELS, TAG_CHANNELS
from plantwatch.models.fault.detection.trends import BLOCK, block_means
from plantwatch.models.fault.samples import STRETCH, Samples
from plantwatch.models.fault.series import with_gaps
from plantwatch.models.row_history import RowHistory
from plantwatch.models.stored import stored

KEPT = 128  # stretches
BLOCKS = STRETCH // BLOCK
_SLACK = 16


def channel_places(columns: Ints) -> Ints:
    """Where a detector on these columns has its channels in the record. A new tag's come at the end."""
    of_tags = len(PLANT_CHANNELS) + len(TAG_CHANNELS) * columns + np.arange(len(TAG_CHANNELS))[:, None]
    return np.append(of_tags, np.arange(len(PLANT_CHANNELS)))


def _width(tags: int) -> int:
    return len(PLANT_CHANNELS) + len(TAG_CHANNELS) * tags


@stored("fault_peak_record")
@dataclass
class PeakRecord:
    """Where each channel stood after each recent stretch, in its sign's own units, and whether that was normal.

    It also holds the stretches' block means, from which the limits on trends are set.
    """

    stretches: RowHistory = field(default_factory=RowHistory)  # by the time of the first row

    def add(self, rows: Samples, peaks: Floats, columns: Ints, quiet: bool, moved: bool) -> None:
        tags, number = rows.values.shape[1], int(rows.serials[0]) // STRETCH
        means = block_means(rows.serials, rows.values, number * BLOCKS, BLOCKS)
        row = np.full((1, _width(tags)), np.nan, np.float16)
        row[0, channel_places(columns)] = peaks
        self._widen(tags)
        self.stretches.append(
            rows.times[:1],
            end=rows.times[-1:],
            number=np.array([number]),
            means=means.T.reshape(1, -1).astype(np.float32),
            peaks=row,
            normal=np.array([quiet]),
            upset=np.array([moved or not quiet]),
        )
        if len(self.stretches) > KEPT + _SLACK:
            self.stretches.keep(slice(-KEPT, None))

    def mark(self, start: int, end: int, normal: bool) -> None:
        """Every stretch that has a row from one time to the other."""
        if len(self.stretches):
            self.stretches["normal"][(self.stretches.times <= end) & (self.stretches["end"] >= start)] = normal

    def covers(self, time: int) -> bool:
        return len(self.stretches) > 0 and time >= self.stretches.times[0]

    def normal_until(self, time: int, tags: int) -> tuple[Floats, Mask]:
        """[stretch, channel], and whether each stretch was in alarm or at a new operating point at the time."""
        if not len(self.stretches):
            return np.empty((0, _width(tags))), np.empty(0, bool)
        chosen = self._normal(time, tags)
        return self.stretches["peaks"][chosen].astype(float), self.stretches["upset"][chosen]

    def normal_means(self, time: int, tags: int) -> Floats:
        """[block, tag], with NaN between stretches that do not follow each other."""
        if not len(self.stretches) or not (chosen := self._normal(time, tags)).any():
            return np.empty((0, tags))
        means, _ = with_gaps(
            self.stretches["means"][chosen], np.diff(self.stretches["number"][chosen], prepend=0) == 1, 1
        )
        return means.reshape(-1, tags, BLOCKS).transpose(0, 2, 1).reshape(-1, tags)

    def _normal(self, time: int, tags: int) -> Mask:
        self._widen(tags)
        return self.stretches["normal"] & (self.stretches.times <= time)

    def _widen(self, tags: int) -> None:
        self.stretches.widen("peaks", _width(tags))
        self.stretches.widen("means", BLOCKS * tags)
