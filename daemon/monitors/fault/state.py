"""All that a fault monitor keeps."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.monitors.fault.buffer import Buffer
from plantwatch.daemon.monitors.fault.episodes import Episodes
from plantwatch.daemon.monitors.fault.history import FaultRowHistory
from plantwatch.daemon.monitors.fault.record import LabelOutcomes
from plantwatch.models.arrays import Floats
from plantwatch.models.fault.model import Tracker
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
    tags: tuple[str, ...] = ()  # every one seen so far, in the order of all columns here
    deselected: set[str] = field(default_factory=set)  # by a change of settings
    drift: Floats = field(default_factory=lambda: np.zeros(0))  # taken off each reading before anything else sees it
    history: FaultRowHistory = field(default_factory=FaultRowHistory)
    buffer: Buffer = field(default_factory=Buffer)
    episodes: Episodes = field(default_factory=Episodes)
    record: LabelOutcomes = field(default_factory=LabelOutcomes)
    tracker: Tracker | None = None
    tracked_version: int | None = None

    period: int = MINUTE
    serial: int = 0  # of the last row taken
    last_time: int | None = None  # of that row; None when the next follows a stop
    running: bool = True
    started: int | None = None  # when the machine last did

    # Serials: where the first stretch begins, up to where quiet rows have been considered, and the last fit's.
    learning_from: int = 0
    considered: int = 0
    fitted: int = 0
    judged_from: int | None = None  # the first fit came back; a label for earlier rows says nothing about it
    unfitted_rows: int = 0  # that the buffer has gained since
    labels_learned: int = 0
    # An episode that was marked normal stays silent until a fit has learned so, or until this serial at the latest.
    excused_until: int = 0
    excuse_in_fit: bool = False
    repair: Repair | None = None
    last_repair: int | None = None
