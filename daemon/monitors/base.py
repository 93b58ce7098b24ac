"""The interface between the engine and a monitor."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.ingest.rows import Rows
from plantwatch.daemon.monitors.outputs import Alert, Answers, Outbox, Readout, Verdict
from plantwatch.daemon.monitors.versions import Version, Versions
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.models.stored import stored

SettingsT = TypeVar("SettingsT", bound=MonitorSettings)
StateT = TypeVar("StateT")

# Work for the trainer process: a `functools.partial` of a module-level function. It repeats exactly, changes none of
# its arguments, and returns something storable.
Job: TypeAlias = Callable[[], Any]


@stored("monitor")
@dataclass
class MonitorMemory(Generic[StateT]):
    """All that a monitor keeps over a restart."""

    state: StateT
    versions: Versions = field(default_factory=Versions)
    open_alerts: dict[str, Alert] = field(default_factory=dict)  # by kind
    clock: int | None = None  # the last row answered
    fit_due: bool = False


class Monitor(ABC, Generic[SettingsT, StateT]):
    """One monitor of one asset. It knows event time only, and the same calls always lead to the same state.

    Everything that lasts is in `self.state`, a stored dataclass. Set `self.memory.fit_due` to ask for a fit. In a
    replay the fit follows at once. Live, rows and labels keep coming between `begin_fit` and `finish_fit`; one fit
    is under way at a time, and a restart may drop it, in which case `begin_fit` is called again.
    """

    reasons: ClassVar[Mapping[str, str]] = {}  # each reason for a status, in a sentence for an operator

    def __init__(
        self, name: str, asset: str | None, settings: SettingsT, memory: MonitorMemory[StateT] | None = None
    ) -> None:
        self.name, self.asset, self.settings, self.kind = name, asset, settings, settings.kind
        self.memory = memory or MonitorMemory(self.new_state())
        self.state = self.memory.state
        self.outbox = Outbox()

    @abstractmethod
    def new_state(self) -> StateT:
        """The state of a monitor that has seen nothing."""

    @abstractmethod
    def observe(self, rows: Rows) -> int:
        """Answer the first rows through `answer`, at least one, and return how many.

        Stop after a row that makes a fit due. How rows are cut into blocks must change nothing beyond rounding.
        """

    @abstractmethod
    def learn(self, source: str, record: Record) -> None:
        """Take a label that is now known, and whose rows have been answered. Raise `Rejected` if it is of no use."""

    @abstractmethod
    def begin_fit(self) -> Job | None:
        """The fit that was asked for, or None if there is too little to fit on. `fit_due` has been cleared."""

    @abstractmethod
    def finish_fit(self, result: Any) -> None:
        """Take what the job returned, usually through `propose`. It is not called for a job that failed."""

    @abstractmethod
    def readout(self) -> Readout: ...

    @abstractmethod
    def verdict(self) -> Verdict: ...

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """What the status page shows beyond predictions, alerts and versions: JSON values, times in microseconds."""

    def recipe_changed(self) -> None:
        """After a restart with another value in one of the settings' `recipe_fields`."""
        self.memory.versions.drop_models()
        self.memory.fit_due = True

    @property
    def model(self) -> Any:
        """The serving model, or None. An operator's rollback can change it between any two calls."""
        version = self.memory.versions.serving
        return version.model if version else None

    def answer(self, answers: Answers) -> None:
        answers.model = self.memory.versions.serving_number
        self.outbox.answers.append(answers)

    def propose(self, model: Any, recipe: str, why: str, real: int, virtual: int, evidence: dict[str, Any]) -> bool:
        """Record a new version and serve it, unless `model` is None (a refusal) or an operator has pinned another."""
        versions = self.memory.versions
        promoted = model is not None and not versions.pinned
        if model is not None and versions.pinned:
            why = f"Version {versions.serving_number} is pinned."
        time = self.memory.clock or 0
        versions.add(Version(versions.next_number, time, recipe, promoted, why, real, virtual, evidence, model))
        return promoted

    def report(self, source: str, record: Record, rejected: Rejected) -> None:
        """Send a label to the rejects from outside `learn`, or while still keeping it."""
        self.outbox.rejects.append((source, record, rejected))

    def fire(self, kind: str, time: int, started: int, summary: str, **fields: Any) -> Alert:
        """Open an alert of this kind, unless one is open. `fields` are those of `Alert`."""
        if kind not in self.memory.open_alerts:
            name = hashlib.sha256(repr((self.name, self.asset, kind, int(time))).encode()).hexdigest()[:16]
            alert = Alert(name, self.name, self.asset, kind, "firing", int(time), int(started), summary, **fields)
            self.memory.open_alerts[kind] = alert
            self.outbox.alerts.append(alert)
        return self.memory.open_alerts[kind]

    def revise(self, kind: str, **fields: Any) -> None:
        """Update an open alert for the page, Alertmanager and its clearing, with no new message."""
        self.memory.open_alerts[kind] = replace(self.memory.open_alerts[kind], **fields)

    def resolve(self, kind: str, time: int) -> None:
        """Clear the open alert of this kind, if there is one."""
        if alert := self.memory.open_alerts.pop(kind, None):
            self.outbox.alerts.append(replace(alert, state="resolved", time=int(time)))
