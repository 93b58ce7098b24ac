"""A fitted fault model, and its reading of rows as they come."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import (
    CEILING,
    LIMIT,
    RELEASE,
    STILLNESS,
    Detection,
    Detector,
    DetectorMemory,
)
from plantwatch.models.fault.detection.fitting import ShortTerm
from plantwatch.models.fault.detection.trends import TREND_RELEASE, TrendMemory, TrendModel
from plantwatch.models.fault.naming import matched_filters
from plantwatch.models.fault.naming.namer import Namer
from plantwatch.models.fault.naming.symptoms import Symptoms
from plantwatch.models.fault.series import runs, smooth_within
from plantwatch.models.stored import stored


@stored("fault_model_memory")
@dataclass
class Tracker:
    """What one fitted model carries from a row to the next. A gap in the rows needs a new one."""

    detector: DetectorMemory
    filters: Floats  # in limits
    trends: TrendMemory = field(default_factory=TrendMemory)


class Assessment(NamedTuple):
    """What a fitted model makes of a block of rows."""

    model: "FittedFaults"
    detection: Detection
    filters: Floats | None  # [row, filter], in limits
    pressure: Floats  # [row]: the highest channel, filter or trend; it decides on the alarm
    trends: Floats | None = None  # [row, tag], in limits

    def with_trends(self, trends: Floats | None) -> "Assessment":
        if trends is None:
            return self
        pressure = np.interp(trends.max(axis=1), (0, TREND_RELEASE, LIMIT, 2 * LIMIT), (0, RELEASE, LIMIT, CEILING))
        return self._replace(pressure=np.maximum(self.pressure, pressure), trends=trends)

    def scores(self) -> Floats:
        """The pressure, but above the limit the true size."""
        sizes = self.model.detector.true_scores(self.detection.smoothed)
        if self.trends is not None:
            sizes = np.maximum(sizes, 1 + np.log(np.maximum(self.trends.max(axis=1), 1)))
        return np.where(self.pressure > LIMIT, np.maximum(sizes, self.pressure), self.pressure)

    def patterns(self, rows: Ints | slice) -> Floats:
        stillness = self.model.detector.of_tags(self.detection.channels[rows])[:, STILLNESS]
        return self.model.symptoms.patterns(self.detection.smoothed[rows], stillness)

    def evidence(self, rows: Ints) -> Floats:
        """For the model's namer. Where only a matched filter sees anything, its word counts in full."""
        assert self.model.namer
        evidence = self.model.namer.evidence(self.patterns(rows))
        if self.filters is not None:
            filters = self.filters[rows]
            unseen = self.detection.channels[rows].max(axis=1) < RELEASE
            alone = np.flatnonzero(unseen & (filters.max(axis=1) >= RELEASE))
            evidence[alone, :, self.model.filtered[filters[alone].argmax(axis=1)]] = 1
        return evidence


@stored("fitted_faults")
@dataclass
class FittedFaults:
    """A detector of normal operation, and what names the known faults."""

    tags: tuple[str, ...]  # those that it watches, in the order of its columns
    detector: Detector
    symptoms: Symptoms
    short_term: ShortTerm
    longest_wraps: Floats  # [tag]: above zero where it may yet turn out to be a direction
    ranges: Floats  # [low or high, tag]: within which nearly all normal readings lie
    usual_others: float  # what `Residuals.others` seldom exceeds
    normal_rows: int
    vouched_rows: int  # of those, the ones that were labelled normal
    trends: list[TrendModel] = field(default_factory=list)
    namer: Namer | None = None
    filters: Floats = field(default_factory=lambda: np.empty((0, 0)))  # [channel, filter]
    filtered: Ints = field(default_factory=lambda: np.empty(0, int))  # [filter]: which of the namer's faults
    picture: dict[str, Any] = field(default_factory=dict)
    borrowed: bool = False  # from another asset

    @cached_property
    def possible_angles(self) -> tuple[str, ...]:
        return tuple(tag for tag, longest in zip(self.tags, self.longest_wraps) if longest > 0)

    @cached_property
    def usual_bearings(self) -> Floats:
        """The mean of each of the possible angles."""
        return self.detector.centre[self.longest_wraps > 0]

    def new_tracker(self) -> Tracker:
        return Tracker(self.detector.new_memory(), np.zeros(len(self.filtered)))

    def assess(self, tracker: Tracker, readings: Floats) -> Assessment:
        """Of consecutive rows. Moves the tracker on."""
        detection = self.detector.detect(tracker.detector, readings)
        pressure, filters = np.maximum.reduce(detection.channels, axis=1), None
        if len(self.filtered):
            gains = matched_filters.gains(matched_filters.capped(detection.loads) @ self.filters)
            filters = smooth_within(gains, 1 - matched_filters.RATE, tracker.filters, CEILING)
            tracker.filters = filters[-1].copy()
            self._silence_unrecognised(Assessment(self, detection, filters, pressure), filters)
            pressure = np.maximum(pressure, np.maximum.reduce(filters, axis=1))
        return Assessment(self, detection, filters, pressure)

    def _silence_unrecognised(self, assessment: Assessment, filters: Floats) -> None:
        """On a rough plant any large upset drives a filter, so it counts only where the row is also like its fault."""
        if self.detector.scales.is_rough and len(rows := np.flatnonzero(filters.max(axis=1) >= RELEASE)):
            assert self.namer
            familiarity = self.namer.evidence(assessment.patterns(rows))[:, 1]
            filters[rows] *= (familiarity >= self.namer.bar)[:, self.filtered]

    def assess_kept(self, readings: Floats, follows: Mask) -> list[Assessment]:
        """Of each unbroken run of these rows, from a fresh start."""
        return [self.assess(self.new_tracker(), readings[run]) for run in runs(np.ones(len(follows), bool), follows)]
