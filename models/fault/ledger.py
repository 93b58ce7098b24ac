"""When the model was in alarm, and when people said that there was a fault: the facts behind a verdict."""

from collections import deque
from dataclasses import dataclass, field

from plantwatch.models.stored import stored

KEPT = 2000  # alerts, and as many faults


@stored("fault_reported")
@dataclass(frozen=True)
class ReportedFault:
    """A label that names a fault, whether or not it could be learned."""

    fault: str
    start: int
    end: int
    stamp: int  # its record's time
    key: str | None = None
    work_order: bool = False
    matched: bool = True  # false for a work order that had no episode to name; its span is then the repair


@stored("fault_ledger")
@dataclass
class Ledger:
    """Once it is full, the oldest entries go and `since` moves on."""

    since: int | None = None  # from when it is whole
    rows: int = 0  # that were answered while the machine ran
    alarm_rows: int = 0
    alerts: deque[tuple[int, int | None]] = field(default_factory=deque)  # when each opened and cleared
    faults: deque[ReportedFault] = field(default_factory=deque)

    def open_alert(self, time: int) -> None:
        self.alerts.append((time, None))
        if len(self.alerts) > KEPT:
            self._forget_until(self.alerts.popleft()[1] or time)

    def close_alert(self, time: int) -> None:
        if self.alerts:
            self.alerts[-1] = self.alerts[-1][0], time

    def report(self, fault: ReportedFault) -> None:
        self.faults.append(fault)
        if len(self.faults) > KEPT:
            self._forget_until(self.faults.popleft().end)

    def withdraw(self, stamp: int, key: str | None) -> bool:
        """Take out the one with this key or, where one of the two has none, this time. Returns whether it did."""
        by_key = (one for one in reversed(self.faults) if key is not None and one.key == key)
        by_time = (one for one in self.faults if one.stamp == stamp and None in (one.key, key))
        if found := next(by_key, None) or next(by_time, None):
            self.faults.remove(found)
        return found is not None

    def _forget_until(self, time: int) -> None:
        self.since = max(self.since or time, time)
        self.faults = deque(fault for fault in self.faults if fault.end > time)
        self.alerts = deque(alert for alert in self.alerts if alert[1] is None or alert[1] > time)
