"""Tell a meter's readings from its spikes and from a value that has stuck, by what this meter has done before."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial

from plantwatch.models.forecast.series import slots_in
from plantwatch.models.stored import stored

_DAYS = 14
_WILD = 2.5  # times a day's largest jump
_ABSURD = 10  # times the limit for a spike
_COMMON = 0.01  # of readings; more spikes than this are how the load behaves
_LONGEST_REST_DAYS = 16  # a works holiday


class ReadingQuality(IntEnum):
    GOOD = 0
    HELD = 1  # repeated for longer than usual: taken as the present load, but not learned
    MISSING = 2
    SPIKE = 3
    FROZEN = 4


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

    def check(self, reading: float, previous: float) -> ReadingQuality:
        """`previous` is the load one slot ago, estimated if it was not read, and NaN at the start."""
        if math.isnan(reading):
            return ReadingQuality.MISSING
        stuck = self._stuck(reading)
        if stuck == ReadingQuality.FROZEN:
            return stuck
        jump = 0.0 if math.isnan(previous) else reading - previous
        if self._spike(reading, jump):
            return ReadingQuality.SPIKE
        if stuck == ReadingQuality.GOOD:
            self._learn(reading, abs(jump))
        self.suspects = 0
        return stuck

    def _stuck(self, reading: float) -> ReadingQuality:
        frozen_after = max(slots_in(1, self.per_day), 6, 3 * self.usual_run)
        if reading != self.last:
            if self.run >= frozen_after and self.last not in self.rests:
                self.rests.append(self.last)  # a fault seldom sticks twice at one value
            elif self.last not in self.rests:
                self.usual_run = max(self.usual_run, self.run)
            self.usual_run = max(self.usual_run * (1 - 0.01 / self.per_day), 2.0)
            self.last, self.run = reading, 0
        self.run += 1
        if reading == 0 and self.readings < 8 * self.per_day and reading not in self.rests:
            self.rests.append(reading)  # nights and weekends may well be zero, until a week has shown otherwise
        if reading in self.rests:
            return ReadingQuality.FROZEN if self.run > _LONGEST_REST_DAYS * self.per_day else ReadingQuality.GOOD
        if self.run >= frozen_after:
            return ReadingQuality.FROZEN
        return ReadingQuality.HELD if self.run > self.usual_run + 1 else ReadingQuality.GOOD

    def _spike(self, reading: float, jump: float) -> bool:
        if self.readings < 3:
            return False
        span = self.highest - self.lowest
        if self.usual_jump > 0:
            outside = not self.lowest - span / 2 <= reading <= self.highest + span / 2
            limit = max(self.usual_jump, self.days[-1][0]) * (1 if outside else _WILD)
        else:
            limit = 4 * max(span, abs(self.lowest), abs(self.highest)) or math.inf
        if abs(jump) <= limit:
            return False
        side = 1 if jump > 0 else -1
        self.suspects = self.suspects + side if self.suspects * side > 0 else side
        if abs(jump) <= _ABSURD * limit:
            self.doubted += 1
            if self.doubted > _COMMON * self.per_day:  # or the limit would never learn of the jumps that it keeps out
                self.days[-1][0] = max(self.days[-1][0], limit)
            return abs(self.suspects) < 2  # what stays is a step in the load
        return abs(self.suspects) < 4 or (self.run > 1 and reading != 0)  # but not an error code, such as 65535

    def _learn(self, reading: float, jump: float) -> None:
        if self.readings % max(self.per_day, 24) == 0:
            if self.days:
                jumps, lows, highs = zip(*self.days)
                self.usual_jump, self.lowest, self.highest = sorted(jumps)[len(jumps) * 3 // 4], min(lows), max(highs)
            self.days.append([0.0, reading, reading])
            self.doubted = 0
        today = self.days[-1]
        today[:] = max(today[0], jump), min(today[1], reading), max(today[2], reading)
        self.lowest, self.highest = min(self.lowest, reading), max(self.highest, reading)
        self.readings += 1
