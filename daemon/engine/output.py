"""What the engine hands to whoever drives it."""

from collections import Counter
from dataclasses import dataclass, field

from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.models.rows import Answers
from plantwatch.models.stored import stored

FILE, HISTORY = -1, -2  # in place of a partition


@dataclass(slots=True)
class Predictions:
    monitor: str
    kind: str
    asset: str | None
    answers: Answers
    lifetime: int  # how long after its row a prediction holds


@stored("reject")
@dataclass(frozen=True)
class Reject:
    source: str
    partition: int  # or FILE or HISTORY
    offset: int  # or the file's line
    reason: str
    detail: str
    time: int | None = None  # the record's own, where it could be read
    asset: str | None = None
    monitor: str | None = None  # that had no use for a label
    message: bytes | None = None  # the start of one that could not be decoded


@dataclass
class Output:
    predictions: list[Predictions] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    labels: list[tuple[str, str | None, Record]] = field(default_factory=list)  # given to a monitor, for an asset
    records: Counter[str] = field(default_factory=Counter)  # read, by source
    latest: dict[str, int] = field(default_factory=dict)  # the last record's time, by source
    fits: list[tuple[str, FitOutcome]] = field(default_factory=list)  # by monitor
    faults: list[tuple[str, Exception]] = field(default_factory=list)  # a monitor's own code raised

    def __bool__(self) -> bool:
        return bool(self.predictions or self.alerts or self.rejects)
