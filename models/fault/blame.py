"""Which tags are behind an alarm, which way they went, and what they should have read.

A tag's expected reading is what the tags that are not blamed imply, as in the reconstruction of Alcala and Qin (2009).
"""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.detection.detector import LIMIT, STILLNESS
from plantwatch.models.fault.detection.signs import FAST_ENERGY, LEVEL, MISFIT, RELATION, UNREST
from plantwatch.models.fault.fitted import Assessment
from plantwatch.models.stored import stored

MOST_BLAMED = 3
LEAST_SHARE = 0.6  # of the first tag's blame
INNOCENT = 0.5  # blame that a healthy tag reaches by chance
TRENDING = 1.5  # the most that a trend adds, so that a tag which is far off comes before one that is on its way
ERRATIC = 0.6  # a logarithm: about twice the usual noise
ONE_SIDED = 1.2  # of its unrest; a tag whose relation is off by more than this is high or low, however noisy
HIGH, LOW, NOISY, FROZEN = "high", "low", "erratic", "frozen"


@stored("fault_blame")
@dataclass(frozen=True)
class Blame:
    """Up to three tags, the most to blame first. Readings are in each tag's own unit."""

    tags: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()
    readings: tuple[float, ...] = ()
    expected: tuple[float, ...] = ()


def assign(assessment: Assessment, readings: Floats, rows: Ints, first: str | None = None) -> list[Blame]:
    """For some of the assessed rows. The tag `first` leads whatever the others do."""
    model, detection = assessment.model, assessment.detection
    signs = detection.smoothed[rows].transpose(1, 0, 2)
    frozen = model.detector.of_tags(detection.channels[rows])[:, STILLNESS] > LIMIT
    weight = signs[MISFIT] + 0.3 * signs[FAST_ENERGY] + 0.15 * np.abs(signs[LEVEL])
    weight += np.maximum(signs[UNREST] - ERRATIC, 0)
    if assessment.trends is not None:
        weight += np.minimum(assessment.trends[rows], TRENDING)
    weight += frozen * (np.abs(weight).max(axis=1, keepdims=True) + INNOCENT) * 2
    if first in model.tags:
        weight[:, model.tags.index(first)] = weight.max(axis=1) + 1e-6
    weight[np.isnan(readings[rows])] = -np.inf
    ranked, each = np.argsort(-weight, axis=1, kind="stable")[:, :MOST_BLAMED], np.arange(len(rows))[:, None]
    ranks = weight[each, ranked]
    blamed = ranks >= np.maximum(LEAST_SHARE * ranks[:, :1], INNOCENT)
    blamed[:, 0] = True

    suspects = np.zeros(weight.shape, bool)
    suspects[each, ranked] = blamed
    hidden = suspects if detection.missing is None else suspects | detection.missing[rows]
    deviations = model.detector.deviations(detection.level[rows], detection.signs.point[rows], hidden)
    erratic = (signs[UNREST] > ERRATIC) & (np.abs(signs[RELATION]) < ONE_SIDED * signs[UNREST])
    ways = np.where(frozen, 3, np.where(erratic, 2, deviations < 0))[each, ranked]
    actual = readings[rows][each, ranked]
    expected = model.detector.forms.in_range(actual - deviations[each, ranked], ranked, actual)
    return [
        Blame(
            tuple(model.tags[column] for column in columns[:count]),
            tuple((HIGH, LOW, NOISY, FROZEN)[way] for way in directions[:count]),
            tuple(read[:count]),
            tuple(rounded(value) for value in implied[:count]),
        )
        for count, columns, directions, read, implied in zip(
            blamed.sum(axis=1).tolist(), ranked.tolist(), ways.tolist(), actual.tolist(), expected.tolist()
        )
    ]


def rounded(value: float) -> float:
    """To the digits that a control system keeps."""
    return float(f"{value:.7g}")
