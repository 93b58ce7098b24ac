"""Bring an engine from its snapshot to its last commit, by repeating the steps in the journal.

A step holds all that its call depended on, apart from the input messages, which are read again. So the engine ends
in the very state that the published outputs came from, and they are neither lost nor put out twice.
"""

import contextlib
import logging
from collections.abc import Mapping
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.kafka.reader import Partition, Reader
from plantwatch.connectors.kafka.trouble import KafkaTrouble
from plantwatch.daemon.engine.engine import Engine, announce
from plantwatch.daemon.engine.fit_outcome import FitOutcome
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.runtime.shard_state import ShardState
from plantwatch.daemon.runtime.shared_engine import Step

log = logging.getLogger(__name__)


class Repeater:
    """`exact` is false when the config, the code or the input differs from the first time.

    The journal's fits are then left out, as they may be of other samples or for another model. The monitors ask again.
    """

    def __init__(
        self, state: ShardState, engine: Engine, readers: Mapping[PartitionKey, tuple[Reader, Partition]], exact: bool
    ) -> None:
        self._state, self._engine, self._readers, self._exact = state, engine, readers, exact

    def repeat(self, journal: list[Any], shard: int) -> None:
        announced = dict(self._engine.state.announced)
        for steps, alerts in journal:
            for step in steps:
                self._repeat(step)
            self._state.sort_out_labels(self._engine.take_output(), self._engine.config, shard)
            for alert in alerts:
                announce(announced, alert)
        self._engine.state.announced = announced

    def _repeat(self, step: Step) -> None:
        engine = self._engine
        match step:
            case ("receive", lane, count, position):
                self._receive(lane, count, position)
            case ("advance", ended, limit, outcomes):
                self._advance(ended, limit, outcomes)
            case ("tick", idle):
                engine.tick(idle)
            case ("begin_fit", key) if self._exact:
                engine.begin_fit(key)
            case ("finish_fit", key, outcome) if self._exact:
                engine.finish_fit(key, outcome)
            case ("act", action):
                with contextlib.suppress(UserError):  # its monitor or version may be gone
                    engine.act(action)
            case ("retire", asset):
                engine.retire(asset)
            case ("strays_settled", count):
                del self._state.strays[:count]

    def _receive(self, lane: PartitionKey, count: int, position: int) -> None:
        self._state.positions[lane] = position
        messages = []
        if lane in self._readers:
            reader, partition = self._readers[lane]
            messages = list(reader.messages(partition, position))
            if self._engine.receive(lane, messages) < len(messages):
                raise KafkaTrouble(f"cannot recover yet: {self._engine.intake.waiting_for[lane]}")
        if len(messages) != count and self._exact:
            log.warning("Kafka no longer has all that %r read since the last snapshot. Recovering without it.", lane[0])
            self._exact = False

    def _advance(self, ended: list[PartitionKey], limit: int, outcomes: list[FitOutcome] | None) -> None:
        if self._exact and outcomes is not None:
            remaining = iter(outcomes)
            lost = FitOutcome("failed", 0, error="its result was not stored")
            self._engine.fitter = lambda _: next(remaining, lost)
        self._engine.advance(ended, limit)
        self._engine.fitter = None
