"""Tell a meter's readings from its spikes and from a value that has stuck, by what this meter has done before."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any

from plantwatch.models.forecast.resting import RestingHours
from plantwatch.models.forecast.series import Moment, slots_in
from plantwatch.models.stored import stored

_DAYS = 14
_WILD = 2.5  # times a day's largest jump
_ABSURD = 10  # times the limit for a spike
_COMMON = 0.01  # of readings; more spikes than this are how the load behaves
_LONGEST_REST_DAYS = 16  # a works holiday
_OUT_OF_HOURS = 3  # hours, and readings, at rest when the load is usually not, before the meter counts as stuck
_PLAUSIBLE = 3  # times the largest load so far, or the level that the site has set an alert at
# What devices send for no reading: all nines, or the end of an integer's range, with the decimal point anywhere.
_CODES = (*(10**digits - 1 for digits in range(3, 11)), *(2**bits - n for bits in (15, 16, 31, 32) for n in (0, 1)))
ERROR_CODES = frozenset(
    sign * code / 10**point for code in _CODES for point in range(4) for sign in (1, -1) if code / 10**point > 99
)


class ReadingQuality(IntEnum):
    GOOD = 0
    HELD = 1  # repeated for longer than usual: taken as the present load, but not learned
    MISSING = 2
    SPIKE = 3  # set aside by the model, but it may be a real load, so it counts for limits and peaks
    FROZEN = 4
    IMPLAUSIBLE = 5  # an error code, or far beyond anything that this site could draw


@dataclass(frozen=True)
class MeterKind:
    """What is known of a meter beyond its readings."""

    counts: bool = False  # the load is the rise of a running total, so none at all is a total that has stuck
    reading_per_load: float = 1.0
    alert_level: float = 0.0  # the highest load that the settings speak of

    def is_code(self, load: float) -> bool:
        return round(load * self.reading_per_load, 3) in ERROR_CODES


@stored("load_screen")
@dataclass
class MeterScreen:
    per_day: int
    readings: int = 0  # that were good
    # For each recent day of good readings, the latest last: its largest jump, and its lowest and highest load.
    days: deque[list[float]] = field(default_factory=partial(deque, maxlen=_DAYS))
    usual_jump: float = 0.0  # the upper quartile of whole days' largest jumps
    lowest: float = math.inf
    highest: float = -math.inf
    suspects: int = 0  # in a row; negative when they are below the load
    doubted: int = 0  # readings today
    last: float = math.nan
    run: int = 0  # readings equal to `last`
    usual_run: float = 2.0
    rests: deque[float] = field(default_factory=partial(deque, maxlen=8))  # values at which this load really stays
    resting: RestingHours | None = None
    out_of_hours: int = 0  # readings of this run that came at a time when the load is usually not at rest
    largest: float = 0.0  # load in size, with a half-life of a year

    def check(self, reading: float, previous: float, moment: Moment, meter: MeterKind) -> ReadingQuality:
        """`previous` is the load one slot ago, estimated if it was not read, and NaN at the start."""
        if math.isnan(reading):
            return ReadingQuality.MISSING
        stuck = self._stuck(reading, moment)
        if stuck == ReadingQuality.FROZEN:
            return stuck
        jump = 0.0 if math.isnan(previous) else reading - previous
        if self._spike(reading, jump, coded := meter.is_code(reading)):
            return ReadingQuality.SPIKE if self.plausible(reading, meter) and not coded else ReadingQuality.IMPLAUSIBLE
        if stuck == ReadingQuality.GOOD:
            self._learn(reading, abs(jump))
        self.suspects = 0
        return stuck

    def plausible(self, reading: float, meter: MeterKind) -> bool:
        """Whether it may be a real load, however far it is from the last."""
        if meter.is_code(reading) and not self.lowest <= reading <= self.highest:
            return False
        return abs(reading) <= _PLAUSIBLE * max(self.largest, meter.alert_level)

    def in_range(self, reading: Any) -> Any:
        """Whether a load, or each of an array, is within half the recent range of that range."""
        margin = (self.highest - self.lowest) / 2
        return (self.lowest - margin <= reading) & (reading <= self.highest + margin)

    def _stuck(self, reading: float, moment: Moment) -> ReadingQuality:
        frozen_after = max(slots_in(1, self.per_day), 6, 3 * self.usual_run)
        if reading != self.last:
            if self.run >= frozen_after and self.last not in self.rests:
                self.rests.append(self.last)  # a fault seldom sticks twice at one value
            elif self.last not in self.rests:
                self.usual_run = max(self.usual_run, self.run)
            self.usual_run = max(self.usual_run * (1 - 0.01 / self.per_day), 2.0)
            self.last, self.run, self.out_of_hours = reading, 0, 0
        self.run += 1
        if reading == 0 and self.readings < self.per_day and reading not in self.rests:
            self.rests.append(reading)  # the nights may well be zero, until a day has shown otherwise
        self.resting = self.resting or RestingHours.start(self.per_day)
        at_rest = reading in self.rests
        self.out_of_hours += at_rest and self.resting.usually_busy(moment)
        if self.out_of_hours <= 2 * self.per_day and self.run <= 3 * self.per_day:  # a long outage teaches nothing
            self.resting.learn(moment, busy=not at_rest and self.run == 1)
        if at_rest:
            patience = max(slots_in(_OUT_OF_HOURS, self.per_day), _OUT_OF_HOURS)
            if self.out_of_hours >= patience or self.run > _LONGEST_REST_DAYS * self.per_day:
                return ReadingQuality.FROZEN
            return ReadingQuality.HELD if 2 * self.out_of_hours > patience else ReadingQuality.GOOD
        if self.run >= frozen_after:
            return ReadingQuality.FROZEN
        first_zero = reading == 0 and self.readings > 0 and not self.in_range(0)
        return ReadingQuality.HELD if first_zero or self.run > self.usual_run + 1 else ReadingQuality.GOOD

    def _spike(self, reading: float, jump: float, coded: bool) -> bool:
        if self.readings < 3:
            return coded and jump != 0
        span = self.highest - self.lowest
        if self.usual_jump > 0:
            limit = max(self.usual_jump, self.days[-1][0]) * (_WILD if self.in_range(reading) else 1)
        else:
            limit = 4 * max(span, abs(self.lowest), abs(self.highest)) or math.inf
        if abs(jump) <= limit:
            return False
        if coded:
            return True
        side = 1 if jump > 0 else -1
        self.suspects = self.suspects + side if self.suspects * side > 0 else side
        if abs(jump) <= _ABSURD * limit:
            self.doubted += 1
            if self.doubted > _COMMON * self.per_day:  # or the limit would never learn of the jumps that it keeps out
                self.days[-1][0] = max(self.days[-1][0], limit)
            return abs(self.suspects) < 2  # what stays is a step in the load
        return abs(self.suspects) < 4 or (self.run > 1 and reading != 0)  # but not some other error code

    def _learn(self, reading: float, jump: float) -> None:
        if self.readings % max(self.per_day, 24) == 0:
            if self.days:
                jumps, lows, highs = zip(*self.days)
                self.usual_jump, self.lowest, self.highest = sorted(jumps)[len(jumps) * 3 // 4], min(lows), max(highs)
            self.days.append([0.0, reading, reading])
            self.doubted, self.largest = 0, self.largest * 0.5 ** (1 / 365)
        today = self.days[-1]
        today[:] = max(today[0], jump), min(today[1], reading), max(today[2], reading)
        self.lowest, self.highest = min(self.lowest, reading), max(self.highest, reading)
        self.largest, self.readings = max(self.largest, abs(reading)), self.readings + 1
