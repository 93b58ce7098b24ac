"""The backbone: a bank of robust seasonal smoothers that needs no fit and learns from the first reading.

Each member is Taylor's double-seasonal Holt-Winters method with its error correction. Our additions: a third shape
for working and rest days, so that one weekend teaches the next; gains that start as plain averages; errors clipped
before they are learned, so that an odd day does not come back a week later; and members weighted by recent error.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.load.series import KINDS, SHUTDOWN, decay, queue_places
from plantwatch.models.stored import stored

# The share of an error that goes to the level (in a day), and to the daily, weekday and working-day shapes.
_LEVEL, _DAILY, _WEEKDAY, _WORKDAY = np.array(
    [*itertools.product((0.15, 0.7, 3.0, 15.0), (0.04, 0.15, 0.4), (0.08, 0.25), (0.0, 0.2))]
).T
_MEMBERS = len(_LEVEL)
_CLIP = 2.0  # mean absolute errors
_SHARPNESS = 20
_MEMORY_DAYS = 10
_TINY = 1e-30


@stored("load_smoothers")
@dataclass
class Smoothers:
    per_day: int
    leads: Ints
    level: Floats  # [member]
    error: Floats  # [member]: the last reading less the level and shapes
    spread: Floats  # [member]: mean absolute error
    # Rows: the daily shape, those of working days, rest days and shutdowns, and that of each kind of day.
    shapes: Floats  # [row * time of day, member]
    visits: Ints  # [row * time of day]
    pending: Floats  # [queue, (plain forecast, error, corrected forecast), member]
    moments: Floats  # [(miss * error, error squared, absolute miss), lead, member]
    slot: int = 0
    readings: int = 0
    load: float = 0.0  # the last that was gone by
    shifted_until: int = 0  # slot

    @classmethod
    def start(cls, per_day: int, leads: Ints) -> "Smoothers":
        places = (4 + KINDS) * per_day
        return cls(
            per_day,
            leads,
            np.zeros(_MEMBERS),
            np.zeros(_MEMBERS),
            np.zeros(_MEMBERS),
            np.zeros((places, _MEMBERS), np.float32),
            np.zeros(places, np.int32),
            np.full((leads.sum(), 3, _MEMBERS), np.nan, np.float32),
            np.zeros((3, len(leads), _MEMBERS)),
        )

    def places(self, clock: Ints, kind: Ints, rest: Mask) -> Ints:
        """[..., 3]: where the daily, working-day and weekday shapes keep these slots."""
        rows = np.stack([np.zeros_like(kind), np.where(kind == SHUTDOWN, 3, 1 + rest), 4 + kind], axis=-1)
        return rows * self.per_day + (clock % self.per_day)[..., None]

    def step(self, reading: float, learn: bool, now: Ints, ahead: Ints) -> tuple[float, float, Floats]:
        """Take one slot's reading (or NaN), and return the load to go by, the usual load, and the forecasts."""
        if self.slot == 0:
            self.level = np.full(_MEMBERS, reading)
        queue = queue_places(self.leads, self.slot)
        plain = self.level + self.shapes[now].sum(axis=0)
        weights = self._weights()
        usual = float(plain @ weights[-1])
        if np.isnan(reading):
            self.error = self.error * self._carry()[0] ** (1 / self.leads[0])
            reading = float((plain + self.error) @ weights[0]) if self.visits[now[0]] else self.load
        elif learn:
            self._judge(reading, self.pending[queue])
            self._learn(reading, reading - plain, now)
        else:
            self.error = reading - plain
        plain = self._plain(ahead, reading)
        known = self.visits[ahead[:, :1]] > 0
        forecasts = plain + known * self._carry() * self.error
        self.pending[queue, 0], self.pending[queue, 1], self.pending[queue, 2] = plain, self.error, forecasts
        self.pending[queue[~known[:, 0]]] = np.nan
        self.slot, self.load = self.slot + 1, reading
        return reading, usual, (forecasts * weights).sum(axis=1)

    @property
    def shifted(self) -> bool:
        return self.slot < self.shifted_until

    def mean_carry(self) -> Floats:
        """For each lead, the share of a present error that is expected to last."""
        return (self._carry() * self._weights()).sum(axis=1)

    def shape(self, ahead: Ints, reading: float) -> Floats:
        """The usual load at any coming slots."""
        return self._plain(ahead, reading) @ self._weights()[-1]

    def _plain(self, ahead: Ints, reading: float) -> Floats:
        """[slot, member]. A time of day that has never been seen gets the present reading."""
        return np.where(self.visits[ahead[:, :1]] > 0, self.level + self.shapes[ahead].sum(axis=1), reading)

    def _carry(self) -> Floats:
        """[lead, member]: how much of an error is still there after each lead."""
        prior = 0.5 ** (self.leads[:, None] * 6 / self.per_day)
        trust = self.spread + _TINY  # worth about one reading
        return np.minimum(np.maximum((self.moments[0] + prior * trust) / (self.moments[1] + trust), 0), 1)

    def _weights(self) -> Floats:
        loss = self.moments[2] + self.spread * (self.per_day / 8) + _TINY
        weights = (loss.min(axis=1, keepdims=True) / loss) ** _SHARPNESS
        return weights / weights.sum(axis=1, keepdims=True)

    def _judge(self, reading: float, issued: Floats) -> None:
        plain, error, forecast = issued.transpose(1, 0, 2)
        damped = error / (np.abs(error) + 2 * self.spread + _TINY)  # so that one odd day does not set the carry
        news = np.array([(reading - plain) * damped, error * damped, np.abs(reading - forecast)])
        self.moments *= decay(_MEMORY_DAYS * self.per_day)
        self.moments += np.where(np.isnan(news), 0, news)

    def _learn(self, reading: float, error: Floats, now: Ints) -> None:
        daily, workday, weekday = now
        self.visits[now] += 1
        days, like_days = self.visits[daily], self.visits[workday]
        if days == 1:
            self.shapes[daily] += error
            self.error = np.zeros(_MEMBERS)
            return
        self.readings += 1
        self.error = error
        self.spread = self.spread + (np.abs(error) - self.spread) / min(self.readings, 7 * self.per_day)
        limit = _CLIP * (1 + 6 / (days - 1)) * self.spread
        clipped = np.minimum(np.maximum(error, -limit), limit)
        workday_gain = np.where(_WORKDAY > 0, np.maximum(_WORKDAY, 0.8 / like_days), 0)
        self.level = self.level + np.minimum(_LEVEL / self.per_day, 0.5) * clipped
        self.shapes[workday] += workday_gain * clipped
        self.shapes[daily] += np.maximum(_DAILY, 1 / days) * (1 - workday_gain) * clipped
        self.shapes[weekday] += _WEEKDAY * clipped
