"""What the experts see: how earlier days moved from here, and how today differs from them.

Load features are differences in the load's unit, so a model outlives a change of level. Each depends only on slots up
to its own, and on a fixed number of days before it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.averages import weighted_mean, weighted_median
from plantwatch.models.forecast.lookback import Lookback
from plantwatch.models.forecast.series import Series, slots_in

PROFILE_DAYS = 28
_BACK = np.arange(1, PROFILE_DAYS + 1)
_CONTEXT_DAYS = 2  # the longest trailing mean
REACH_DAYS = PROFILE_DAYS + _CONTEXT_DAYS + 2  # no feature looks further back


@dataclass(frozen=True)
class Features:
    """For one lead, [slot, column]. Zero stands for what is unknown."""

    own: Floats  # from the load itself, in its unit
    outside: Floats  # from other tags and weather forecasts, in their units
    setting: Floats  # the calendar and the levels, which only a nonlinear learner can use

    def __getitem__(self, rows: Ints | Mask) -> "Features":
        return Features(self.own[rows], self.outside[rows], self.setting[rows])

    def __len__(self) -> int:
        return len(self.own)

    @property
    def backbone(self) -> Floats:
        """The change that the backbone expects."""
        return self.own[:, 0]

    @property
    def turn(self) -> Floats:
        """The target's local time of day, from 0 to 1."""
        return self.setting[:, 0]

    @property
    def kind(self) -> Floats:
        """Of the target's day."""
        return self.setting[:, 1]

    def circumstances(self, level: float) -> Floats:
        """The rest of the setting: the sorts of day, the expected and present loads less `level`, and the unrest."""
        return self.setting[:, 2:] - level * np.array([0, 0, 1, 1, 0, 0])

    def table(self) -> Floats:
        return np.hstack([self.own, self.outside, self.setting])

    def from_table(self, table: Floats) -> "Features":
        """Other rows with the same columns."""
        return Features(*np.split(table, np.cumsum([self.own.shape[1], self.outside.shape[1]]), axis=1))


def features(series: Series, first: int) -> list[Features]:
    """The features of each lead, for the slots from `first` to the end of the history."""
    today = _Today(series, first)
    return [today.ahead(index) for index in range(len(series.leads))]


def _lagged(values: NDArray[Any], slots: Ints) -> NDArray[Any]:
    return values[np.maximum(slots, 0)]


class _Today:
    """The part of the features that all leads share."""

    def __init__(self, series: Series, first: int) -> None:
        self.series, history, per_day = series, series.history, series.per_day
        spans = [max(slots_in(hours, per_day), least) for hours, least in ((0.5, 2), (2, 4), (8, 1), (24, 1), (48, 1))]
        spans = [min(span, _CONTEXT_DAYS * per_day) for span in spans]
        self.slots, self.load = np.arange(first, len(history)), history.load.astype(np.float64)
        self.lookback = lookback = Lookback(series, self.slots, spans)
        points, keep = lookback.points, lookback.at_slots
        load, self.now = self.load[points], self.load[self.slots]

        earlier = series.earlier(points, _BACK)
        then = _lagged(self.load, earlier)
        weights = self._day_weights(points, earlier, earlier >= 0)
        self.earlier, self.then = earlier[keep], then[keep]
        lags = np.array([1, 2, 3, 4, 6, max(slots_in(2, per_day), 9)])
        self.columns: list[Floats] = [*(self.now - _lagged(self.load, self.slots - lags[:, None]))]
        offsets = np.column_stack(
            [load - history.usual[points], *(load - weighted_mean(then, w, load) for w in weights)]
        )
        changes, means = lookback.changes(offsets), [lookback.mean(offsets, span) for span in spans]
        self.offsets = offsets[keep].T
        for index, (offset, change) in enumerate(zip(self.offsets, changes[keep].T)):
            self.columns += [offset, change, *(mean[:, index] for mean in (means if index in (0, 4) else means[1::2]))]

        # How unlike the last hours each earlier day was.
        apart = np.abs(load[:, None] - then)
        self.distances = [lookback.mean(apart, span) for span in spans[1:3]]
        self.levels = [self.now, *(lookback.mean(np.abs(changes[:, 0]), span) for span in spans[1::2])]

        # A small surprise tends to pass and a large one to stay, which a linear learner needs these columns to see.
        limit, before = 2 * self.levels[-1], np.maximum(self.slots - np.array([[1], [2], [4]]), 0)
        self.columns += [*np.clip(self.offsets[0] - (self.load[before] - history.usual[before]), -limit, limit)]
        self.columns.append(np.clip(self.offsets[0], -2 * limit, 2 * limit))
        for count in (3, 7):
            latest = _lagged(self.load, self.slots[:, None] - np.arange(count))
            self.columns.append(np.sort(latest, axis=1)[:, count // 2] - self.now)
        self.outside = self._other_tags(earlier[:, :7], spans[1])

    def _day_weights(self, slots: Ints, earlier: Ints, known: Mask) -> list[Floats]:
        """The latest day, recent days, those alike in a five-day and a six-day week, and those of the same kind."""
        days = self.series.days
        then, now = _lagged(days.rest, earlier), days.rest[slots, None]
        same_kind = _lagged(days.kind, earlier) == days.kind[slots, None]
        five, six = ((((then > n) == (now > n)) + 1e-4) * rate**_BACK for n, rate in ((0, 0.9), (1, 0.8)))
        return [known * w for w in (1e-6**_BACK, 0.6**_BACK, five, six, same_kind * 0.96**_BACK + 1e-3 * five)]

    def _other_tags(self, earlier: Ints, span: int) -> list[Floats]:
        """For each tag: how it departs from the last days, as a change, against its recent mean, and as that mean."""
        others, lookback = self.series.history.others, self.lookback
        if not others.shape[1]:
            return []
        values, then = others[lookback.points].astype(np.float64), _lagged(others, earlier)
        weights = (then == then) * ((earlier >= 0) * 0.7 ** _BACK[: earlier.shape[1]])[..., None]
        totals = weights.sum(axis=1)
        usual = (np.where(then == then, then, 0) * weights).sum(axis=1) / np.maximum(totals, 1e-300)
        offsets = values - np.where(totals > 0, usual, values)
        changes, offsets = np.nan_to_num(lookback.changes(offsets)), np.nan_to_num(offsets)
        means, keep = lookback.mean(offsets, span), lookback.at_slots
        return [*np.stack([changes[keep], offsets[keep] - means, means], axis=2).reshape(len(keep), -1).T]

    def ahead(self, index: int) -> Features:
        series, slots, now = self.series, self.slots, self.now
        history, days, per_day, lead = series.history, series.days, series.per_day, series.leads[index]
        target = slots + lead
        earlier = series.earlier(target, _BACK)
        known = (earlier >= 0) & (earlier <= slots[:, None])
        if 2 * lead < per_day:
            known &= self.earlier >= 0
        later = self.load[np.clip(earlier, 0, slots[:, None])]
        moves, backbone = later - self.then, history.backbone[slots, index] - now
        weights = self._day_weights(target, earlier, known)
        columns = [backbone, *self.columns]
        columns += [weighted_mean(later, w, now) - now + offset for w, offset in zip(weights, self.offsets[1:])]

        # The same moves a little earlier and later, since a ramp rarely keeps its exact time.
        paired = known & (self.earlier >= 0)
        for side in (-1, 1):
            shift = side * slots_in(1 / 6, per_day)
            beside = self.load[np.clip(earlier + shift, 0, slots[:, None])] - later
            if 2 * lead < per_day:
                beside -= self.load[np.clip(self.earlier + shift, 0, slots[:, None])] - self.then
            columns += [weighted_mean(beside, w, 0 * now) for w in weights[1:3]]

        like = weights[2] * (1 + 2 * (_lagged(days.kind, earlier) == days.kind[target, None]))
        columns += [weighted_median(moves, like * paired, backbone), weighted_median(later, like, now) - now]
        for distance in self.distances:
            distance = np.where(paired, distance, np.inf)
            floor = 1e-4 * np.abs(self.then).mean(axis=1, keepdims=True) + 1e-30
            nearest = np.minimum(distance.min(axis=1, keepdims=True), 1e30)
            alike = ((nearest + floor) / (distance + floor)) ** 3 * np.sqrt(like)
            columns += [weighted_mean(moves, alike, backbone), now - weighted_mean(self.then, alike, now)]
        columns.append(weighted_median(later, alike, now) - now)

        # What the backbone missed at this lead: just now, and at the target's time on earlier days.
        issued = history.backbone[:, index]
        columns.append(now - _lagged(issued, slots - lead))
        misses = later - issued[np.clip(earlier - lead, 0, slots[:, None])]
        columns += [weighted_mean(misses, w * (earlier >= lead + per_day), 0 * now) for w in weights[2::2]]

        turn = days.clock[target] % per_day / per_day
        setting = [turn, days.kind[target], days.rest[target], days.rest[slots], now + backbone, *self.levels]
        outside = self.outside + self._weather(index, earlier, weights[1])
        return Features(*(np.array(part, np.float64).reshape(-1, len(slots)).T for part in (columns, outside, setting)))

    def _weather(self, index: int, earlier: Ints, weights: Floats) -> list[Floats]:
        """How the forecast weather departs from that of earlier days and of now, and the same for its square."""
        outlook, columns = self.series.history.outlook, []
        for tag in range(outlook.shape[2]):
            present = outlook[:, 0, tag].astype(np.float64)
            coming = outlook[self.slots, 1 + index, tag].astype(np.float64)
            then = present[np.clip(earlier, 0, self.slots[:, None])]
            usual = weighted_mean(np.nan_to_num(then), weights * np.isfinite(then), coming)
            for before in (usual, present[self.slots]):
                columns += [np.nan_to_num(coming - before), np.nan_to_num(coming**2 - before**2)]
        return columns
