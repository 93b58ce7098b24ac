"""All that a fault model keeps."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import MINUTE
from plantwatch.models.fault.buffer import Buffer
from plantwatch.models.fault.drift import DriftWatch
from plantwatch.models.fault.episodes import Episodes
from plantwatch.models.fault.fitted import Tracker
from plantwatch.models.fault.fleet import ExampleKey
from plantwatch.models.fault.history import RecentRows
from plantwatch.models.fault.ledger import Ledger
from plantwatch.models.fault.outcomes import LabelOutcomes
from plantwatch.models.fault.peaks import PeakRecord
from plantwatch.models.stored import stored


@stored("fault_repair")
@dataclass
class Repair:
    """Normal is being learned afresh."""

    time: int
    noted: int  # the last row answered when its work order came
    checked: bool = False  # whether the old model still fits
    shifted: bool = False  # it does not, so until the next fit only known faults raise alarms
    taken: bool = False  # the fresh rows are in the buffer
    in_fit: bool = False  # and in a fit that is under way


@stored("fault_monitor")
@dataclass
class FaultState:
    """A serial counts the rows that were watched, and one more for each gap."""

    tags: tuple[str, ...] = ()  # every one seen so far, in the order of all columns here
    deselected: set[str] = field(default_factory=set)  # by a change of settings
    angles: set[str] = field(default_factory=set)  # as set or recognised
    # What has been followed as slow change. It is taken off each reading before the detector or a buffer sees it.
    offsets: Floats = field(default_factory=lambda: np.zeros(0))
    history: RecentRows = field(default_factory=RecentRows)
    buffer: Buffer = field(default_factory=Buffer)
    peaks: PeakRecord = field(default_factory=PeakRecord)
    episodes: Episodes = field(default_factory=Episodes)
    drift: DriftWatch = field(default_factory=DriftWatch)
    outcomes: LabelOutcomes = field(default_factory=LabelOutcomes)
    ledger: Ledger = field(default_factory=Ledger)
    tracker: Tracker | None = None
    tracked_version: int | None = None

    period: int = MINUTE
    serial: int = 0  # of the last row taken
    stretch_rows: int = 0  # taken since a stretch last ended
    last_time: int | None = None  # of that row; None when the next follows a stop
    running: bool = True
    started: int | None = None  # when the machine last did
    strangeness: float = 0  # the share of tags that have lately been far from any known operating point
    strange_rows: int = 0  # at a new operating point, since the last fit

    learning_from: int = 0  # the serial where the first stretch begins
    considered: int = 0  # and up to which quiet rows have been considered for the buffer
    considered_time: int = 0
    surprised: int = 0  # and at which an alarm was last accepted
    judged_from: int | None = None  # and at which the first fit came back; earlier labels say nothing about it
    labels_learned: int = 0
    vouched_rows: int = 0  # rows labelled normal, kept or not; halved whenever an alarm is accepted
    shared_examples: set[ExampleKey] = field(default_factory=set)  # of other assets, in the last fit
    # What has just been called normal stays silent until a fit has learned so, or until this serial at the latest.
    excused_until: int = 0
    excuse_in_fit: bool = False
    repair: Repair | None = None
    last_repair: int | None = None

    def add_tags(self, tags: tuple[str, ...]) -> None:
        """Give those that are new a column."""
        if new := _new_tags(self.tags, tags):
            self.tags, self.offsets = self.tags + new, np.append(self.offsets, np.zeros(len(new)))
            self.history.rows.widen("values", len(self.tags))
            self.drift.widen(len(self.tags))

    def columns(self, tags: tuple[str, ...]) -> Ints:
        return _columns(self.tags, tags)


@lru_cache(maxsize=4096)
def _columns(tags: tuple[str, ...], wanted: tuple[str, ...]) -> Ints:
    place = {tag: column for column, tag in enumerate(tags)}
    return np.array([place[tag] for tag in wanted], int)


@lru_cache(maxsize=4096)
def _new_tags(known: tuple[str, ...], tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(tags) - set(known), key=tags.index))
