"""What a monitor gives back."""

from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.records import Record, Rejected
from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored


@stored("answers")
@dataclass(slots=True)
class Answers:
    """Predictions for a block of rows, column by column: one entry a row, or a row and horizon (row by row)."""

    times: Ints
    answered: Mask  # the status is `bad` where this is false
    # Output fields, as numeric arrays or lists. NaN is written as null, and `target_time` as ISO 8601.
    columns: dict[str, Any]
    doubts: dict[str, Mask] = field(default_factory=dict)  # reason -> where it holds; makes the status `uncertain`
    notes: dict[str, Mask] = field(default_factory=dict)  # reasons that leave the status as it is
    model: int | None = None  # set by `Monitor.answer`
    measured: Floats | None = None  # the target's own reading at each entry's row; for charts, never published


@stored("alert")
@dataclass(frozen=True)
class Alert:
    """One episode, as it stood when it started or cleared."""

    id: str
    monitor: str
    asset: str | None
    kind: str  # "fault", "limit", "frozen_meter" and so on; a monitor has at most one of each kind open
    state: str  # "firing" or "resolved"
    time: int
    started: int
    summary: str  # one sentence for an operator
    fault: str | None = None
    tags: tuple[str, ...] = ()
    priority: str = "medium"
    advice: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # more output fields, as JSON values


@dataclass
class Outbox:
    """Filled by a monitor, and emptied by the engine after each call."""

    answers: list[Answers] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[tuple[str, Record, Rejected]] = field(default_factory=list)  # source, label, why


@dataclass(frozen=True)
class Readout:
    """A monitor's condition now, for metrics and the overview. It must be cheap to make."""

    labels: int = 0  # labels learned so far
    real_samples: int = 0  # in the buffer
    error: float | None = None  # lately, on real labels, predicted before they arrived
    naive_error: float | None = None  # the same for the naive method
    error_name: str = "MAE"
    naive_name: str = ""  # such as "the last lab result"


@dataclass(frozen=True)
class Verdict:
    """Plain words on how the monitor has done since it started, for the replay's table and report."""

    better: bool | None  # than the naive method; None while there is too little evidence
    summary: str  # by how much, and from how many labels on
    advice: tuple[str, ...] = ()  # what would help
    figures: tuple[tuple[str, str], ...] = ()  # name and value, such as ("MAE at 1h", "412")
