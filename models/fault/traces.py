"""Blamed tags beside their expected readings around an episode, for charts."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.detection.detector import FARTHEST
from plantwatch.models.fault.detection.signs import KNEE
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.stored import stored

MOST_POINTS = 120
LEAST_BAND = 3.5  # noises, within which single normal readings lie


@stored("fault_trace")
@dataclass(frozen=True)
class Trace:
    """Tables are [point, tag], in each tag's own unit."""

    tags: tuple[str, ...]
    times: Ints
    readings: Floats
    expected: Floats
    band: Floats  # how far either way is normal


def trace(model: FittedFaults, tags: tuple[str, ...], times: Ints, values: Floats, offsets: Floats) -> Trace | None:
    """`values` and `offsets` have the model's columns, and add up to the readings."""
    detector, columns = model.detector, np.array([model.tags.index(tag) for tag in tags if tag in model.tags], int)
    if len(times) < 2 or not len(columns):
        return None
    shown = np.unique(np.linspace(0, len(times) - 2, MOST_POINTS).round().astype(int))
    level, suspects = detector.standardise(values.astype(float))[shown], np.isin(np.arange(len(model.tags)), columns)
    hidden = np.where(suspects, np.nan, level)
    point = detector.scales.points.nearest(np.hstack([one.inferred(hidden[:, one.columns]) for one in detector.groups]))
    readings = (values[shown + 1] + offsets)[:, columns]
    expected = readings - detector.deviations(level, point, suspects)[:, columns]
    noise = (detector.scales.relation_noises[point] * detector.noise * detector.scale)[:, columns]
    band = noise * np.clip(KNEE * np.sinh(detector.limits[columns]), LEAST_BAND, FARTHEST)
    tables = np.clip([readings, detector.forms.in_range(expected, columns, readings), band], -1e37, 1e37)
    return Trace(tuple(model.tags[column] for column in columns), times[shown + 1], *tables.astype(np.float32))
