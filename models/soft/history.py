"""The screened rows that late lab results are matched to, and what was predicted for them."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.durations import DAY
from plantwatch.models.online import LabelError
from plantwatch.models.soft.inputs.profile import FEWEST_READINGS, Profile, learn_profile
from plantwatch.models.soft.inputs.windows import window_means
from plantwatch.models.stored import stored

# When it is full, all but the newest FINE rows are averaged into COARSE ones, which widen with age.
CAPACITY, FINE, COARSE = 2560, 1024, 512
DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS = 7 * DAY, 2000
STOPPED, SETTLING, BLIND = 1, 2, 4  # flags
_GAP = 5  # steps without a row
_FILLED_ROWS = 8  # over which a sample's share of stand-ins is taken
_NOT_LEARNED = (
    (STOPPED, "plant_stopped", "it was drawn while the plant was stopped"),
    (SETTLING, "settling", "it was drawn while the plant settled after a start or a change of mode"),
    (BLIND, "no_rows", "there are no readings for the time that it was drawn"),
)


@stored("soft_history")
@dataclass
class SoftRowHistory:
    """Arrays of a fixed length, of which the first `size` entries are in use."""

    size: int = 0
    times: Ints = field(default_factory=lambda: np.zeros(CAPACITY, np.int64))  # of the last row in each entry
    counts: Ints = field(default_factory=lambda: np.ones(CAPACITY, np.int32))  # rows in each
    values: Floats = field(default_factory=lambda: np.zeros((CAPACITY, 0), np.float32))
    filled: Mask = field(default_factory=lambda: np.zeros((CAPACITY, 0), bool))
    flags: Ints = field(default_factory=lambda: np.zeros(CAPACITY, np.uint8))
    modes: Ints = field(default_factory=lambda: np.zeros(CAPACITY, np.uint8))
    # The value, the model's own half-widths below and above it, and by how much those were stretched.
    served: Floats = field(default_factory=lambda: np.zeros((CAPACITY, 4), np.float32))

    @property
    def room(self) -> int:
        return CAPACITY - self.size

    @property
    def step(self) -> int:
        """The usual time between rows lately."""
        steps = np.diff(self.times[max(self.size - 64, 0) : self.size])
        return int(np.sort(steps)[len(steps) // 2]) if len(steps) else 1

    def widen(self, tags: int) -> None:
        more = ((0, 0), (0, tags - self.values.shape[1]))
        self.values = np.pad(self.values, more, constant_values=np.nan)
        self.filled = np.pad(self.filled, more, constant_values=True)

    def append(self, times: Ints, values: Floats, filled: Mask, flags: Ints | int, modes: Ints) -> slice:
        new = slice(self.size, self.size + len(times))
        self.times[new], self.values[new], self.filled[new] = times, values, filled
        self.flags[new], self.modes[new], self.served[new] = flags, modes, np.nan
        self.size = new.stop
        return new

    def means(self, ends: Ints, edges: Ints) -> Floats:
        """Window means that end at these rising times."""
        first, last = self.times[: self.size].searchsorted((ends[0] - edges[-1], ends[-1]))
        return window_means(self.times[first : last + 1], self.values[first : last + 1], ends, edges)

    def thin(self, window: int | None, reach: int) -> None:
        """Make room. Rows within `reach` before the label window stay, since the oldest label's windows need them."""
        times, old = self.times, self.size - FINE
        first = min(int(times[:old].searchsorted(self._oldest_wanted(window) - reach)), old - 1)
        ends = np.arange(first, old)
        if len(ends) > COARSE:
            now = times[self.size - 1]
            ages = np.geomspace(now - times[first], now - times[old - 1], COARSE - 1).astype(np.int64)
            ends = np.append(times[:old].searchsorted(now - ages).clip(first, old - 1), old - 1)
            ends = ends[np.append(ends[:-1] < ends[1:], True)]
        starts, steps = np.append(first, ends[:-1] + 1), np.diff(times[:old], prepend=times[0] - 1)
        counts, merged = np.add.reduceat(self.counts[:old], starts), ends > starts

        gaps = np.logical_or.reduceat((steps > _GAP * self.step) & (self.counts[:old] == 1), starts) & merged
        flags = np.bitwise_or.reduceat(self.flags[:old], starts) | gaps * np.uint8(BLIND)
        coarse = (
            (self.values, _merged(self.values[first:old], steps[first:], ends - first)),
            (self.filled, self.filled[ends]),
            (self.served, _merged(self.served[first:old], steps[first:], ends - first)),
            (self.flags, flags),
            (self.modes, self.modes[ends]),
            (self.counts, counts),
            (self.times, times[ends]),
        )
        for array, entries in coarse:
            array[: len(ends)] = entries
            array[len(ends) : len(ends) + FINE] = array[old : self.size]
        self.size = len(ends) + FINE
        self.counts[self.size :] = 1

    def locate(self, time: int, window: int | None) -> int:
        """The entry for a sample drawn at `time`. Raises `LabelError` if there is none."""
        if self.size and time < self._oldest_wanted(window):
            raise LabelError("too_old", "it was drawn before the rows that are kept, which label_window sets")
        entry = int(self.times[: self.size].searchsorted(time, "right")) - 1
        if 0 <= entry < self.size - 1 and time > self.times[entry] and self.counts[entry + 1] > 1:
            return entry + 1
        if entry < 0 or time - self.times[entry] > _GAP * self.step:
            raise LabelError("no_rows", "there is no row at or shortly before the time that it was drawn")
        return entry

    def objection(self, entry: int) -> LabelError | None:
        """Why nothing may be learned from this entry."""
        return next((LabelError(reason, why) for flag, reason, why in _NOT_LEARNED if self.flags[entry] & flag), None)

    def filled_share(self, entry: int) -> Floats:
        """Squared, since a stand-in over a short gap is nearly as good as a reading."""
        return self.filled[max(entry + 1 - _FILLED_ROWS, 0) : entry + 1].mean(axis=0, dtype=np.float32) ** 2

    def steady_times(self, most: int) -> Ints:
        """Spread over the entries in which the plant ran steadily."""
        times = self.times[: self.size][self.flags[: self.size] == 0]
        return times[np.linspace(0, len(times) - 1, min(most, len(times))).astype(int)]

    def profile(self) -> Profile | None:
        running = self.flags[: self.size] & (STOPPED | BLIND) == 0
        recent = int(running[-FINE:].sum())
        if recent < FEWEST_READINGS or not running[-1]:
            return None
        return learn_profile(self.values[: self.size][running], ~self.filled[: self.size][running], recent)

    def _oldest_wanted(self, window: int | None) -> int:
        now = int(self.times[self.size - 1])
        if window:
            return now - window
        back = int(np.cumsum(self.counts[: self.size][::-1]).searchsorted(DEFAULT_WINDOW_ROWS, "right"))
        if back >= self.size:
            return min(now, int(self.times[0])) - DEFAULT_WINDOW
        return min(now - DEFAULT_WINDOW, int(self.times[self.size - 1 - back]))


def _merged(columns: Floats, weights: Ints, ends: Ints) -> Floats:
    """Weighted means of the runs of rows that stop at `ends`. NaN is passed over."""

    def summed(terms: Floats) -> Floats:
        totals = np.add.accumulate(terms, axis=0, out=terms).take(ends, axis=0)
        totals[1:] -= totals[:-1].copy()
        return totals

    spans, unknown = weights[:, None].astype(np.float64), np.isnan(columns)
    if not np.count_nonzero(unknown):
        return summed(columns * spans) / summed(spans)
    known = summed(~unknown * spans)
    return summed(np.where(unknown, 0, columns) * spans) / np.where(known > 0, known, np.nan)
