"""A meter's readings as a load on an even grid of slots."""

import math
from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY, HOUR, MINUTE, SECOND
from plantwatch.models.stored import stored

_STEPS = tuple(step for step in range(MINUTE, DAY + 1, 30 * SECOND) if DAY % step == 0)
_OWN_RATE = 0.75  # of a step; rows further apart than this each get a slot
LARGEST = 1e15  # beyond it a number is a device's code for no reading
_PLAUSIBLE = 3  # times the highest recent rate
_CATCHING_UP = 1.5  # times that rate, after a stall: the total has jumped by what the stall left out
_LONGEST_GAP = 14 * DAY
_LONGEST_HISTORY = 731 * DAY


def step_for(period: int) -> int:
    """The shortest step, from a minute to a day, that goes evenly into a day and gets a row every time."""
    return next((step for step in _STEPS if step >= 0.97 * period), DAY)


@stored("counter")
@dataclass
class Counter:
    """A running total, which may roll over, be reset, or run backwards while the site exports."""

    time: int | None = None
    total: float = math.nan
    fastest: float = 0.0  # the highest rate lately, per hour
    stalled: bool = False  # the total did not move at the last reading

    def rate(self, time: int, total: float, period: int, rollover: float | None) -> float:
        """Per hour since the last reading; NaN after a reset, or a gap, whose mean says little about now."""
        if math.isnan(total):
            return math.nan
        since, before = self.time, self.total
        self.time, self.total = time, total
        if since is None or time - since > 1.5 * period:
            return math.nan
        hours, used = (time - since) / HOUR, total - before
        plausible = _PLAUSIBLE * self.fastest * hours or math.inf
        if rollover and abs(used) > rollover / 2:
            used -= math.copysign(rollover, used)
            used = used if abs(used) <= plausible else math.nan
        elif 0 <= total < before / 2 and not -used <= plausible < math.inf:
            capacities = (base ** math.ceil(math.log(before * (1 + 1e-12), base)) for base in (10, 2))
            used = min(
                (used + size for size in capacities if used + size <= min(plausible, size / 4)), default=math.nan
            )
        catching_up, self.stalled = self.stalled and used > _CATCHING_UP * self.fastest * hours > 0, used == 0
        if not math.isnan(used):
            rate = abs(used) / hours
            self.fastest = max(self.fastest * 0.5 ** (hours / 168), min(rate, plausible / hours))
        return math.nan if catching_up else used / hours


def usable(reading: float) -> float:
    return reading if abs(reading) < LARGEST else math.nan


@stored("grid")
@dataclass
class SlotGrid:
    """Slots are a `step` apart. Rows that come faster are averaged into the slot that ends with them."""

    step: int
    time: int  # of the last slot that has closed
    first: float = 0.0  # reading of the open slot
    total: float = 0.0  # of its readings less the first, so that a stuck meter's mean is exactly its value
    squares: float = 0.0
    count: int = 0
    scatter: float = 0.0  # the variance of readings about their slot's mean

    @classmethod
    def start(cls, step: int, period: int, first_row: int) -> "SlotGrid":
        """A slow meter's slots fall on its own stamps, and a fast one's on the clock."""
        if period <= _OWN_RATE * step:
            return cls(step, (first_row - 1) // step * step)
        on_the_clock = (first_row + step // 2) // step * step
        return cls(step, (on_the_clock if abs(first_row - on_the_clock) <= step // 10 else first_row) - step)

    def middles(self, times: Ints, period: int, stamp: str | None) -> Ints:
        """The middle of the time that each slot stands for, by which its day and tariff are told."""
        row = period if self.is_fed_faster(period) else self.step
        return times - (self.step - row) // 2 + {"start": row // 2, "end": -row // 2, None: 0}[stamp]

    @property
    def per_day(self) -> int:
        return DAY // self.step

    def times(self, first: int, last: int) -> Ints:
        """Of the slots from `first` to `last`, counted from the last that has closed."""
        return self.time + self.step * np.arange(first, last + 1)

    def is_fed_faster(self, period: int) -> bool:
        """Whether rows at this period are averaged into slots."""
        return period <= _OWN_RATE * self.step

    def slots_of(self, times: Ints, period: int) -> Ints:
        """The slot that each row falls in, counted from the last that has closed."""
        return -((self.time + min(period, self.step) // 2 - times) // self.step)

    def add(self, time: int, load: float, period: int) -> list[float]:
        """The loads of the slots that this row closes, with NaN for those that had no reading."""
        slack = min(period, self.step) // 2
        ahead = -((self.time + slack - time) // self.step)
        if ahead < 1:  # a second row for a closed slot
            return []
        closed = [self._close()] if ahead > 1 else []
        if (ahead - 2) * self.step > _LONGEST_GAP:  # whole weeks are left out, so that weekdays still line up
            weeks = (ahead - 2) * self.step // (7 * DAY) - 1
            self.time, ahead = self.time + weeks * 7 * DAY, ahead - weeks * 7 * self.per_day
        closed += [self._close() for _ in range(ahead - 2)]
        if not math.isnan(load):
            self.first = self.first if self.count else load
            apart = load - self.first
            self.total, self.squares, self.count = self.total + apart, self.squares + apart * apart, self.count + 1
        if time >= self.time + self.step - slack:
            closed.append(self._close())
        return closed

    def resample(self, times: Ints, loads: Floats, old_step: int) -> Floats:
        """Loads from another grid on this one, up to its last closed slot."""
        copies = -(-old_step // self.step)
        times = (times[:, None] - self.step * np.arange(copies)).ravel()
        back, loads = (self.time - times) // self.step, np.repeat(loads, copies)
        recent = (back >= 0) & (back * self.step < _LONGEST_HISTORY)
        sums, counts = np.bincount(back[recent], loads[recent]), np.bincount(back[recent])
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)[::-1]

    def _close(self) -> float:
        mean = self.total / self.count if self.count else math.nan
        if self.count > 1:
            variance = max(self.squares / self.count - mean * mean, 0)
            self.scatter += (min(variance, 9 * self.scatter or variance) - self.scatter) / (30 if self.scatter else 1)
        self.time, self.total, self.squares, self.count = self.time + self.step, 0.0, 0.0, 0
        return self.first + mean
