"""The backbone: a bank of robust seasonal smoothers that needs no fit and learns from the first reading.

Each member is a double-seasonal Holt-Winters model with an error correction, after Taylor. Our additions: a third
shape for working and rest days, so that one weekend teaches the next; gains that start as plain averages; errors
clipped before they are learned, so that an odd day does not come back a week later; and members weighted by their
recent error.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.delay import queue_places
from plantwatch.models.forecast.series import KINDS, SHUTDOWN, Days, decay
from plantwatch.models.stored import stored

# Gains are the share of an error that is learned; the level's is for a whole day. A clip is in mean absolute errors.
_LEVELS = (0.07, 0.4, 3.0)
_SHAPES = ((0.04, 0.05), (0.3, 0.2))  # the daily shape's gain, and that of the sort of day
_WEEKDAYS = ((0.03, 0, 1.3), (0.03, 0, 3.0), (0.15, 0, 1.5), (0.25, 1, 2.5))  # gain, whether it starts high, clip
_WEEKS = [*itertools.product(_WEEKDAYS, (5, 6)), *itertools.product(_WEEKDAYS[:2], (7,))]  # with working days a week
_LEVEL, _DAILY, _SORT, _KIND, _QUICK, _CLIP, _WORKING_DAYS = np.array(
    [(level, *shape, *weekday, days) for level, shape, (weekday, days) in itertools.product(_LEVELS, _SHAPES, _WEEKS)]
).T
_MEMBERS = len(_LEVEL)
# [sort of day, other sort, member]: whether they are alike in the member's week.
_ALIKE = np.array([[(a > _WORKING_DAYS - 5) == (b > _WORKING_DAYS - 5) for b in range(3)] for a in range(3)])
_FIRST_KIND = 4  # the row of Monday's shape
_OFFSIDE = 3.0  # mean absolute errors
_REWEIGHINGS = 8  # a day
_SHARPNESS = 30
_MEMORY_DAYS = 10
_TINY = 1e-30


@stored("load_smoothers")
@dataclass
class Smoothers:
    per_day: int
    leads: Ints
    # Rows: the daily shape, that of each sort of day, and that of each kind of day.
    shapes: Floats  # [row * time of day, member]
    visits: Ints  # [row * time of day]
    pending: Floats  # [queue, (plain forecast, error, corrected forecast), member]
    moments: Floats  # [(miss * error, error squared, absolute miss), lead, member]
    weights: Floats  # [lead, member]
    carry: Floats  # [lead, member]: how much of an error is still there after the lead
    level: Floats = field(default_factory=lambda: np.zeros(_MEMBERS))
    error: Floats = field(default_factory=lambda: np.zeros(_MEMBERS))  # the last reading less the level and shapes
    spread: Floats = field(default_factory=lambda: np.zeros(_MEMBERS))  # the mean absolute error
    slot: int = 0
    readings: int = 0  # since the first day
    load: float = 0.0  # the last that was gone by
    offside: int = 0  # readings in a row that were far above the slowest member's expectation; negative for below
    calm_spread: Floats = field(default_factory=lambda: np.zeros(_MEMBERS))  # before them
    shifted_until: int = 0  # slot

    @classmethod
    def start(cls, per_day: int, leads: Ints) -> "Smoothers":
        places = (_FIRST_KIND + KINDS) * per_day
        return cls(
            per_day,
            leads,
            np.zeros((places, _MEMBERS), np.float32),
            np.zeros(places, np.int32),
            np.full((leads.sum(), 3, _MEMBERS), np.nan, np.float32),
            np.zeros((3, len(leads), _MEMBERS)),
            np.full((len(leads), _MEMBERS), 1 / _MEMBERS),
            np.ones((len(leads), _MEMBERS)),
        )

    def places(self, days: Days) -> Ints:
        """[slot, 3]: where the daily shape, and those of its sort and kind of day, keep each slot."""
        rows = np.stack([np.zeros_like(days.kind), 1 + days.rest, _FIRST_KIND + days.kind], axis=-1, dtype=int)
        return rows * self.per_day + (days.clock % self.per_day)[:, None]

    def step(self, reading: float, learn: bool, now: Ints, ahead: Ints) -> tuple[float, float, Floats, Mask]:
        """Take one slot's reading (or NaN).

        Returns the load to go by, the usual load, the forecasts, and which are for a time of day never yet seen.
        """
        if self.slot == 0:
            self.level = np.full(_MEMBERS, reading)
        if self.slot % max(self.per_day // _REWEIGHINGS, 1) == 0:
            self._reweigh()
        queue = queue_places(self.leads, self.slot)
        issued, plain = self.pending[queue], self._expected(now[None])[0]
        usual = float(plain @ self.weights[-1])
        if reading != reading:
            self.error = self.error * self.carry[0] ** (1 / self.leads[0])
            reading = float((plain + self.error) @ self.weights[0]) if self.visits[now[0]] else self.load
        elif learn:
            self._judge(reading, issued)
            self._learn(reading, reading - plain, *now.tolist())
        else:
            self.error = reading - plain
        plain = self._expected(ahead)
        forecasts = plain + self.carry * self.error
        issued[:, 0], issued[:, 1], issued[:, 2] = plain, self.error, forecasts
        self.pending[queue] = issued
        if (unseen := self.visits[ahead[:, 0]] == 0).any():
            forecasts[unseen], self.pending[queue[unseen]] = reading, np.nan
        self.slot, self.load = self.slot + 1, reading
        return reading, usual, np.vecdot(forecasts, self.weights), unseen

    def forget_error(self) -> None:
        self.error = np.zeros(_MEMBERS)

    @property
    def shifted(self) -> bool:
        return self.slot < self.shifted_until

    def mean_carry(self) -> Floats:
        """For each lead, the share of a present error that is expected to last."""
        return (self.carry * self.weights).sum(axis=1)

    def shape(self, places: Ints) -> Floats:
        """The usual load at any coming slots, or the present load for a time of day that has never been seen."""
        return np.where(self.visits[places[:, 0]] > 0, self._expected(places) @ self.weights[-1], self.load)

    def _expected(self, places: Ints) -> Floats:
        """[slot, member]."""
        expected, kinds = self.level + self.shapes[places].sum(axis=1), places[:, 2]
        if max(kinds.tolist()) >= (shutdown := (_FIRST_KIND + SHUTDOWN) * self.per_day):
            # Until a shutdown has been seen, it is taken to be like the quiet hours of a rest day.
            unmet, rows = (
                (kinds >= shutdown) & (self.visits[kinds] == 0),
                self.shapes.reshape(-1, self.per_day, _MEMBERS),
            )
            quiet = np.sort(rows[0] + rows[3], axis=0)[self.per_day // 4]
            expected[unmet] = np.minimum(expected[unmet], self.level + quiet)
        return expected

    def _reweigh(self) -> None:
        prior, trust = 0.5 ** (self.leads[:, None] * 6 / self.per_day), self.spread + _TINY  # about one reading's worth
        self.carry = np.clip((self.moments[0] + prior * trust) / (self.moments[1] + trust), 0, 1)
        loss = self.moments[2] + self.spread * (self.per_day / 8) + _TINY
        weights = (loss.min(axis=1, keepdims=True) / loss) ** _SHARPNESS
        self.weights = weights / weights.sum(axis=1, keepdims=True)

    def _judge(self, reading: float, issued: Floats) -> None:
        plain, error, forecast = issued.astype(np.float64).transpose(1, 0, 2)
        damped = error / (np.abs(error) + (2 * self.spread + _TINY))  # so that one odd day does not set the carry
        news = np.array([(reading - plain) * damped, error * damped, np.abs(reading - forecast)])
        self.moments *= decay(_MEMORY_DAYS * self.per_day)
        np.add(self.moments, news, out=self.moments, where=news == news)

    def _learn(self, reading: float, error: Floats, daily: int, sort: int, kind: int) -> None:
        shapes, visits, per_day = self.shapes, self.visits, self.per_day
        visits[kind] += 1
        if kind >= (_FIRST_KIND + SHUTDOWN) * per_day and visits[daily]:  # it says nothing about other days
            unexplained = reading - self.level - shapes[[daily, sort, kind]].sum(axis=0)
            shapes[kind] += max(0.3, 1 / visits[kind]) * unexplained
            self.error = error
            return
        visits[daily] += 1
        visits[sort] += 1
        if (days := int(visits[daily])) == 1:
            shapes[daily] += error
            self.error = np.zeros(_MEMBERS)
            return
        self.readings += 1
        self.error = error = self._follow_step(error)
        self.spread = self.spread + (np.abs(error) - self.spread) / min(self.readings, 7 * per_day)
        limit = _CLIP * (1 + 6 / (days - 1)) * (self.calm_spread if self.offside else self.spread)
        clipped = np.minimum(np.maximum(error, -limit), limit)

        sorts, alike = slice(per_day + daily, _FIRST_KIND * per_day, per_day), _ALIKE[sort // per_day - 1]
        like_days = visits[sorts] @ alike
        if visits[sort] == 1:  # the first day of its sort is no outlier, however it looks
            shapes[sorts] += alike * (like_days == 1) * 0.9 * error
            clipped = clipped * (like_days > 1)
        self.level = self.level + np.minimum(_LEVEL / per_day, 0.5) * clipped
        of_sort = np.maximum(0.8 / like_days, _SORT) * (_WORKING_DAYS < 7) * clipped
        rest = clipped - of_sort
        of_kind = _QUICK * np.maximum(_KIND, 0.8 / int(visits[kind])) * rest
        shapes[sorts] += alike * of_sort
        shapes[daily] += np.maximum(_DAILY, 1 / days) * (rest - of_kind)
        shapes[kind] += of_kind + _KIND * (1 - _QUICK) * clipped

    def _follow_step(self, error: Floats) -> Floats:
        """A whole day far to one side is a step in the level, which clipped errors would take weeks to follow."""
        if self.readings < 7 * self.per_day:
            return error
        if not self.offside:
            self.calm_spread = self.spread
        apart = float(error[0])
        side = (apart > 0) - (apart < 0) if abs(apart) > _OFFSIDE * self.calm_spread[0] else 0
        self.offside = self.offside + side if self.offside * side > 0 else side
        if abs(self.offside) < max(self.per_day, 3):
            return error
        self.level, self.spread = self.level + error, self.calm_spread
        self.offside, self.shifted_until = 0, self.slot + self.per_day
        return np.zeros(_MEMBERS)
