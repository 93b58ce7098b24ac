"""How much attention a running monitor needs now."""

from dataclasses import dataclass
from typing import Self

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.runner import LIFETIME_PERIODS, MonitorRunner, Shelf
from plantwatch.daemon.monitors.outputs import Alert

STATES = ("alarm", "stale", "bad", "shelved", "uncertain", "good")  # the most urgent first
PRIORITIES = ("critical", "high", "medium", "low")
SOONEST_STALE = 30  # seconds; gateways send in bursts


def is_stale(age: float, period: int | None) -> bool:
    """Whether something that arrived `age` seconds ago is no longer valid."""
    return age > max(SOONEST_STALE, LIFETIME_PERIODS * (period or 0) / SECOND)


@dataclass(frozen=True)
class Attention:
    status: str  # of the latest row, at its worst horizon
    alerts: list[Alert]  # open; those not shelved first, and then by priority
    shelves: dict[str, Shelf]  # in force, by kind of alert
    age: float  # seconds since the latest row
    stale: bool

    @classmethod
    def of(cls, runner: MonitorRunner, answered_at: float | None, now: float) -> Self:
        """The plant's clock may be far from ours, so a row's age counts from its arrival where this process saw it."""
        shelves = {kind: shelf for kind, shelf in runner.state.shelves.items() if shelf.until > now * SECOND}
        memory = runner.monitor.memory
        alerts = sorted(memory.open_alerts.values(), key=lambda alert: (alert.kind in shelves, _priority(alert)))
        age = max(0.0, now - (answered_at or (memory.clock or 0) / SECOND))
        return cls(runner.state.history.status(), alerts, shelves, age, is_stale(age, runner.state.period))

    @property
    def state(self) -> str:
        if self.alerts and self.alerts[0].kind not in self.shelves:
            return "alarm"
        if self.stale:
            return "stale"
        return "shelved" if self.shelves and self.status != "bad" else self.status

    @property
    def urgency(self) -> tuple[int, int]:
        """The lowest is the most urgent."""
        state = self.state
        return STATES.index(state), _priority(self.alerts[0]) if state == "alarm" else 0


def _priority(alert: Alert) -> int:
    return PRIORITIES.index(alert.priority) if alert.priority in PRIORITIES else len(PRIORITIES)
