"""Recent rows, kept for the labels that come late."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.connectors.records import DAY
from plantwatch.daemon.monitors.fault.samples import STRETCH, Samples
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.stored import stored

WINDOW, WINDOW_ROWS = 7 * DAY, 2000  # whichever is longer, unless `label_window` is set
WHOLE_ROWS = 1024  # the newest, which are never thinned
QUIET_STRETCHES, ALARMED_STRETCHES = 64, 32  # kept of the older ones
SLACK = 8  # stretches, so that thinning is seldom needed
ONSET_WORTH = 8  # the start of an episode is what it will be known by next time


@stored("fault_history")
@dataclass
class FaultRowHistory:
    closed: Samples = field(default_factory=Samples)
    newest: Samples = field(default_factory=Samples)  # apart, so that one more row does not copy them all
    forgotten: int | None = None  # the last time that has left the window

    def add(self, rows: Samples) -> None:
        self.newest = self.newest.followed_by(rows)

    def last(self, count: int) -> Samples:
        return self.closed[-count:].followed_by(self.newest)[-count:]

    def between(self, start: int, end: int) -> Samples:
        return self.closed[self.closed.within(start, end)].followed_by(self.newest[self.newest.within(start, end)])

    def shift(self, since: int, offset: Floats) -> None:
        """Take an offset off the rows after a time."""

        def shifted(rows: Samples) -> Samples:
            rows = rows.widened(len(offset))
            values = (rows.values - offset * (rows.times > since)[:, None]).astype(np.float32)
            return Samples(rows.times, rows.serials, values, rows.over, rows.labels)

        self.closed, self.newest = shifted(self.closed), shifted(self.newest)

    def close_stretch(self, window: int | None) -> None:
        rows, self.newest = self.closed.followed_by(self.newest), Samples()
        old = int(rows.times.searchsorted(rows.times[-1] - (window or WINDOW)))
        if old := old if window else min(old, max(len(rows) - WINDOW_ROWS, 0)):
            self.forgotten, rows = int(rows.times[old - 1]), rows[old:]
        self.closed = _thinned(rows)


def _thinned(rows: Samples) -> Samples:
    if len(rows) <= WHOLE_ROWS + STRETCH * (QUIET_STRETCHES + ALARMED_STRETCHES + SLACK):
        return rows
    firsts, sizes = rows.stretches()
    older, alarmed = firsts + sizes <= len(rows) - WHOLE_ROWS, np.logical_or.reduceat(rows.over, firsts)
    places = rows.serials[firsts] // STRETCH
    lasted = np.append(0, (np.diff(places) == 1) & alarmed[:-1] & alarmed[1:])
    after_quiet = alarmed & ~np.append(False, alarmed[:-1])
    onset = after_quiet | (np.append(False, after_quiet[:-1]) & (lasted == 1))
    worth = np.where(onset, ONSET_WORTH, 1) / np.sqrt(places[-1] + 1 - places)
    keep = ~older
    # The quiet stretches have what the alarmed ones do not need.
    keep[kept := _spaced(np.flatnonzero(older & alarmed), places, worth, ALARMED_STRETCHES)] = True
    keep[_spaced(np.flatnonzero(older & ~alarmed), places, worth, QUIET_STRETCHES + ALARMED_STRETCHES - len(kept))] = (
        True
    )
    return rows[np.repeat(keep, sizes)]


def _spaced(stretches: Ints, places: Ints, worth: Floats, count: int) -> Ints:
    """Drop the stretch that leaves the smallest hole for its worth, until so many are left. The ends stay."""
    while len(stretches) > count:
        holes = places[stretches[2:]] - places[stretches[:-2]]
        stretches = np.delete(stretches, 1 + (holes * worth[stretches[1:-1]]).argmin())
    return stretches
