"""An engine that several threads use: its own loop, the trainers, and the web page."""

import logging
import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from itertools import groupby, islice
from typing import Any, TypeAlias

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import Message
from plantwatch.daemon.engine.actions import Action
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.engine.runner import MonitorKey, MonitorRunner
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.runtime.fit_queue import FitQueue
from plantwatch.daemon.runtime.trainer import Trainer
from plantwatch.models.online import Job

log = logging.getLogger(__name__)

# One call of the engine: its name, then all that it depended on besides the input topics. See `recovery`.
Step: TypeAlias = tuple[Any, ...]
AT_A_TIME = 100  # monitors read in one hold of their engine
ACTION_PATIENCE = 30  # seconds


class NotNow(UserError):
    """An action cannot be taken now, though it may be later."""


class SharedEngine:
    """Every change to the engine goes through here, and is noted as a step so that it can be repeated."""

    def __init__(self, engine: Engine, fits: FitQueue) -> None:
        self.engine, self._fits = engine, fits
        self.turn = threading.RLock()  # held by whoever changes the engine, or needs it not to change
        self.catching_up = False  # still on its first pass through history, waiting for each fit
        self.closed = False  # it can still be looked at, but is going stale
        self.lag: dict[str, int] = {}  # unread offsets, by source
        self._view = threading.Lock()  # held during changes too, but not while waiting for a fit
        self._steps: list[Step] = []
        self._queued: set[MonitorKey] = set()
        self._unconfirmed: list[Future[None]] = []

    @contextmanager
    def view(self) -> Iterator[Engine]:
        """For reading only, and briefly: rows wait meanwhile."""
        with self._view:
            yield self.engine

    @contextmanager
    def changing(self) -> Iterator[Engine]:
        with self.turn, self._view:
            yield self.engine

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    def note(self, *step: Any) -> None:
        self._steps.append(step)

    def receive(self, lane: PartitionKey, messages: Sequence[Message]) -> int:
        """The caller notes the step, as only it knows the offsets. It holds `turn` until then."""
        with self.changing() as engine:
            return engine.receive(lane, messages)

    def advance(self, ended: Collection[PartitionKey], limit: int) -> int:
        outcomes: list[FitOutcome] | None = [] if self.catching_up else None
        with self.changing() as engine:
            held = engine.intake.held()
            engine.fitter = None if outcomes is None else partial(self._wait_for_fit, outcomes)
            count = engine.advance(ended, limit)
            engine.fitter = None
            if count or held != engine.intake.held():
                self.note("advance", sorted(ended), limit, outcomes)
            return count

    def tick(self, idle: int) -> None:
        with self.changing() as engine:
            if engine.tick(idle):
                self.note("tick", idle)

    def request_fits(self) -> None:
        with self.turn:
            for key, slot in self.engine.slots.items():
                if slot.wants_fit and key not in self._queued:
                    self._queued.add(key)
                    self._fits.request(key[0], partial(self._fit, key))

    def act(self, action: Action) -> None:
        """Returns once the action is stored. Raises `UserError` if it is wrong, and `NotNow` for bad timing."""
        if self.catching_up:
            raise NotNow("plantwatch is still learning from history; try again when it has caught up")
        stored: Future[None] = Future()
        with self.changing() as engine:
            if self.closed:
                raise NotNow("this monitor is being recovered or moved; try again shortly")
            engine.act(action)
            self.note("act", action)
            self._unconfirmed.append(stored)
        try:
            stored.result(ACTION_PATIENCE)
        except TimeoutError:
            raise NotNow("the action could not be stored in time, and may or may not last") from None
        log.info("Action by %r on %r, asset %r: %r", action.by, action.monitor, action.asset, action.summary)

    @contextmanager
    def drained(self) -> Iterator[tuple[list[Step], Output]]:
        """All that has happened since the last time. It counts as stored when the block ends without an error."""
        with self.changing() as engine:
            steps, output, waiting = self._steps, engine.take_output(), self._unconfirmed
            self._steps, self._unconfirmed = [], []
        yield steps, output
        for stored in waiting:
            stored.set_result(None)

    def close(self) -> None:
        with self.turn:
            self.closed = True

    def _wait_for_fit(self, outcomes: list[FitOutcome], job: Job) -> FitOutcome:
        outcome: Future[FitOutcome] = Future()

        def work(trainer: Trainer) -> None:
            try:
                outcome.set_result(trainer.fit(job))
            except Exception as error:
                outcome.set_exception(error)

        self._fits.request("", work)
        self._view.release()
        try:
            outcomes.append(outcome.result())
        finally:
            self._view.acquire()
        return outcomes[-1]

    def _fit(self, key: MonitorKey, trainer: Trainer) -> None:
        with self.changing() as engine:
            self._queued.discard(key)
            slot = engine.slots.get(key)
            if self.closed or slot is None or not slot.wants_fit:
                return
            self.note("begin_fit", key)
            if (job := engine.begin_fit(key)) is None:
                return
            running = trainer.submit(job)
        outcome = running.result()
        with self.changing() as engine:
            if not self.closed and engine.slots.get(key) is slot:
                engine.finish_fit(key, outcome)
                self.note("finish_fit", key, outcome)


def briefly(places: list[tuple[SharedEngine, MonitorRunner]]) -> Iterator[tuple[SharedEngine, MonitorRunner]]:
    """Each while its station stands still. A busy engine is slow to let go, so one hold serves several monitors."""
    for station, together in groupby(places, key=lambda place: place[0]):
        while some := list(islice(together, AT_A_TIME)):
            with station.view():
                yield from some
