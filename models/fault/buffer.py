"""The real rows that a fit learns from: few, and chosen."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.samples import ASSUMED, Samples
from plantwatch.models.fault.series import column_means
from plantwatch.models.stored import stored

NORMAL = "normal"
UNKNOWN = "unknown"  # as a label: not normal, but no example of anything

MOST_NORMAL = 2048  # rows
MOST_FAULTY, MOST_OF_A_FAULT = 4096, 720
EPISODE_ROWS, ONSET_ROWS, PIECE = 240, 48, 24  # one episode is kept as its onset and evenly spaced pieces
RECENT_SHARE = 0.25  # of the stretches, which stay however ordinary they are
KNOWN_WORTH = 4  # of a stretch that was labelled or in alarm; forgetting a false alarm brings it back


@stored("fault_label")
@dataclass(frozen=True)
class FaultLabel:
    """A label whose rows are in the buffer."""

    fault: str  # a name, NORMAL or UNKNOWN
    start: int
    end: int
    stamp: int  # its record's time: the start, or that of a work order's repair
    key: str | None
    length: int = 0  # rows that it covered


@stored("fault_buffer")
@dataclass
class Buffer:
    """The normal and faulty rows that a fit learns from, with their labels."""

    normal: Samples = field(default_factory=Samples)
    faulty: Samples = field(default_factory=Samples)
    labels: dict[int, FaultLabel] = field(default_factory=dict)  # by number; those that still have rows here
    last_number: int = 0

    def __len__(self) -> int:
        return len(self.normal) + len(self.faulty)

    @property
    def vouched_rows(self) -> int:
        return int((self.normal.labels > ASSUMED).sum())

    def faults(self) -> dict[str, list[int]]:
        """The numbers of each named fault's labels."""
        found: dict[str, list[int]] = {}
        for number, label in self.labels.items():
            if label.fault not in (NORMAL, UNKNOWN):
                found.setdefault(label.fault, []).append(number)
        return found

    def between(self, start: int, end: int) -> Samples:
        return self.normal[self.normal.within(start, end)].merged(self.faulty[self.faulty.within(start, end)])

    def add(self, label: FaultLabel, rows: Samples) -> int:
        """A label takes its rows from any earlier one. Returns its number."""
        self.last_number = number = self.last_number + 1
        self._drop(self.normal.within(label.start, label.end), self.faulty.within(label.start, label.end))
        self.labels[number] = label
        if label.fault == NORMAL:
            self.normal = _chosen(self.normal.merged(rows.labelled(number)), MOST_NORMAL)
        else:
            self.faulty = self.faulty.merged(rows[_episode_rows(rows)].labelled(number))
            self._trim_faults()
        self._forget_empty_labels()
        return number

    def withdraw(self, number: int) -> None:
        self._drop(self.normal.labels == number, self.faulty.labels == number)
        self.labels.pop(number, None)

    def assume_normal(self, rows: Samples) -> int:
        """Take the rows that no label says anything about. Returns how many."""
        free = ~np.isin(rows.serials, self.normal.serials)
        for label in self.labels.values():
            if label.fault != NORMAL:
                free &= ~rows.within(label.start, label.end)
        self.normal = _chosen(self.normal.merged(rows[free]), MOST_NORMAL)
        self._forget_empty_labels()
        return int(free.sum())

    def forget_assumed(self, since: int) -> None:
        """Drop the normal rows from a time on that no label vouches for."""
        self.normal = self.normal[(self.normal.times < since) | (self.normal.labels > ASSUMED)]

    def forget_normal_like(self, fresh: Samples, before: int) -> None:
        """Drop earlier stretches at the operating point of the fresh rows. Other points stay until they are seen."""
        if not len(self.normal):
            return
        rows = self.normal.widened(fresh.values.shape[1])
        centre = column_means(fresh.values)
        spread = np.sqrt(column_means((fresh.values - centre) ** 2))
        firsts, sizes = rows.stretches()
        apart = np.abs(_stretch_means(rows) - centre) > 3 * spread
        self.normal = rows[np.repeat(apart.any(axis=1) | (rows.times[firsts] > before), sizes)]
        self._forget_empty_labels()

    def _drop(self, normal: Mask, faulty: Mask) -> None:
        if normal.any():
            self.normal = self.normal[~normal]
        if faulty.any():
            self.faulty = self.faulty[~faulty]

    def _trim_faults(self) -> None:
        """Only the fault with the most rows ever loses any, so a rare one outlasts any number of common ones."""
        numbers = [*self.faults().values(), [n for n, label in self.labels.items() if label.fault == UNKNOWN]]
        while True:
            rows = max((np.isin(self.faulty.labels, own) for own in numbers), key=np.count_nonzero)
            excess = max(rows.sum() - MOST_OF_A_FAULT, min(len(self.faulty) - MOST_FAULTY, PIECE))
            if excess <= 0:
                return
            own = self.faulty[rows]
            self.faulty = self.faulty[~rows].merged(_chosen(own, len(own) - excess))

    def _forget_empty_labels(self) -> None:
        used = set(np.append(self.normal.labels, self.faulty.labels).tolist())
        for number in self.labels.keys() - used:
            del self.labels[number]


def _episode_rows(rows: Samples) -> Ints:
    if len(rows) <= EPISODE_ROWS:
        return np.arange(len(rows))
    onset = min(max(int(rows.over.argmax()) - 4, 0), len(rows) - ONSET_ROWS)
    starts = np.linspace(0, len(rows) - PIECE, (EPISODE_ROWS - ONSET_ROWS) // PIECE).astype(int)
    return np.union1d(onset + np.arange(ONSET_ROWS), starts[:, None] + np.arange(PIECE))


def _stretch_means(rows: Samples) -> Floats:
    firsts, known = rows.stretches()[0], ~np.isnan(rows.values)
    sums, counts = (np.add.reduceat(table, firsts, dtype=float) for table in (np.where(known, rows.values, 0), known))
    return sums / np.where(counts, counts, np.nan)


def _chosen(rows: Samples, most: int) -> Samples:
    """Drop the older of the two stretches most alike, until the rest fit. So what is rare or recent stays."""
    if len(rows) <= most:
        return rows
    firsts, sizes = rows.stretches()
    centre = column_means(rows.values)
    places = np.nan_to_num(
        (_stretch_means(rows) - centre) / (np.sqrt(column_means((rows.values - centre) ** 2)) + 1e-30)
    )
    lengths = (places**2).sum(axis=1)
    apart = lengths[:, None] + lengths - 2 * places @ places.T
    apart *= np.where(np.logical_or.reduceat(rows.over | (rows.labels > ASSUMED), firsts), KNOWN_WORTH, 1)[:, None]
    apart[np.tril_indices(len(apart))] = np.inf  # [older, newer]
    recent = np.cumsum(sizes[::-1])[::-1] <= RECENT_SHARE * most
    apart[recent] = np.inf
    keep = np.ones(len(firsts), bool)
    while sizes[keep].sum() > most and np.isfinite(nearest := apart.min(axis=1)).any():
        dropped = nearest.argmin()
        keep[dropped], apart[dropped], apart[:, dropped] = False, np.inf, np.inf
    return rows[np.repeat(keep, sizes)][-most:]
