"""How much attention a running monitor needs now."""

from dataclasses import dataclass
from typing import Self

from plantwatch.daemon.engine.runner import RunnerState, Shelf
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.web.views.freshness import Freshness, Present

STATES = ("alarm", "stale", "bad", "shelved", "uncertain", "good")  # the most urgent first
PRIORITIES = ("critical", "high", "medium", "low")


@dataclass(frozen=True)
class Attention:
    """What decides a monitor's state, and its place in the overview."""

    status: str  # of the latest row, at its worst horizon
    alerts: list[Alert]  # open; those not shelved first, and then alarms by priority
    shelves: dict[str, Shelf]  # in force, by kind of alert
    freshness: Freshness

    @classmethod
    def of(cls, state: RunnerState, usual_delay: int, present: Present) -> Self:
        shelves = {kind: shelf for kind, shelf in state.shelves.items() if shelf.until > present.now}
        alerts = sorted(
            state.memory.open_alerts.values(),
            key=lambda alert: (alert.kind in shelves, not alert.is_alarm, _priority(alert)),
        )
        freshness = Freshness.of(state.memory.clock or 0, state.received, state.period, usual_delay, present)
        return cls(state.history.status(), alerts, shelves, freshness)

    @property
    def state(self) -> str:
        if self.alerts and self.alerts[0].is_alarm and self.alerts[0].kind not in self.shelves:
            return "alarm"
        if self.freshness.stale:
            return "stale"
        return "shelved" if self.shelves and self.status != "bad" else self.status

    @property
    def urgency(self) -> tuple[int, int, int]:
        """The lowest is the most urgent. Of alarms with one priority, that is the one that has stood longest."""
        state = self.state
        if state == "alarm":
            return 0, _priority(self.alerts[0]), self.alerts[0].started
        return STATES.index(state), not self.alerts, 0


def _priority(alert: Alert) -> int:
    return PRIORITIES.index(alert.priority) if alert.priority in PRIORITIES else len(PRIORITIES)
