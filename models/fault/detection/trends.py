"""Trends: a tag that keeps moving away from normal, unexplained by the others, faster than it has on this plant.

A tag's trend is the least of its changes over several consecutive periods, if they agree in sign. So a step or a spike
is no trend, however large. It sees a fault that develops so gradually that each stage passes for an operating point.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import Detector
from plantwatch.models.fault.detection.fitting import FOLDS
from plantwatch.models.fault.detection.relations import fill_missing
from plantwatch.models.fault.series import column_quantiles
from plantwatch.models.stored import stored

BLOCK = 8  # rows that are averaged; trends are judged as each block ends


class Timescale(NamedTuple):
    """The periods over which a trend must hold."""

    blocks: int  # in a period
    changes: int  # from one period to the next
    heed: float  # how far a change's variance grows with the other tags' changes, as each arrives in its own time

    @property
    def span(self) -> int:
        """In blocks."""
        return self.blocks * (self.changes + 1)


TIMESCALES = (Timescale(1, 6, heed=0.1), Timescale(4, 4, heed=0))
SPAN = max(timescale.span for timescale in TIMESCALES)
TREND_RELEASE = 0.6  # of the limit; the least of several changes wavers more than a smoothed sign
LEAST_SPANS = 8  # of normal rows in the record, before a timescale is watched
MARGIN, LEAST_LIMIT = 2, 1.1  # times the steepest normal trend; and deviations of a large change
YOUTH = 8  # with so few spans, a limit is twice as wide
LEAST_MOVE = 0.3  # of the tag's standard deviation, over a whole span
STEADY = 0.4  # of the mean change; a smaller least one is that of a transient dying away
LARGE_CHANGE = 0.9  # the quantile that is each tag's unit
SHRINKAGE, LEAST_VARIANCE = 0.05, 0.02  # of each variance; and in that unit
STRAIGHT = 0.1  # the share by which consecutive changes differ at most, on a line that a historian has drawn


def block_means(serials: Ints, values: Floats, first: int, count: int) -> Floats:
    """[block, tag], for `count` blocks from number `first`. NaN for one with a gap in it, or with no reading."""
    start, stop = serials.searchsorted((first * BLOCK, (first + count) * BLOCK))
    table = np.full((count, BLOCK, values.shape[1]), np.nan)
    table.reshape(count * BLOCK, -1)[serials[start:stop] - first * BLOCK] = values[start:stop]
    if not np.count_nonzero(np.isnan(means := np.add.reduce(table, axis=1))):
        return means / BLOCK
    known = table == table
    whole = np.bincount(serials[start:stop] // BLOCK - first, minlength=count) == BLOCK
    readings = np.add.reduce(known, axis=1) * whole[:, None]
    return np.add.reduce(table, axis=1, where=known) / np.where(readings, readings, np.nan)


@stored("fault_trend_model")
@dataclass
class TrendModel:
    """How tags change together over one timescale's periods, and how steep a trend is normal."""

    timescale: int  # its place among TIMESCALES
    centre: Floats  # [tag], in its own unit
    unit: Floats  # [tag]: a large change; infinite if it is not watched
    precisions: list[Floats]  # by group, of changes in those units
    limits: Floats  # [tag], in deviations of what the other tags leave unexplained

    @classmethod
    def fit(cls, timescale: int, means: Floats, detector: Detector) -> "TrendModel | None":
        scale = TIMESCALES[timescale]
        changes = _changes(means, scale)
        blocks = np.flatnonzero(~np.isnan(changes).all(axis=1))
        changes = changes[blocks]
        if (spans := len(changes) / scale.span) < LEAST_SPANS:
            return None
        unit = column_quantiles(np.abs(changes), LARGE_CHANGE) + 0.01 * detector.scale
        unit[np.isnan(changes).mean(axis=0) > 0.5] = np.inf
        scaled = np.nan_to_num(changes / unit)
        scaled /= np.sqrt(np.maximum(np.square(scaled).mean(axis=1, keepdims=True), 1))  # upsets must not shape it
        model = cls(timescale, column_quantiles(means, 0.5), unit, [], np.ones(len(unit)))
        steepest = np.zeros(len(unit))
        for fold in np.array_split(np.arange(len(blocks)), FOLDS):  # slow tags are related by chance in any one stretch
            model.precisions = _precisions(np.delete(scaled, fold, axis=0), detector, scale)
            if len(held_out := means[blocks[fold[0]] : blocks[fold[-1]] + scale.span]) >= scale.span:
                steepest = np.maximum(steepest, model.trends(held_out).max(axis=0))
        model.precisions = _precisions(scaled, detector, scale)
        limits = np.maximum(MARGIN * np.maximum(steepest, np.median(steepest)), LEAST_LIMIT) * (1 + YOUTH / spans)
        noise = np.concatenate([precision.diagonal() for precision in model.precisions]) ** -0.5 * unit
        least = LEAST_MOVE * detector.scale / scale.changes / noise
        model.limits = np.where(np.isinf(unit), np.inf, np.maximum(limits, least))
        return model

    def trends(self, means: Floats) -> Floats:
        """[block, tag], in limits, for each block that ends a whole span."""
        scale, first = TIMESCALES[self.timescale], 0
        errors, count = _changes(means, scale) / self.unit, len(means) - scale.span + 1
        for precision in self.precisions:
            group = slice(first, first := first + len(precision))
            errors[:, group] = _unexplained(errors[:, group], precision, scale.heed)
        outwards = np.where(means[-count:] > self.centre, 1, -1)
        changes = errors[scale.blocks * np.arange(scale.changes)[:, None] + np.arange(count)] * outwards
        least = np.minimum.reduce(changes)
        return np.maximum(least, 0) * (least * scale.changes >= STEADY * np.add.reduce(changes)) / self.limits


def fit_trends(means: Floats, detector: Detector) -> list[TrendModel]:
    """From the normal rows' block means, with NaN between those that do not follow each other."""
    unwatched = _interpolated(means)
    unwatched[detector.forms.columns] = True
    models = (TrendModel.fit(place, np.where(unwatched, np.nan, means), detector) for place in range(len(TIMESCALES)))
    return [model for model in models if model]


@stored("fault_trend_memory")
@dataclass
class TrendMemory:
    """The trends as of one block, which hold until the next has ended."""

    block: int | None = None
    trends: Floats | None = None  # [tag]; None if none would even hold an alarm

    def follow(
        self, models: list[TrendModel], serials: Ints, values: Floats, columns: Ints, count: int
    ) -> Floats | None:
        """[row, tag], in limits, for the last `count` rows; None as above. The rows before are their past."""
        first, last = last_whole_block(serials.item(-count)), last_whole_block(serials.item(-1))
        known = self.block == first
        if not models or (known and first == last):
            return None if self.trends is None else np.tile(self.trends, (count, 1))
        blocks = last - first + 1 - known
        means = block_means(serials, values, last - blocks - SPAN + 2, blocks + SPAN - 1).take(columns, axis=1)
        trends = np.maximum.reduce([one.trends(means[SPAN - TIMESCALES[one.timescale].span :]) for one in models])
        trends[trends < TREND_RELEASE] = 0
        before, self.block, self.trends = self.trends, last, trends[-1] if trends[-1].any() else None
        if before is None and not trends.any():
            return None
        if known:
            trends = np.vstack([np.zeros(len(columns)) if before is None else before, trends])
        return trends[(serials[-count:] + 1) // BLOCK - 1 - first]


def last_whole_block(serial: int) -> int:
    return (serial + 1) // BLOCK - 1


def _interpolated(means: Floats) -> Mask:
    """The tags that mostly run in straight lines. Their consecutive changes always agree, and so say nothing."""
    changes = np.diff(means, axis=0)
    sizes = np.abs(changes[1:])
    return 2 * (np.abs(np.diff(changes, axis=0)) < STRAIGHT * sizes).sum(axis=0) > (sizes > 0).sum(axis=0)


def _precisions(changes: Floats, detector: Detector, scale: Timescale) -> list[Floats]:
    precisions = []
    for own in (changes[:, group.columns] for group in detector.groups):
        covariance, chance = own.T @ own / len(own), (own.shape[1] * scale.blocks / len(own)) ** 2
        ridge = covariance.diagonal() * (SHRINKAGE + chance) + LEAST_VARIANCE
        precisions.append(np.linalg.inv(covariance + np.diag(ridge)))
    return precisions


def _changes(means: Floats, scale: Timescale) -> Floats:
    """From each period to the next, starting at every block."""
    steps, count = means[scale.blocks :] - means[: -scale.blocks], max(len(means) - 2 * scale.blocks + 1, 0)
    return np.add.reduce(steps[np.arange(scale.blocks)[:, None] + np.arange(count)]) / scale.blocks


def _unexplained(changes: Floats, precision: Floats, heed: float) -> Floats:
    """In deviations of what the other tags leave. Zero where there is no reading."""
    missing = np.isnan(changes)
    if np.count_nonzero(missing):
        changes = fill_missing(changes, precision, {})[0]
    pull = changes.dot(precision)
    errors = pull / np.sqrt(precision.diagonal())
    others = (np.add.reduce(pull * changes, axis=1, keepdims=True) - np.square(errors)) / max(len(precision) - 1, 1)
    return np.where(missing, 0, errors / np.sqrt(1 - heed + heed * others))
