"""The detector's out-of-sample record on this plant, from which its next limits are set."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import PLANT_CHANNELS, TAG_CHANNELS
from plantwatch.models.row_history import RowHistory
from plantwatch.models.stored import stored

KEPT = 128  # stretches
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
    """Where each channel stood after each recent stretch, in its sign's own units, and whether that was normal."""

    stretches: RowHistory = field(default_factory=RowHistory)  # by the time of the first row

    def add(self, start: int, end: int, peaks: Floats, columns: Ints, tags: int, quiet: bool, moved: bool) -> None:
        row = np.full((1, _width(tags)), np.nan, np.float16)
        row[0, channel_places(columns)] = peaks
        self.stretches.widen("peaks", _width(tags))
        self.stretches.append(
            np.array([start]),
            end=np.array([end]),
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

    def normal_until(self, time: int, tags: int) -> tuple[Floats, Mask]:
        """[stretch, channel], and whether each stretch was in alarm or at a new operating point at the time."""
        if not len(self.stretches):
            return np.empty((0, _width(tags))), np.empty(0, bool)
        self.stretches.widen("peaks", _width(tags))
        chosen = self.stretches["normal"] & (self.stretches.times <= time)
        return self.stretches["peaks"][chosen].astype(float), self.stretches["upset"][chosen]
