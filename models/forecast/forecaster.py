"""One meter's forecasts: screen each reading, step the backbone, ask the experts, blend them and add bands."""

import math
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.bands import Bands
from plantwatch.models.forecast.blend import Blend
from plantwatch.models.forecast.features import REACH_DAYS
from plantwatch.models.forecast.panel import Panel
from plantwatch.models.forecast.scorecard import HorizonScorecard
from plantwatch.models.forecast.screening import MeterScreen, ReadingQuality
from plantwatch.models.forecast.series import Days, LoadHistory, Series, queue_places, slots_in
from plantwatch.models.forecast.smoothing import Smoothers
from plantwatch.models.stored import stored

BACKBONE = "smoothing"
PRETRAINED = "pretrained"


@dataclass(frozen=True)
class SlotReadings:
    """New slots, one after another. The very first must have a reading."""

    load: Floats  # NaN where there is none
    others: Floats  # as in `LoadHistory`
    outlook: Floats


@stored("load_issued")
@dataclass(frozen=True)
class Issued:
    """What was made of each slot."""

    quality: Ints
    load: Floats  # the reading, or its estimate
    age: Ints  # slots since a reading that could be used
    stuck: Ints  # slots since the meter's value last changed
    readings: Ints  # that had been learned
    forecasts: Floats  # [slot, (value, low, high), lead]
    curves: Floats  # [slot, (value, low, high), point]
    naive: Mask  # [slot, lead]: the target's time of day had not been seen yet
    novel: Mask  # [slot, lead]: the target is the first holiday or shutdown that has been met
    behind: Mask  # [slot, lead]: a naive method has lately done better
    shifted: Mask  # the level has stepped within the last day
    unforeseen: Mask  # [slot, lead]: no weather forecast covered the target

    def __getitem__(self, part: slice | Ints) -> "Issued":
        return Issued(**{name: column[part].copy() for name, column in vars(self).items()})

    def followed_by(self, later: "Issued") -> "Issued":
        return Issued(**{name: np.concatenate([column, getattr(later, name)]) for name, column in vars(self).items()})


@stored("load_guest")
@dataclass(frozen=True)
class PretrainedForecast:
    """A path that a pretrained model forecast from some earlier slot."""

    slot: int  # of `path[0]`, which is the load then
    path: Floats


@stored("load_forecaster")
@dataclass
class Forecaster:
    per_day: int
    leads: Ints  # rising
    names: tuple[str, ...]  # of the experts, the backbone first
    history: LoadHistory
    screen: MeterScreen
    smoothers: Smoothers
    blend: Blend
    bands: Bands
    scorecard: HorizonScorecard
    guest: PretrainedForecast | None = None
    age: int = 0
    special_readings: list[int] = field(default_factory=lambda: [0, 0])  # on holidays, and on shutdown days
    behind: Mask = field(default_factory=lambda: np.zeros(1, bool))
    last: Issued | None = None

    @classmethod
    def start(cls, per_day: int, leads: Ints, experts: tuple[str, ...]) -> "Forecaster":
        names = (BACKBONE, *experts)
        return cls(
            per_day,
            leads,
            names,
            LoadHistory.empty(len(leads)),
            MeterScreen(per_day),
            Smoothers.start(per_day, leads),
            Blend.start(per_day, leads, len(names)),
            Bands.start(per_day, leads),
            HorizonScorecard.start(per_day, leads),
        )

    @property
    def slots(self) -> int:
        """How many have been taken."""
        return self.smoothers.slot

    @property
    def reach(self) -> int:
        """How many slots of history `take` looks at."""
        return min(len(self.history), self._furthest)

    @property
    def _furthest(self) -> int:
        return REACH_DAYS * self.per_day + int(self.leads[-1])

    def present(self, panel: Panel | None) -> Mask:
        """Which experts have a say."""
        having = {BACKBONE, *(panel.experts if panel else ()), *([PRETRAINED] if self.guest else [])}
        return np.array([name in having for name in self.names])

    def shares(self, panel: Panel | None) -> Floats:
        """[lead, expert]: each one's weight."""
        return self.blend.shares(self.present(panel))

    def drifting(self, times: float) -> bool:
        """Whether the last day's misses at some lead were that many times those of the days before."""
        return bool((self.scorecard.last_day() > times * self.bands.overall + 1e-9).any())

    def take(
        self,
        readings: SlotReadings,
        days: Days,
        panel: Panel | None,
        points: Ints,
        capacity: int,
        only: str | None = None,
    ) -> Issued:
        """`days` starts `reach` slots before the readings, and ends a longest lead after them.

        A curve is made through the leads in `points`, and `capacity` slots are kept, or as many as features need.
        With `only`, that expert alone serves wherever it has an opinion.
        """
        first, count, start = self.reach, len(readings.load), self.slots
        before = self.history[len(self.history) - first :]
        fresh, steps = self._smooth(readings, days[first:], points)
        series = Series(before.followed_by(fresh), days, self.per_day, self.leads)
        self.history = self.history.followed_by(fresh)[-max(capacity, self._furthest + self.per_day) :]

        said = panel.opinions(series, first) if panel else {}
        slots = np.arange(first, first + count)[:, None]
        special, shutdown = (flags[slots] | flags[slots + self.leads] for flags in (days.special, days.shutdown))
        # The pretrained model knows no holidays, and the others have next to no lessons from shutdowns.
        said[PRETRAINED] = np.where(special, np.nan, self._guest_opinions(start, fresh.load, steps.carry))
        said = {name: np.where(shutdown, np.nan, opinion) for name, opinion in said.items()} | {
            BACKBONE: fresh.backbone
        }
        absent = np.full(fresh.backbone.shape, np.nan)
        opinions = np.stack([said.get(name, absent) for name in self.names], axis=-1)
        chosen = said.get(only, absent) if only else None
        issued = self._issue(start, series, first, steps, opinions, chosen, points)
        self.last = issued[count - 1 :]
        return issued

    def curve(self, days: Days, points: Ints) -> Floats:
        """[(value, low, high), point] from the last slot, which is where `days` starts."""
        assert self.last is not None
        places = self.smoothers.places(days)
        load = float(self.last.load[0])
        shape = self.smoothers.shape(places[np.concatenate([[0], self.leads, points])])
        hours = self.bands.hours(days)[points]
        limits = self.screen.lowest, self.screen.highest
        return self._curve(points, hours, shape, load, self.last.forecasts[0, 0], self.age, *limits)

    def _smooth(self, readings: SlotReadings, days: Days, points: Ints) -> tuple[LoadHistory, "_Steps"]:
        count, smoothers, screen = len(readings.load), self.smoothers, self.screen
        places = smoothers.places(days)
        shaped = np.concatenate([[0], self.leads, points])
        steps = _Steps.blank(count, len(self.leads), len(shaped) if len(points) else 0)
        loads, usual = np.empty((2, count), np.float32)
        backbone = np.empty((count, len(self.leads)), np.float32)
        load = float(self.history.load[-1]) if len(self.history) else math.nan
        for index, reading in enumerate(readings.load.tolist()):
            quality = screen.check(reading, load)
            trusted, ahead = quality <= ReadingQuality.HELD, places[index + self.leads]
            self.age = 0 if trusted else self.age + 1
            loads[index], usual[index], backbone[index] = smoothers.step(
                reading if trusted else math.nan, quality == ReadingQuality.GOOD, places[index], ahead
            )
            load = float(loads[index])
            steps.quality[index], steps.age[index], steps.readings[index] = quality, self.age, screen.readings
            steps.limits[index], steps.stuck[index] = (screen.lowest, screen.highest), screen.run - 1
            steps.naive[index], steps.shifted[index] = smoothers.visits[ahead[:, 0]] == 0, smoothers.shifted
            if self.guest:
                steps.carry[index] = smoothers.mean_carry()
            if len(points):
                steps.shapes[index] = smoothers.shape(places[index + shaped])
        seen = steps.quality == ReadingQuality.GOOD
        others, outlook = readings.others.astype(np.float32), readings.outlook.astype(np.float32)
        return LoadHistory(loads, seen, usual, backbone, others, outlook), steps

    def _guest_opinions(self, start: int, load: Floats, carry: Floats) -> Floats:
        """The guest's path, moved by the part of its present error that is expected to last."""
        if self.guest is None:
            return np.full(carry.shape, np.nan)
        path = np.append(self.guest.path, np.nan)
        ages = start - self.guest.slot + np.arange(len(load))[:, None]
        now, later = path[np.minimum(ages, len(path) - 1)], path[np.minimum(ages + self.leads, len(path) - 1)]
        return later + carry * (load[:, None] - now)

    def _issue(
        self,
        start: int,
        series: Series,
        first: int,
        steps: "_Steps",
        opinions: Floats,
        chosen: Floats | None,
        points: Ints,
    ) -> Issued:
        blend, bands, scorecard, leads = self.blend, self.bands, self.scorecard, self.leads
        count, days, history = len(opinions), series.days[first:], series.history
        slots = np.arange(count)[:, None]
        hours, indices = bands.hours(days), np.arange(len(leads))
        special = days.special[slots] | days.special[slots + leads]
        loads = history.load[first:].astype(np.float64)
        earlier = history.load[np.maximum(first + slots + leads % -self.per_day, 0)]
        forecasts, curves = np.empty((count, 3, len(leads))), np.empty((count, 3, len(points)))
        behind, novel = np.zeros((2, count, len(leads)), bool)
        shutdown, hour = days.shutdown.astype(int), slots_in(1, self.per_day)
        for index, (load, quality, age) in enumerate(zip(loads.tolist(), steps.quality.tolist(), steps.age.tolist())):
            queue, targets = queue_places(leads, start + index), index + leads
            if good := quality == ReadingQuality.GOOD:
                blend.judge(queue, load)
                bands.judge(queue, load, hours[index])
                scorecard.judge(queue, load)
                self.special_readings[shutdown[index]] += int(days.special[index])
            if (start + index) % hour == 0 or start + index < self.per_day:
                blend.reweigh(bands.overall)
                bands.recalibrate()
                self.behind = scorecard.behind()
            value = blend.issue(queue, opinions[index], good)
            if chosen is not None:
                value = np.where(np.isnan(chosen[index]), opinions[index, :, 0], chosen[index])
            lowest, highest = steps.limits[index].tolist()
            scales = bands.scales(indices, hours[targets])
            forecasts[index] = made = self._banded(value, leads, indices, scales, age, lowest, highest)
            if good:
                bands.pending[queue] = np.array([made[0], scales, made[1], made[2]]).T
                scorecard.pending[queue] = np.array([made[0], [load] * len(leads), earlier[index], *made[1:]]).T
            else:
                bands.pending[queue] = scorecard.pending[queue] = np.nan
            behind[index] = self.behind
            if special[index].any():
                novel[index] = days.special[targets] & (
                    np.take(self.special_readings, shutdown[targets]) < self.per_day
                )
            if len(points):
                shape, later = steps.shapes[index], hours[index + points]
                curves[index] = self._curve(points, later, shape, load, made[0], age, lowest, highest)
        unforeseen = np.isnan(history.outlook[first:, 1:].sum(axis=2))
        flags = steps.naive, novel, behind, steps.shifted, unforeseen
        return Issued(steps.quality, loads, steps.age, steps.stuck, steps.readings, forecasts, curves, *flags)

    def _banded(
        self, value: Floats, leads: Ints, indices: Ints, scales: Floats, age: int, lowest: float, highest: float
    ) -> Floats:
        """[(value, low, high), lead]."""
        span = max(highest - lowest, 0.25 * abs(highest), 0.25 * abs(lowest))
        # A few early scores can be huge, and no miss is likely to be much wider than all that the load has done.
        margins = np.minimum(np.maximum(self.bands.margins(indices, scales, span), -span), span)
        if age:  # the forecast is really from the last reading, and a random walk's error grows as the root of time
            widest = np.maximum(np.abs(margins), span / 2)
            margins = np.clip(margins * np.sqrt(1 + age / leads), -widest, widest)
        made = np.array([value, value + margins[0], value + margins[1]])
        return np.maximum(made, 0) if lowest >= 0 else made

    def _curve(
        self, points: Ints, hours: Ints, shape: Floats, load: float, value: Floats, age: int, *limits: float
    ) -> Floats:
        """The usual shape, bent to pass through the load now and the forecast at each lead."""
        knots = len(self.leads) + 1
        bends = np.concatenate([[load], value]) - shape[:knots]
        values = shape[knots:] + np.interp(points, np.concatenate([[0], self.leads]), bends)
        position = np.interp(np.sqrt(points), np.sqrt(self.leads), np.arange(len(self.leads)))
        before, share = position.astype(int), position % 1
        near, far = (
            self._banded(values, points, indices, self.bands.scales(indices, hours), age, *limits)
            for indices in (before, np.minimum(before + 1, len(self.leads) - 1))
        )
        return near + share * (far - near)


@dataclass(frozen=True)
class _Steps:
    """What the first pass over a block notes for the second, slot by slot."""

    quality: Ints
    age: Ints
    stuck: Ints
    readings: Ints
    limits: Floats  # the lowest and highest load lately
    naive: Mask
    shifted: Mask
    carry: Floats
    shapes: Floats  # the usual load now, at each lead and at each point

    @classmethod
    def blank(cls, count: int, leads: int, shaped: int) -> "_Steps":
        return cls(
            np.zeros(count, np.int8),
            np.zeros(count, np.int32),
            np.zeros(count, np.int32),
            np.zeros(count, np.int64),
            np.zeros((count, 2)),
            np.zeros((count, leads), bool),
            np.zeros(count, bool),
            np.zeros((count, leads)),
            np.zeros((count, shaped)),
        )
