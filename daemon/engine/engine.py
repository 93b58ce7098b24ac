"""The engine that replay, demo and the daemon share."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import Message, Record, Rejected
from plantwatch.daemon.engine.actions import Action, apply
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.intake import Intake, IntakeState
from plantwatch.daemon.engine.label_queue import PendingLabel
from plantwatch.daemon.engine.monitor_registry import MonitorRegistry, RegistryState
from plantwatch.daemon.engine.output import Output, Reject
from plantwatch.daemon.engine.runner import Fitter, MonitorKey, MonitorRunner, reject_of
from plantwatch.daemon.ingest.clock_guard import YEAR, absurd
from plantwatch.daemon.ingest.merge import PartitionKey, Runs
from plantwatch.daemon.ingest.row_builder import Built, RowBuilder
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.settings.config import Config
from plantwatch.models.online import Job
from plantwatch.models.stored import stored

MOST_WAITING_LABELS = 50_000  # past this, labels are read only as rows make room


@stored("engine")
@dataclass
class EngineState:
    intake: IntakeState = field(default_factory=IntakeState)
    rows: object = None  # the row builder's
    roster: RegistryState = field(default_factory=RegistryState)
    clock: int = 0  # the latest row of any asset
    announced: dict[str, Alert] = field(default_factory=dict)  # alerts put out as firing and not yet as resolved
    actions: deque[Action] = field(default_factory=lambda: deque(maxlen=200))


class Engine:
    """Give it what has been read with `receive`, let it `advance`, and `take_output`.

    While `fitter` is set it waits for each fit. Otherwise its driver runs them, through `begin_fit` and `finish_fit`.
    """

    def __init__(self, config: Config, state: EngineState | None = None, tolerant: bool = False) -> None:
        self.config, self.state = config, state or EngineState()
        self.fitter: Fitter | None = None
        self.intake = Intake(config, self.state.intake)
        self.builder = RowBuilder(config.sources, config.monitors, self.state.rows)  # type: ignore[arg-type]
        self.state.rows = self.builder.state
        self.roster = MonitorRegistry(config, self.state.roster, tolerant, self.builder.selected_tags)
        self._output = Output()

    @property
    def slots(self) -> dict[MonitorKey, MonitorRunner]:
        return self.roster.slots

    def wanted(self, ended: Collection[PartitionKey]) -> set[PartitionKey]:
        """The lanes to read from next."""
        rows = self.intake.hungry_lanes()
        if self.roster.waiting_labels() < MOST_WAITING_LABELS or self.intake.drained(ended):
            return rows | self.intake.hungry_label_lanes()
        return rows

    def receive(self, lane: PartitionKey, items: Sequence[Message] | Sequence[Record | Rejected]) -> int:
        """Take a lane's next messages or records. Returns how many: fewer than all if a decoder has to wait."""
        count, labels = self.intake.receive(lane, items, self._output)
        self._hold(lane[0], labels)
        return count

    def advance(self, ended: Collection[PartitionKey], limit: int) -> int:
        """Work through queued labels and at most `limit` rows' records, and say how many were taken.

        The `ended` lanes have nothing unread. Labels are read ahead of rows and then held until their time, so no
        label can miss its turn.
        """
        taken = self.intake.take_labels(ended)
        for source, labels in self.intake.resolve(taken, self._output):
            self._hold(source, labels)
        if self.intake.label_lanes() <= set(ended) or self.roster.waiting_labels() >= MOST_WAITING_LABELS:
            taken += self._advance_rows(ended, limit)
        return sum(len(records) for _, records in taken)

    def _advance_rows(self, ended: Collection[PartitionKey], limit: int) -> Runs:
        if taken := self.intake.take(ended, limit, self._output):
            runs = self.intake.resolve(taken, self._output)
            for source, records in runs:
                if self.roster.takes_labels(source):
                    self.roster.hold_labels(source, records, self.state.clock)
            self._answer(self.builder.push(runs))
            self.roster.expire_unplaced(self.state.clock, self._output)
        return taken

    def _hold(self, source: str, labels: list[Record]) -> None:
        if labels and self.roster.waiting_labels() >= 4 * MOST_WAITING_LABELS:
            rejected = Rejected("too_many_labels", f"{4 * MOST_WAITING_LABELS:,} labels already wait for their rows")
            self._output.rejects += [reject_of(source, label, rejected) for label in labels]
        elif labels:
            self.roster.hold_labels(source, labels, self.state.clock)

    def tick(self, idle: int) -> bool:
        """Live, with nothing unread and no row for `idle` microseconds. Returns whether anything changed.

        A label that has arrived is known, so it no longer waits for the next sample or row.
        """
        built = self.builder.close(idle)
        self._answer(built)
        changed = bool(built.rows or built.rejects)
        for slot in self.slots.values():
            if slot.state.labels:
                changed |= self._settle_labels(slot, idle + (slot.state.period or 0))
        return changed

    def finish(self) -> None:
        """The input has ended for good: close open rows, and account for the labels that still wait."""
        self.intake.release_for_good(self._output)
        while self.advance(self.intake.state.lanes, 10_000):
            pass
        self._answer(self.builder.finish())
        for slot in self.slots.values():
            self._settle_labels(slot, ahead=100 * YEAR)
            for label in slot.state.labels.pop_where(lambda _: True):
                self._refuse(slot, label, Rejected("no_rows", "the rows end before the time that it is for"))
        self.roster.expire_unplaced(None, self._output)

    def begin_fit(self, key: MonitorKey) -> Job | None:
        return self.slots[key].begin_fit(self._output)

    def finish_fit(self, key: MonitorKey, outcome: FitOutcome) -> None:
        self.slots[key].finish_fit(outcome, self._output)

    def act(self, action: Action) -> None:
        slot = self.slots.get((action.monitor, action.asset))
        if slot is None:
            raise UserError(f"this instance runs no monitor {action.monitor!r} for the asset {action.asset!r}")
        apply(action, slot)
        slot.collect(self._output)
        self.state.actions.append(action)

    def report(self, rejects: list[Reject]) -> None:
        self._output.rejects += rejects

    def take_output(self) -> Output:
        output, self._output = self._output, Output()
        # A message with many readings is rejected once for each reason, not once for each reading.
        causes = {(r.source, r.partition, r.offset, r.reason, r.monitor, r.time): r for r in output.rejects}
        output.rejects = list(causes.values())
        alerts, announced, output.alerts = output.alerts, self.state.announced, []
        for alert in alerts:
            if (alert.state == "firing") != (alert.id in announced):
                output.alerts.append(alert)
                announce(announced, alert)
        return output

    def reconcile_alerts(self) -> None:
        """Make what has been announced agree with what is open, after history or a change of config."""
        now = {alert.id: alert for slot in self.slots.values() for alert in slot.monitor.memory.open_alerts.values()}
        pending = {alert.id: alert for alert in self._output.alerts if alert.state == "firing"}
        for name, alert in (self.state.announced | pending).items():
            if name not in now:
                self._output.alerts.append(replace(alert, state="resolved", time=max(alert.time, self.state.clock)))
        self._output.alerts += now.values()

    @contextmanager
    def history(self) -> Iterator[None]:
        """Read other lanes for a while. The caller throws the predictions away; alerts are not announced."""
        announced = dict(self.state.announced)
        with self.intake.other_lanes():
            yield
        self.state.announced = announced
        self.reconcile_alerts()

    def retire(self, asset: str) -> None:
        """Drop an asset's monitors, as its rows now go to another shard."""
        self.roster.retire(asset)
        self.reconcile_alerts()

    def close_rows(self) -> None:
        """Close the rows that are still open, as at the end of a history file."""
        self._answer(self.builder.finish())

    def _answer(self, built: Built) -> None:
        self._output.rejects += [reject_of(*refusal) for refusal in built.rejects]
        for name, asset, rows in built.rows:
            self.roster.slot(name, asset).feed(rows, self.fitter, self._output)
            self.state.clock = max(self.state.clock, int(rows.times[-1]))

    def _settle_labels(self, slot: MonitorRunner, ahead: int) -> bool:
        """Apply the labels whose rows have been answered and that are known by `ahead` past the last row."""
        clock, queue = slot.monitor.memory.clock or 0, slot.state.labels
        ready = queue.pop_where(
            lambda label: (label.needs is None or label.needs <= clock) and (label.known or 0) <= clock + ahead
        )
        slot.learn(ready, self._output)
        wild = queue.pop_where(lambda label: label.due > clock + ahead + YEAR)
        for label in wild:
            self._refuse(slot, label, absurd(label.record, "or reported, years after the latest row")[1])
        return bool(ready or wild)

    def _refuse(self, slot: MonitorRunner, label: PendingLabel, rejected: Rejected) -> None:
        self._output.rejects.append(reject_of(label.source, label.record, rejected, slot.monitor.name))


def announce(announced: dict[str, Alert], alert: Alert) -> None:
    if alert.state == "firing":
        announced[alert.id] = alert
    else:
        announced.pop(alert.id, None)
