"""One meter's forecasts: screen each reading, step the backbone, ask the experts, blend them and add bands."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.bands import Bands
from plantwatch.models.forecast.blend import Blend
from plantwatch.models.forecast.panel import Panel
from plantwatch.models.forecast.rules import BLIND_TO_WEEKENDS, RULES, rule_forecasts
from plantwatch.models.forecast.screening import MeterKind, MeterScreen, ReadingQuality
from plantwatch.models.forecast.series import Days, LoadHistory, Series
from plantwatch.models.forecast.smoothing import Smoothers
from plantwatch.models.stored import stored

BACKBONE = "smoothing"
PRETRAINED = "pretrained"
_FIRST_WEEK_DAYS = 9


@dataclass(frozen=True)
class SlotReadings:
    """New slots, one after another. The very first must have a reading."""

    load: Floats  # NaN where there is none
    others: Floats  # as in `LoadHistory`
    outlook: Floats

    def __getitem__(self, part: slice) -> "SlotReadings":
        return SlotReadings(self.load[part], self.others[part], self.outlook[part])


@dataclass(frozen=True)
class ForecastRequest:
    """What is wanted of each slot, and of whom."""

    points: Ints = field(default_factory=lambda: np.zeros(0, int))  # leads to read off the curve
    panel: Panel | None = None
    only: str | None = None  # the expert that serves alone wherever it has an opinion
    meter: MeterKind = field(default_factory=MeterKind)


@stored("load_slot_forecasts")
@dataclass(frozen=True)
class Issued:
    """What was made of each slot."""

    quality: Ints
    load: Floats  # the reading, or its estimate
    measured: Floats  # the reading if it may be a real load, even one that was set aside; otherwise NaN
    age: Ints  # slots since a reading that could be used
    stuck: Ints  # slots since the meter's value last changed
    readings: Ints  # that had been learned
    limits: Floats  # [slot, 2]: the lowest and highest load lately
    shifted: Mask  # the level has stepped within the last day
    dead: Mask  # the load is nothing at all, when it should not be
    naive: Mask  # [slot, lead]: the target's time of day had not been seen yet
    novel: Mask  # [slot, lead]: the target is the first holiday or shutdown that has been met
    unforeseen: Mask  # [slot, lead]: no weather forecast covered the target
    lately: Floats  # [slot, lead]: the size of the latest misses
    forecasts: Floats  # [slot, (value, low, high), lead]
    curves: Floats  # [slot, (value, low, high), point]

    def __len__(self) -> int:
        return len(self.load)

    def __getitem__(self, part: slice | Ints) -> "Issued":
        return Issued(**{name: column[part].copy() for name, column in vars(self).items()})

    @classmethod
    def joined(cls, parts: list["Issued"]) -> "Issued":
        if len(parts) == 1:
            return parts[0]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})

    @classmethod
    def blank(cls, count: int, leads: int, points: int) -> "Issued":
        return cls(
            np.zeros(count, np.int8),
            *np.zeros((2, count)),
            *np.zeros((3, count), int),
            np.zeros((count, 2)),
            *np.zeros((2, count), bool),
            *np.zeros((3, count, leads), bool),
            np.zeros((count, leads)),
            np.zeros((count, 3, leads)),
            np.zeros((count, 3, points)),
        )  # type: ignore[call-arg]


@stored("load_guest")
@dataclass(frozen=True)
class PretrainedForecast:
    """A path that a pretrained model forecast from some earlier slot."""

    slot: int  # of `path[0]`, which is the load then
    path: Floats

    def opinions(self, first: int, leads: Ints, loads: Floats, carry: Floats) -> Floats:
        """[slot, lead] from `first` on: the path, moved by the share `carry` of its present error."""
        path, ages = np.append(self.path, np.nan), first - self.slot + np.arange(len(loads))[:, None]
        now, later = path[np.minimum(ages, len(path) - 1)], path[np.minimum(ages + leads, len(path) - 1)]
        return later + carry * (loads[:, None] - now)


@stored("load_forecaster")
@dataclass
class Forecaster:
    """Forecasts on one grid, for fixed leads."""

    per_day: int
    leads: Ints  # rising
    names: tuple[str, ...]  # of the experts, the backbone first
    history: LoadHistory
    screen: MeterScreen
    smoothers: Smoothers
    blend: Blend
    bands: Bands
    pretrained: PretrainedForecast | None = None
    age: int = 0
    special_readings: list[int] = field(default_factory=lambda: [0, 0])  # on holidays, and on shutdown days
    reviewed: int = 0  # the slot at which weights and bands last followed the evidence
    last: Issued | None = None

    @classmethod
    def start(cls, per_day: int, leads: Ints, experts: tuple[str, ...] = ()) -> "Forecaster":
        names, history = (BACKBONE, *experts), LoadHistory.empty(len(leads))
        parts = Smoothers.start(per_day, leads), Blend.start(per_day, leads, len(names)), Bands.start(per_day, leads)
        return cls(per_day, leads, names, history, MeterScreen(per_day), *parts)

    def set_experts(self, experts: tuple[str, ...]) -> bool:
        """Whether they are others than before. Those that stay keep their record, but the mix is learned anew."""
        if experts == self.names[1:]:
            return False
        before, misses, self.names = self.names, self.blend.misses, (BACKBONE, *experts)
        self.blend = Blend.start(self.per_day, self.leads, len(self.names))
        for index, name in enumerate(self.names):
            if name in before:
                self.blend.misses[..., index] = misses[..., before.index(name)]
        self.blend.review(0)
        return True

    @property
    def slots(self) -> int:
        """How many have been taken."""
        return self.smoothers.slot

    def present(self, panel: Panel | None) -> Mask:
        """Which experts have a say."""
        having = {BACKBONE, *RULES, *(panel.experts if panel else ()), *([PRETRAINED] if self.pretrained else [])}
        return np.array([name in having for name in self.names])

    def shares(self, panel: Panel | None) -> Floats:
        """[lead, expert]: each one's weight."""
        present = np.tile(self.present(panel), (len(self.leads), 1))
        if panel and panel.leads:
            present[panel.leads :] &= self.present(None)
        return self.blend.shares(present)

    def take(self, readings: SlotReadings, days: Days, request: ForecastRequest) -> Issued:
        """`days` starts with the history, and runs past the readings by the longest lead or point."""
        parts, taken = [], 0
        while taken < len(readings.load):
            due = self._next_review()
            parts.append(self._take(readings[taken : taken + due - self.slots], days, request))
            taken += len(parts[-1])
            if self.slots == due:
                self.blend.review(due - self.reviewed)
                self.bands.review(due - self.reviewed)
                self.reviewed = due
        self.last = parts[-1][-1:]
        return Issued.joined(parts)

    def curve(self, days: Days, points: Ints) -> Floats:
        """[(value, low, high), point] from the last slot, which is where `days` starts."""
        assert self.last is not None
        shape = self.smoothers.shape(self.smoothers.places(days)[np.concatenate([[0], self.leads, points])])
        return self._curves(self.last, points, shape[None], self.bands.hours(days, points[None]))[0]

    def _next_review(self) -> int:
        """One comes daily, and more often while a few slots add much to the evidence."""
        day_end = (self.slots // self.per_day + 1) * self.per_day
        if self.reviewed >= 4 * self.per_day:
            return day_end
        return min(day_end, max(self.reviewed + self.reviewed // 6, self.slots + 1))

    def _take(self, readings: SlotReadings, days: Days, request: ForecastRequest) -> Issued:
        """Slots up to the next review."""
        start, first, count, leads = self.slots, len(self.history), len(readings.load), self.leads
        coming, slots = days[first : first + count + max([leads[-1], *request.points[-1:]])], np.arange(count)[:, None]
        issued = Issued.blank(count, len(leads), len(request.points))
        fresh, shapes, carry = self._smooth(readings, coming, request, issued)
        self.history = self.history.followed_by(fresh)
        issued.unforeseen[:] = np.isnan(fresh.outlook[:, 1:].sum(axis=2))
        self._note_special_days(coming, fresh.seen, issued)

        said = self._opinions(Series(self.history, days, self.per_day, leads), first, request.panel)
        if self.pretrained:  # it knows no holidays
            special = coming.special[slots] | coming.special[slots + leads]
            said[PRETRAINED] = np.where(special, np.nan, self.pretrained.opinions(start, leads, issued.load, carry))
        absent = np.full(fresh.backbone.shape, np.nan)
        opinions = np.stack([said.get(name, absent) for name in self.names], axis=-1)
        opinions[coming.shutdown[slots] | coming.shutdown[slots + leads] | issued.naive] = np.nan
        opinions[..., 0] = fresh.backbone
        turns = coming.clock[slots + leads] % self.per_day / self.per_day
        # Until a weekend has come and gone, the rules that would carry Sunday into Monday have a clean record.
        crossing = (coming.rest[slots] > 0) != (coming.rest[slots + leads] > 0)
        muted = (crossing & (start + slots < _FIRST_WEEK_DAYS * self.per_day))[..., None] & [
            name in BLIND_TO_WEEKENDS for name in self.names
        ]
        values = self.blend.take(start, opinions, issued.load, fresh.seen, turns, muted)
        if request.only:
            alone = opinions[..., self.names.index(request.only)]
            values = np.where(np.isnan(alone), fresh.backbone, alone)

        self._add_bands(start, issued, values, coming)
        if len(request.points):
            hours = self.bands.hours(coming, slots + request.points)
            issued.curves[:] = self._curves(issued, request.points, shapes, hours)
        return issued

    def _smooth(
        self, readings: SlotReadings, days: Days, request: ForecastRequest, issued: Issued
    ) -> tuple[LoadHistory, Floats, Floats]:
        """The part that goes slot by slot. It fills in what `issued` says of the readings.

        Returns their history; the usual load now, at each lead and at each point; and how much of an error lasts.
        """
        count, smoothers, screen = len(readings.load), self.smoothers, self.screen
        places, shaped = smoothers.places(days), np.concatenate([[0], self.leads, request.points])
        aheads = places[np.arange(count)[:, None] + self.leads]
        shapes, carry = np.zeros((count, len(shaped))), np.zeros((count, len(self.leads)))
        loads, usual = np.empty((2, count), np.float32)
        backbone, notes = np.empty((count, len(self.leads)), np.float32), []
        load = float(self.history.load[-1]) if len(self.history) else math.nan
        for index, (reading, moment) in enumerate(zip(readings.load.tolist(), days[:count].moments(self.per_day))):
            quality = screen.check(reading, load, moment, request.meter)
            trusted = quality <= ReadingQuality.HELD
            if quality == ReadingQuality.FROZEN:
                smoothers.forget_error()  # it came from the stuck value
            self.age = 0 if trusted else self.age + 1
            loads[index], usual[index], backbone[index], issued.naive[index] = smoothers.step(
                reading if trusted else math.nan, quality == ReadingQuality.GOOD, places[index], aheads[index]
            )
            load = float(loads[index])
            notes.append(
                (quality, self.age, screen.run - 1, screen.readings, smoothers.shifted, screen.lowest, screen.highest)
            )
            if self.pretrained:
                carry[index] = smoothers.mean_carry()
            if len(request.points):
                shapes[index] = smoothers.shape(places[index + shaped])

        noted = np.array(notes, float)
        issued.quality[:], issued.age[:], issued.stuck[:], issued.readings[:], issued.shifted[:] = noted.T[:5]
        issued.limits[:], issued.load[:] = noted[:, 5:], loads
        real = (issued.quality <= ReadingQuality.HELD) | (issued.quality == ReadingQuality.SPIKE)
        issued.measured[:] = np.where(real, readings.load, np.nan)
        issued.dead[:] = (issued.quality == ReadingQuality.FROZEN) & (readings.load == 0) & (not request.meter.counts)
        measured, others, outlook = (a.astype(np.float32) for a in (issued.measured, readings.others, readings.outlook))
        fresh = LoadHistory(loads, issued.quality == ReadingQuality.GOOD, usual, backbone, others, outlook, measured)
        return fresh, shapes, carry

    def _note_special_days(self, days: Days, good: Mask, issued: Issued) -> None:
        if days.special.any():
            count, shutdown = len(good), days.shutdown.astype(int)
            met = np.eye(2, dtype=int)[shutdown[:count]] * (good & days.special[:count])[:, None]
            met = self.special_readings + met.cumsum(axis=0)
            slots = np.arange(count)[:, None]
            targets, self.special_readings = slots + self.leads, met[-1].tolist()
            issued.novel[:] = days.special[targets] & (met[slots, shutdown[targets]] < self.per_day)

    def _opinions(self, series: Series, first: int, panel: Panel | None) -> dict[str, Floats]:
        said = rule_forecasts(series, first) if RULES[0] in self.names else {}
        if panel:
            wanted = {name: expert for name, expert in panel.experts.items() if name in self.names}
            said |= replace(panel, experts=wanted).opinions(series, first)
        return said

    def _add_bands(self, start: int, issued: Issued, values: Floats, days: Days) -> None:
        bands, slots, indices = self.bands, np.arange(len(values)), np.arange(len(self.leads))
        values = np.where(issued.limits[:, :1] >= 0, np.maximum(values, 0), values)
        readings = np.where(issued.quality == ReadingQuality.GOOD, issued.load, np.nan)
        misses, issued.lately[:] = bands.judge_values(start, values, readings, bands.hours(days, slots))
        scales = bands.scales(issued.lately, indices, bands.hours(days, slots[:, None] + self.leads))
        issued.forecasts[:] = self._banded(issued, values, self.leads, bands.margins(indices, scales, _spans(issued)))
        bands.judge_bounds(start, scales, issued.forecasts[:, 1:], readings, misses)

    def _banded(self, issued: Issued, values: Floats, leads: Ints, margins: Floats) -> Floats:
        """[slot, (value, low, high), lead]."""
        if issued.age.any():  # it is really from the last reading, and a random walk's error grows as the root of time
            widest = np.maximum(np.abs(margins), _spans(issued)[:, None, None] / 2)
            margins = np.clip(margins * np.sqrt(1 + issued.age[:, None, None] / leads), -widest, widest)
        made = np.concatenate([values[:, None], values[:, None] + margins], axis=1)
        if issued.dead.any():  # an outage is as likely as not to last as long again; the band allows for its end
            off = np.stack([0 * values, np.minimum(made[:, 1], 0), np.maximum(made[:, 2], 0)], axis=1)
            made = np.where((issued.dead[:, None] & (leads <= issued.stuck[:, None]))[:, None], off, made)
        return np.where(issued.limits[:, :1, None] >= 0, np.maximum(made, 0), made)

    def _curves(self, issued: Issued, points: Ints, shapes: Floats, hours: Ints) -> Floats:
        """The usual shape, bent to pass through the load now and the forecast at each lead."""
        leads, bands, knots = self.leads, self.bands, len(self.leads) + 1
        bends = np.column_stack([issued.load, issued.forecasts[:, 0]]) - shapes[:, :knots]
        before, after, share = _between(points, np.concatenate([[0], leads]))
        values = shapes[:, knots:] + (1 - share) * bends[:, before] + share * bends[:, after]
        *sides, share = _between(np.sqrt(points), np.sqrt(leads))
        near, far = (bands.margins(side, bands.scales(issued.lately, side, hours), _spans(issued)) for side in sides)
        return self._banded(issued, values, points, near + share * (far - near))


def _spans(issued: Issued) -> Floats:
    """A few early scores can be huge, and no miss is likely to be much wider than all that the load has done."""
    return np.maximum(np.ptp(issued.limits, axis=1), 0.25 * np.abs(issued.limits).max(axis=1))


def _between(points: Floats | Ints, knots: Floats | Ints) -> tuple[Ints, Ints, Floats]:
    """For each point: the knots on either side, by index, and the share of the way from one to the other."""
    position = np.interp(points, knots, np.arange(len(knots)))
    before = position.astype(int)
    return before, np.minimum(before + 1, len(knots) - 1), position - before
