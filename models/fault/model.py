"""A fitted fault model, and its reading of rows as they come."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault import blame
from plantwatch.models.fault.detection.detector import Detector, Signs
from plantwatch.models.fault.naming import matched_filters
from plantwatch.models.fault.naming.namer import Namer
from plantwatch.models.fault.naming.symptoms import Symptoms, smoothed
from plantwatch.models.fault.series import smooth, smooth_within
from plantwatch.models.stored import stored

LIMIT = 1.0  # of the score
RELEASE = 0.9  # an alarm holds until the score is below this
CEILING = 1.2  # on each channel, so that an alarm clears within a few rows of even a huge fault


@stored("fault_tracker")
@dataclass
class Tracker:
    """What one model carries from a row to the next."""

    tail: Floats  # the last two rows
    tail_follows: Mask
    still: Ints
    channels: Floats  # held within the ceiling
    sizes: Floats  # the same, free
    signs: Floats  # smoothed symptoms, then clues


@dataclass(slots=True)
class Assessment:
    """Of a block of rows."""

    model: "FaultModel"
    pressure: Floats  # decides on the alarm; never far above the limit
    score: Floats  # the same below the limit, and above it the true size
    present: Mask  # [row, tag]
    _channels: Floats
    _smooth_signs: Floats
    _still: Ints

    def blame(self, rows: Ints) -> list[blame.Blame]:
        clues = self._smooth_signs[rows, len(self.model.symptoms.centre) :]
        return blame.assign(self.model.detector, clues, self._still[rows])

    def patterns(self, rows: Ints) -> Floats:
        return self.model.symptoms.patterns(self._smooth_signs[rows, : len(self.model.symptoms.centre)])

    def evidence(self, rows: Ints) -> Floats:
        """For the model's namer. Where only a lookout sees anything, its word counts in full."""
        model = self.model
        assert model.namer
        evidence = model.namer.evidence(self.patterns(rows))
        if len(model.looked_for):
            general, special = np.split(self._channels[rows], [len(model.detector.rates)], axis=1)
            alone = np.flatnonzero((general.max(axis=1) < RELEASE) & (special.max(axis=1) >= RELEASE))
            evidence[alone, :, model.looked_for[special[alone].argmax(axis=1)]] = 1
        return evidence


@stored("fault_model")
@dataclass
class FaultModel:
    tags: tuple[str, ...]  # those that it watches, in the order of its columns
    detector: Detector
    symptoms: Symptoms
    lookouts: Floats  # [channel and tag, lookout]
    looked_for: Ints  # [lookout]: which of the namer's faults
    namer: Namer | None = None
    normal_rows: int = 0
    vouched: bool = False  # whether its normal rows include a stretch labelled so
    picture: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def _rates(self) -> Floats:
        return np.append(self.detector.rates, np.full(len(self.looked_for), matched_filters.RATE))

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats, Floats]:
        """Each channel's largest gain, its lowest state, and 1 where a negative state counts too."""
        two_sided = np.append(self.detector.two_sided, np.zeros(len(self.looked_for)))
        rows = np.append(self.detector.rows_to_cross, np.full(len(self.looked_for), self.detector.rows_to_cross.max()))
        rates = self._rates
        most = np.where(rates < 1, rates / (1 - (1 - rates) ** (rows - 0.6)), np.inf)
        return most, np.full(len(two_sided), -CEILING), two_sided

    def new_tracker(self) -> Tracker:
        tags, channels = len(self.tags), len(self._rates)
        tail, signs = np.full((2, tags), np.nan), np.zeros(len(self.symptoms.centre) + 5 * tags + 1)
        return Tracker(tail, np.zeros(2, bool), np.zeros(tags, int), np.zeros(channels), np.zeros(channels), signs)

    def signs(self, tracker: Tracker, values: Floats, follows: Mask) -> Signs:
        values, follows = np.vstack([tracker.tail, values]), np.append(tracker.tail_follows, follows)
        residuals = self.detector.normal.residuals(values, follows)[2:]
        signs = self.detector.scales.signs(residuals, tracker.still)
        tracker.tail, tracker.tail_follows = values[-2:].copy(), follows[-2:].copy()
        tracker.still = signs.still[-1].copy()
        return signs

    def assess(self, tracker: Tracker, values: Floats, follows: Mask) -> Assessment:
        """Moves the tracker on. A new tracker's first row must not claim to follow another."""
        signs = self.signs(tracker, values, follows)
        symptoms = self.symptoms.of(signs)
        pressures = self.detector.pressures(signs)
        gains = self._rates * np.hstack([pressures, matched_filters.capped(pressures) @ self.lookouts])
        (most, lowest, two_sided), keep = self._bounds, 1 - self._rates
        channels = smooth_within(np.clip(gains, -most, most), keep, follows, tracker.channels, lowest, -lowest)
        sizes = smooth(gains, keep, follows, tracker.sizes)
        smooth_signs = smoothed(np.hstack([symptoms, blame.clues(signs)]), follows, tracker.signs)
        tracker.channels, tracker.sizes, tracker.signs = channels[-1].copy(), sizes[-1].copy(), smooth_signs[-1].copy()

        channels, sizes = (np.maximum(states, -states * two_sided) for states in (channels, sizes))
        pressure = channels.max(axis=1)
        score = np.where(channels > LIMIT, np.maximum(sizes, channels), channels).max(axis=1)
        return Assessment(self, pressure, score, ~np.isnan(values), channels, smooth_signs, signs.still)
