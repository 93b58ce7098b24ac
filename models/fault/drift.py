"""Slow wear: a tag that has moved, for what the others imply, since the earliest trusted state.

It compares raw means, so nothing that the detector has since learned or accepted can hide it. The relations are those
of short-term changes, which a creep cannot have bent.
"""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import HOUR
from plantwatch.models.fault.blame import HIGH, LOW, MOST_BLAMED, Blame, rounded
from plantwatch.models.fault.detection.relations import fill_missing
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.stored import stored

PERIOD_ROWS, PERIOD = 64, 8 * HOUR  # the least that one mean covers
LEAST_REFERENCES, MOST_REFERENCES = 4, 32
LEAST_DRIFT = 3  # noises
WANDER = 6  # times the usual irregularity of a tag's means, on top of that
CURVATURE = 0.25  # of the shift that the other tags explain, as no relation is quite straight
TRUSTED, RELEASE = 0.5, 0.6  # of the limit
PERSISTENCE = 2  # periods, before the alert opens or clears
WANDER_MEMORY = 64  # periods


@stored("fault_drift")
@dataclass
class DriftWatch:
    """Tables have the state's columns."""

    sums: Floats = field(default_factory=lambda: np.zeros((2, 0)))  # of this period's readings, and their count
    rows: int = 0
    start: int = 0  # of this period
    references: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # trusted means, the earliest first
    reference_times: list[int] = field(default_factory=list)
    latest: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # the last three means
    wander: Floats = field(default_factory=lambda: np.zeros(0))  # in each tag's own unit
    periods: int = 0
    streak: int = 0  # periods in a row that speak for opening the alert, or for clearing it
    since: int | None = None  # the start of the first period over the limit, while the alert is open
    blame: Blame = field(default_factory=Blame)
    compared_with: int = 0  # the time of the reference behind `blame`

    def widen(self, tags: int) -> None:
        extra = tags - len(self.wander)
        self.sums, self.wander = np.pad(self.sums, ((0, 0), (0, extra))), np.pad(self.wander, (0, extra))
        self.references, self.latest = (
            np.pad(table, ((0, 0), (0, extra)), constant_values=np.nan) for table in (self.references, self.latest)
        )

    def add(self, start: int, readings: Floats) -> None:
        """Take rows that are held to be normal."""
        known = ~np.isnan(readings)
        self.start = self.start if self.rows else start
        self.sums += np.where(known, readings, 0).sum(axis=0), known.sum(axis=0)
        self.rows += len(readings)

    def is_due(self, time: int, drift_time: int | None) -> bool:
        return self.rows >= PERIOD_ROWS and time - self.start >= min(PERIOD, (drift_time or np.inf) / 3)

    def trust_from_now(self) -> None:
        """The plant has been repaired or vouched for as it is."""
        self.references, self.latest, self.reference_times = self.references[:0], self.latest[:0], []
        self.sums, self.rows, self.streak, self.since = 0 * self.sums, 0, 0, None

    def end_period(self, model: FittedFaults | None, columns: Ints) -> None:
        """Judge the period's mean. `columns` are the model's."""
        mean = np.where(2 * self.sums[1] > self.rows, self.sums[0] / np.maximum(self.sums[1], 1), np.nan)
        self.sums, self.rows, self.latest = 0 * self.sums, 0, np.vstack([self.latest[-2:], mean])
        score = 0.0
        if model and not model.borrowed and len(self.latest) == 3:
            self._note_wander(model, columns)
            if len(self.references) >= LEAST_REFERENCES:
                score = self._judge(model, columns, mean[columns])
        against = score > 1 if self.since is None else score < RELEASE
        self.streak = self.streak + 1 if against else 0
        if self.streak >= PERSISTENCE:
            self.streak, self.since = 0, self.start if self.since is None else None
        if score < TRUSTED:
            self._add_reference(mean)

    def _note_wander(self, model: FittedFaults, columns: Ints) -> None:
        """By the second difference of the means, which a steady creep lacks. One step counts for little."""
        bend = np.diff(self.latest[:, columns], 2, axis=0) / 2
        sizes, noise, _ = _unexplained(model, bend)
        usual, unit = self.wander[columns], noise * model.detector.scale
        self.periods += 1
        size = np.minimum(np.abs(sizes[0]) * unit, 3 * usual + unit)
        self.wander[columns] += (size - usual) / min(self.periods, WANDER_MEMORY)

    def _judge(self, model: FittedFaults, columns: Ints, mean: Floats) -> float:
        shifts, short_term = mean - self.references[:, columns], model.short_term
        sizes, noise, explained = _unexplained(model, shifts)
        unit = noise * model.detector.scale
        # A tag that holds nothing but noise in the short term has shown no relations, and so may explain anything.
        unknown = np.abs(np.nan_to_num(shifts)) / model.detector.scale / short_term.spread * short_term.noise_share
        unknown[:, model.detector.forms.columns] = 0
        second, first = np.sort(np.pad(unknown, ((0, 0), (1, 0))), axis=1)[:, -2:].T[:, :, None]
        of_others = np.where(unknown == first, second, first)
        limits = (LEAST_DRIFT + WANDER * self.wander[columns] / unit) * np.maximum(of_others, 1) ** 2
        scores = np.abs(sizes) / (limits + CURVATURE * explained)

        reference = int(scores.max(axis=1).argmax())
        if (score := float(scores[reference].max())) > 1:
            ranked = np.argsort(-scores[reference], kind="stable")[:MOST_BLAMED]
            ranked = ranked[scores[reference, ranked] > max(1, 0.7 * score)]
            self.compared_with, off = self.reference_times[reference], (sizes[reference] * unit)[ranked]
            self.blame = Blame(
                tuple(model.tags[column] for column in ranked),
                tuple(HIGH if size > 0 else LOW for size in off),
                tuple(map(rounded, mean[ranked])),
                tuple(map(rounded, mean[ranked] - off)),
            )
        return score

    def _add_reference(self, mean: Floats) -> None:
        """When there are too many, the later of the two most alike goes."""
        self.references = np.vstack([self.references, mean])
        self.reference_times.append(self.start)
        if len(self.references) > MOST_REFERENCES:
            apart = self.references[:, None] - self.references
            unread = np.isnan(self.references)
            span = np.fmax.reduce(self.references) - np.fmin.reduce(self.references) + 1e-30
            distances = np.nansum(np.square(apart / span), axis=2) + (unread[:, None] & ~unread).sum(axis=2)
            distances[np.tril_indices(len(distances))] = np.inf
            later = int(distances.min(axis=0).argmin())
            self.references = np.delete(self.references, later, axis=0)
            del self.reference_times[later]


def _unexplained(model: FittedFaults, shifts: Floats) -> tuple[Floats, Floats, Floats]:
    """[shift, tag] in noises: what the other tags leave of it. Then that noise, and the gross part that they explain.

    A tag with no reading, a counter and a direction neither drift nor explain.
    """
    detector = model.detector
    level = shifts / detector.scale
    level[:, detector.forms.columns] = np.nan
    known, parts = ~np.isnan(level), []
    for group, precision in zip(detector.groups, model.short_term.precisions):
        own, noise = fill_missing(level[:, group.columns], precision, {})[0], precision.diagonal() ** -0.5
        weights = precision * noise
        parts.append((own @ weights, noise, np.abs(own) @ np.abs(weights) - np.abs(own) / noise))
    sizes, noise, explained = map(np.hstack, zip(*parts))
    return sizes * known, noise, explained
