"""One monitor of one asset, with the labels that wait for it and the fit that it waits for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from plantwatch.connectors.records import MINUTE, Record, Rejected
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.label_queue import LabelQueue, PendingLabel
from plantwatch.daemon.engine.output import FILE, Output, Predictions, Reject
from plantwatch.daemon.engine.prediction_history import PredictionHistory
from plantwatch.daemon.monitors.base import Monitor, MonitorMemory
from plantwatch.daemon.state import codec
from plantwatch.models.online import Job, LabelError
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.stored import stored

T = TypeVar("T")
MonitorKey: TypeAlias = tuple[str, str | None]  # monitor, asset
Fitter: TypeAlias = Callable[[Job], FitOutcome]

LIFETIME_PERIODS = 3  # a prediction outlives two lost rows
FIRST_LIFETIME = 5 * MINUTE  # before the period is known
MOST_FITS_IN_A_ROW = 8


@stored("shelf")
@dataclass(frozen=True)
class Shelf:
    until: int  # on the wall clock, as it is an operator's wish
    reason: str


@stored("slot")
@dataclass
class RunnerState:
    memory: MonitorMemory
    labels: LabelQueue = field(default_factory=LabelQueue)
    trail: PredictionHistory = field(default_factory=PredictionHistory)
    shelves: dict[str, Shelf] = field(default_factory=dict)  # by kind of alert
    period: int | None = None
    fitting: bool = False


class MonitorRunner:
    """With `tolerant`, an error in the monitor's own code is reported and the rows are answered as `bad`.

    The daemon needs that: it would otherwise meet the same row after each restart, and stop all other monitors too.
    """

    def __init__(self, monitor: Monitor, state: RunnerState, tolerant: bool) -> None:
        self.monitor, self.state, self._tolerant = monitor, state, tolerant

    @property
    def wants_fit(self) -> bool:
        return self.monitor.memory.fit_due and not self.state.fitting

    def feed(self, rows: Rows, fitter: Fitter | None, output: Output) -> None:
        """Answer rows, giving each label its turn between them. With a `fitter`, wait for every fit."""
        memory, labels, times = self.monitor.memory, self.state.labels, rows.times
        self.state.period = rows.period
        start = 0 if memory.clock is None or times[0] > memory.clock else int(times.searchsorted(memory.clock, "right"))
        while start < len(times):
            stop = len(times)
            if labels:
                self.learn(labels.pop_due(int(times[start])), output)
                due = labels.next_due()
                stop = stop if due is None else int(times.searchsorted(due))
            self.fit_now(fitter, output)
            part = rows if stop - start == len(times) else rows[start:stop]
            count = self._guarded(output, self.monitor.observe, part)
            if count is None:
                count = self._give_up(part)
            start += count
            memory.clock = int(times[start - 1])
            self.collect(output)
            self.fit_now(fitter, output)

    def learn(self, labels: list[PendingLabel], output: Output) -> None:
        for label in labels:
            if label.needs is not None:
                output.labels.append((self.monitor.name, self.monitor.asset, label.record))
            try:
                self._guarded(output, self.monitor.learn, label.source, label.record)
            except (Rejected, LabelError) as error:
                self.monitor.reject(label.source, label.record, Rejected(error.reason, error.detail))
        self.collect(output)

    def fit_now(self, fitter: Fitter | None, output: Output) -> None:
        for _ in range(MOST_FITS_IN_A_ROW):
            if fitter is None or not self.wants_fit:
                return
            if job := self.begin_fit(output):
                self.finish_fit(fitter(job), output)

    def begin_fit(self, output: Output) -> Job | None:
        job = self._guarded(output, self.monitor.begin_fit)
        self.monitor.memory.fit_due = False
        self.state.fitting = job is not None
        self.collect(output)
        return job

    def finish_fit(self, outcome: FitOutcome, output: Output) -> None:
        self.state.fitting = False
        if (result := outcome.result) is None:
            self.monitor.propose(None, "none", f"The fit did not finish: {outcome.error}.", 0, 0, {})
        else:
            self._guarded(output, lambda: self.monitor.finish_fit(codec.loads(result)))
        output.fits.append((self.monitor.name, outcome))
        self.collect(output)

    def abandon_fit(self) -> None:
        """The process that was waiting for it has gone."""
        self.monitor.memory.fit_due |= self.state.fitting
        self.state.fitting = False

    def collect(self, output: Output) -> None:
        """Move what the monitor has put out into the engine's output."""
        monitor, outbox, period = self.monitor, self.monitor.outbox, self.state.period
        for answers in outbox.answers:
            lifetime = LIFETIME_PERIODS * period if period else FIRST_LIFETIME
            output.predictions.append(Predictions(monitor.name, monitor.kind, monitor.asset, answers, lifetime))
            self.state.trail.add(answers)
        outbox.answers.clear()
        if outbox.alerts or outbox.rejects:
            output.alerts += outbox.alerts
            output.rejects += [reject_of(*refusal, monitor.name) for refusal in outbox.rejects]
            outbox.alerts.clear()
            outbox.rejects.clear()

    def _guarded(self, output: Output, call: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return call(*arguments)
        except (Rejected, LabelError):
            raise
        except Exception as error:
            if not self._tolerant:
                raise
            output.faults.append((self.monitor.name, error))
            return None

    def _give_up(self, rows: Rows) -> int:
        count = len(rows)
        nothing = {"value": [None] * count, "alarm": [None] * count}
        self.monitor.outbox.answers.clear()
        self.monitor.answer(
            Answers(rows.times, np.zeros(count, bool), nothing, {"internal_error": np.ones(count, bool)})
        )
        return count


def reject_of(source: str, record: Record, rejected: Rejected, monitor: str | None = None) -> Reject:
    partition = FILE if record.partition is None else record.partition
    detail = rejected.detail
    return Reject(source, partition, record.offset, rejected.reason, detail, record.time, record.asset, monitor)
