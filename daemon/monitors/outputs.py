"""What a monitor puts out besides its answers."""

from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.records import Record, Rejected
from plantwatch.models.rows import Answers
from plantwatch.models.stored import stored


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

    @property
    def is_alarm(self) -> bool:
        """Whether it tells of trouble, rather than asking for something."""
        return self.kind != "sample_now"


@dataclass
class Outbox:
    """A monitor's output since the engine last emptied it."""

    answers: list[Answers] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[tuple[str, Record, Rejected]] = field(default_factory=list)  # source, label, why
    notices: list[str] = field(default_factory=list)  # sentences for the log and the page's list of actions
