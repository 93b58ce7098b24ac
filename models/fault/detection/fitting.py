"""Fit a detector, and find its signs on stretches that its model had not seen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import PLANT_CHANNELS, TAIL, Detector
from plantwatch.models.fault.detection.forms import TagForms
from plantwatch.models.fault.detection.points import OperatingPoints
from plantwatch.models.fault.detection.relations import (
    LEAST_READINGS,
    Relations,
    Residuals,
    complete,
    group_columns,
    precision_of,
    residuals_of,
    usable_columns,
    with_lags,
)
from plantwatch.models.fault.detection.signs import LEVEL, RATES, RELATION, SignScales, known_signs
from plantwatch.models.fault.series import column_means, run_lengths, smooth, with_gaps
from plantwatch.models.stored import stored

FOLDS = 4
CLOCK = 0.03  # a counter whose rise varies by less than this share only tells the time, and is not watched
SHORT_TERM = 16  # rows


@stored("fault_short_term")
@dataclass
class ShortTerm:
    """How tags change over a few rows, which nothing slow can have shaped. In standard deviations."""

    precisions: list[Floats]  # by group; of one row's share of the change
    spread: Floats  # [tag]: the size of that share
    noise_share: Floats  # [tag]: how much of its square is there after one row already


class HeldOut(NamedTuple):
    """One entry for each normal row."""

    smoothed: Floats  # [row, sign, tag]
    loads: Floats  # [row, channel], in the signs' own units
    others: Floats  # see `Residuals`


def watched_columns(values: Floats, follows: Mask, is_angle: Mask) -> list[Ints]:
    """In groups. Empty if no tag is read often enough and moves."""
    columns = usable_columns(values)
    window, places = with_gaps(values[:, columns], follows, 1)
    forms = TagForms.fit(window, is_angle[columns])
    formed = forms.apply(window)[places - 1]
    rises = formed[:, forms.counters]
    formed[:, forms.counters[np.nanstd(rises, axis=0) < CLOCK * np.nanmean(rises, axis=0)]] = np.nan
    usable = usable_columns(formed)
    formed = formed[:, usable]
    groups = group_columns((formed - np.nanmean(formed, axis=0)) / np.nanstd(formed, axis=0)) if len(usable) else []
    return [columns[usable[group]] for group in groups]


def fit_detector(
    values: Floats, follows: Mask, always: Mask, is_angle: Mask, sizes: list[int], vouched: bool
) -> tuple[Detector, HeldOut, ShortTerm]:
    """With no limits yet. The columns are in groups of these `sizes`. The `always` rows are in every fold's model."""
    readings, places = with_gaps(values, follows, TAIL)
    forms, real = TagForms.fit(readings, is_angle), places - TAIL
    formed = forms.apply(readings)
    centre = np.nan_to_num(column_means(formed))
    scale = np.sqrt(column_means(np.square(formed - centre)))
    scale = np.where(scale > 0, scale, 1)
    level = (formed - centre) / scale
    missing, grain = np.isnan(level), _grain(level)

    spans = [slice(stop - size, stop) for size, stop in zip(sizes, np.cumsum(sizes).tolist())]
    rows = np.hstack([complete(level[real + 2, span]) for span in spans])
    whole = np.append([False, False], real[2:] - real[:-2] == 2)
    lagged = [with_lags(np.vstack([rows[:2, span], rows[:, span]])) for span in spans]

    def relations(chosen: Mask | slice, mean: Floats) -> list[Relations]:
        return [
            Relations.fit(span.start, own[chosen] - np.tile(mean[span], 3), whole[chosen], grain[span] ** 2)
            for span, own in zip(spans, lagged)
        ]

    groups = relations(slice(None), 0 * centre)
    short_term = _short_term(rows, real, spans, grain)
    points = OperatingPoints.fit(rows, list(zip(spans, map(np.linalg.cholesky, short_term.precisions))))
    fitted = residuals_of(groups, level, True)
    held_out = Residuals(*(np.array(field) for field in fitted))
    folds = _folds(points.nearest(rows))
    for fold in range(FOLDS):
        out = folds == fold
        mean = rows[~out | always].mean(axis=0)
        for group, own in zip(relations(~out | always, mean), lagged):
            for field, errors in zip(held_out[1:4], group.errors(own[out] - np.tile(mean[group.columns], 3))):
                field[real[out], ..., group.columns] = errors

    scales = SignScales.fit(points, groups, fitted, held_out, missing, grain, vouched)
    signs, known = scales.signs(held_out, missing).values[real], known_signs(missing)[real]
    scales.usual = signs.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    scales.usual[[RELATION, LEVEL]] = 0
    signs -= scales.usual * known

    # Straight across the gaps between stretches, as restarts would lower the peaks of a buffer of short ones.
    smoothed = smooth(RATES * signs, 1 - RATES)
    detector = Detector(forms, centre, scale, groups, scales, np.zeros(len(PLANT_CHANNELS)), np.empty(0))
    loads = detector.loads(signs, smoothed, run_lengths(readings[places] == readings[places - 1]))
    detector.usual = loads[:, -len(PLANT_CHANNELS) :].mean(axis=0)
    loads[:, -len(PLANT_CHANNELS) :] -= detector.usual
    return detector, HeldOut(smoothed, loads, held_out.others[real]), short_term


def _folds(points: Ints) -> Ints:
    """Each operating point's rows are cut into consecutive parts, so that a fold holds out time but no whole point."""
    members = points[:, None] == np.unique(points)
    return (FOLDS * (members.cumsum(axis=0) - 1) // members.sum(axis=0))[members]


def _grain(level: Floats) -> Floats:
    """The error of rounding to the smallest step that each tag takes. For an on/off state that is its whole range."""
    steps = np.abs(np.diff(level, axis=0))
    smallest = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.where(np.isfinite(smallest), smallest, 0) / np.sqrt(12)


def _short_term(rows: Floats, places: Ints, spans: list[slice], grain: Floats) -> ShortTerm:
    def changes(lag: int) -> Floats:
        every, unbroken = (rows[lag:] - rows[:-lag]) / np.sqrt(2), places[lag:] - places[:-lag] == lag
        return every[unbroken] if unbroken.sum() >= LEAST_READINGS else every

    slow = changes(min(SHORT_TERM, len(rows) // 2))
    variance = np.square(slow).mean(axis=0) + grain**2 + 1e-9
    precisions = [precision_of(slow[:, span], grain[span] ** 2) for span in spans]
    return ShortTerm(precisions, np.sqrt(variance), np.minimum(np.square(changes(1)).mean(axis=0) / variance, 1))
