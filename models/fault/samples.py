"""A table of rows, as the history and the buffer hold them."""

from dataclasses import dataclass, field, replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored

STRETCH = 32  # rows are kept and dropped in stretches of this many, since a row means little without those before it

# In `Samples.labels`, for rows that no label covers.
ASSUMED = 0  # normal
UNSCREENED = -1  # assumed normal too, but not yet searched for upsets
ACCEPTED = -2  # an alarm that nobody confirmed


@stored("fault_samples")
@dataclass(frozen=True)
class Samples:
    """In order of time. Never changed in place, as a fit may be reading it."""

    times: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    serials: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # up by 1 a row, and by 2 over a gap
    values: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))  # less the drift at that time
    over: Mask = field(default_factory=lambda: np.empty(0, bool))  # the limit, as judged at the time
    labels: Ints = field(default_factory=lambda: np.empty(0, np.int32))  # the number of the label that covers it

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Ints | Mask) -> "Samples":
        return Samples(self.times[rows], self.serials[rows], self.values[rows], self.over[rows], self.labels[rows])

    @property
    def follows(self) -> Mask:
        return np.diff(self.serials, prepend=self.serials[:1]) == 1

    def within(self, start: int, end: int) -> Mask:
        return (self.times >= start) & (self.times <= end)

    def stretches(self) -> tuple[Ints, Ints]:
        """The first row of each, and its number of rows."""
        return np.unique(self.serials // STRETCH, return_index=True, return_counts=True)[1:]

    def labelled(self, label: int) -> "Samples":
        return replace(self, labels=np.full(len(self), label, np.int32))

    def widened(self, tags: int) -> "Samples":
        """With no readings for tags that appeared later."""
        if (extra := tags - self.values.shape[1]) <= 0:
            return self
        return replace(self, values=np.pad(self.values, ((0, 0), (0, extra)), constant_values=np.nan))

    def followed_by(self, later: "Samples") -> "Samples":
        one, other = self.widened(later.values.shape[1]), later.widened(self.values.shape[1])
        return Samples(*(np.concatenate([getattr(one, name), getattr(other, name)]) for name in _COLUMNS))

    def merged(self, other: "Samples") -> "Samples":
        """Where both have a row, this one's is kept."""
        both = self.followed_by(other)
        return both[np.unique(both.serials, return_index=True)[1]]


_COLUMNS = tuple(Samples.__dataclass_fields__)
