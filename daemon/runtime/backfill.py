"""Learn from records without answering them: history files, and stretches of topics that were answered before."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.reader import Partition
from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.engine.output import Output, Reject
from plantwatch.daemon.engine.playback import learn_history, play
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.runtime.readers import lane_readers
from plantwatch.daemon.runtime.trainer import Trainer
from plantwatch.daemon.settings.config import Config
from plantwatch.models.online import Job

MOST_HISTORY_REJECTS = 10_000


class Interrupted(Exception):
    """The daemon is stopping. Nothing of the work under way has been stored, so the next start does it again."""


class Backfill:
    def __init__(self, config: Config, cluster: Cluster, stop: threading.Event, beat: Callable[[], None]) -> None:
        self._config, self._cluster, self._stop, self._beat = config, cluster, stop, beat

    def history(self, engine: Engine) -> list[Reject]:
        rejects: list[Reject] = []
        with self._waiting_for_fits(engine):
            for output in learn_history(engine):
                self._go_on()
                rejects += output.rejects[: MOST_HISTORY_REJECTS - len(rejects)]
        return rejects

    def topics(
        self,
        engine: Engine,
        lanes: Mapping[PartitionKey, Partition],
        starts: Mapping[PartitionKey, int],
        ends: Mapping[PartitionKey, int],
    ) -> None:
        lanes = {lane: at for lane, at in lanes.items() if lane[0] in engine.config.used_sources}
        announced = dict(engine.state.announced)
        with lane_readers(self._config.kafka, lanes, starts) as readers, self._waiting_for_fits(engine):
            for _ in play(engine, {lane: readers[lane].messages(at, ends[lane]) for lane, at in lanes.items()}):
                self._go_on()
        engine.state.announced = announced

    def afresh(
        self,
        monitors: Iterable[str],
        lanes: Mapping[PartitionKey, Partition],
        ends: Mapping[PartitionKey, int],
        keep: Callable[[str, Record], bool] | None = None,
    ) -> Engine:
        """A new engine for these monitors, which has seen the history files and all that the topics still hold."""
        engine = Engine(self._config.with_monitors(set(monitors)), tolerant=True)
        engine.intake.keep = keep
        self.history(engine)
        starts = self._cluster.starts(set(lanes.values()))
        self.topics(engine, lanes, {lane: starts[at] for lane, at in lanes.items()}, ends)
        return engine

    def replace_dropped_models(self, engine: Engine) -> None:
        """Better that rows wait for these fits than that they go unanswered."""
        with self._waiting_for_fits(engine):
            for slot in engine.slots.values():
                if slot.monitor.model is None:
                    slot.fit_now(engine.fitter, Output())

    @contextmanager
    def _waiting_for_fits(self, engine: Engine) -> Iterator[None]:
        with Trainer(self._config.training.time_limit) as trainer:

            def fit(job: Job) -> FitOutcome:
                self._go_on()
                return trainer.fit(job)

            engine.fitter = fit
            try:
                yield
            finally:
                engine.fitter = None

    def _go_on(self) -> None:
        if self._stop.is_set():
            raise Interrupted
        self._beat()
