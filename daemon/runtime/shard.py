"""One shard's life: recover, then read, answer and commit until it is told to stop."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from plantwatch.connectors.kafka.clients import open_writer
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.reader import FETCH_WAIT, Partition
from plantwatch.connectors.kafka.trouble import KafkaTrouble
from plantwatch.connectors.records import SECOND
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.runtime.asset_handover import AssetHandover
from plantwatch.daemon.runtime.backfill import Backfill
from plantwatch.daemon.runtime.checkpoint import Checkpointer
from plantwatch.daemon.runtime.claims import Claims
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.memory import release_free_memory
from plantwatch.daemon.runtime.readers import lane_readers
from plantwatch.daemon.runtime.recovery import Recovery
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.state.store import Store

log = logging.getLogger(__name__)

MOST_RECORDS = 5000  # in one step of the engine
FEWEST_LIVE_RECORDS = 1000  # with no fits to wait for, smaller steps would only make a slow machine slower
STEP_SECONDS = 1.0  # steps are made smaller until they fit in this
LINGER = 0.06  # seconds between commits when there is no backlog; a transaction costs as much as 100 rows
GATHER = 0.02  # seconds spent on collecting what has already arrived
TICK = 1.0


@dataclass
class Session:
    """What the shards share for as long as the connection and the topics stay as they are."""

    cluster: Cluster
    layout: TopicLayout
    claims: Claims = field(default_factory=Claims)
    ends: Mapping[Partition, int] = field(default_factory=dict)  # about a second old


class Shard:
    def __init__(self, hub: Hub, session: Session, number: int, stop: threading.Event) -> None:
        self._hub, self._session, self._number, self._stop = hub, session, number, stop
        self._lanes = session.layout.lanes(number)
        self._limit, self._behind = 100, False
        self._last_row = self._last_tick = time.monotonic()

    def run(self) -> None:
        """Whatever it raises, nothing is half done: the next `Shard` starts from the last commit."""
        with ExitStack() as stack:
            stack.callback(self._hub.health.beat, f"shard {self._number}", None)
            self._open(stack)
            while not self._stop.is_set():
                self._beat()
                began = time.monotonic()
                try:
                    self._fetch()
                except KafkaTrouble:
                    self._close()  # the input that the journal refers to may be gone, so its state is saved now
                    raise
                self._cycle(began)
            self._close()

    def _close(self) -> None:
        self._station.close()
        self._checkpointer.commit(snapshot=True)

    def _beat(self) -> None:
        longest_fit = 2 * self._hub.config.training.time_limit / SECOND  # a fit is tried twice
        self._hub.health.beat(f"shard {self._number}", longest_fit + 300)

    def _open(self, stack: ExitStack) -> None:
        hub, number, layout, cluster = self._hub, self._number, self._session.layout, self._session.cluster
        self._beat()
        writer = stack.enter_context(open_writer(hub.config.kafka, f"{hub.config.kafka.prefix}.{number}"))
        store = stack.enter_context(Store(hub.config, number, layout.own_id("state"), writer))
        learner = Backfill(hub.config, cluster, self._stop, self._beat)
        hub.stations.pop(number, None)  # a stale one is kept for the page, but two might not fit in memory
        recovery = Recovery(number, layout, cluster, store, learner)
        state = self._state = recovery.state
        station = self._station = SharedEngine(recovery.engine, hub.fits)
        stack.callback(station.close)
        station.catching_up = state.marks is not None
        self._keeper = (
            AssetHandover(number, layout, state, station, self._session.claims, learner) if state.keyed else None
        )
        self._checkpointer = Checkpointer(hub, number, layout, state, station, store, self._keeper)
        self._checkpointer.commit(snapshot=True)
        self._readers = stack.enter_context(lane_readers(hub.config.kafka, self._lanes, state.positions))
        self._ends = cluster.ends(set(self._lanes.values()))
        hub.stations[number] = station
        hub.metrics.recoveries.inc()
        hub.health.set("shard", number, None)
        log.info("Shard %d is %s.", number, "reading the topics' history" if station.catching_up else "serving")

    def _cycle(self, began: float) -> None:
        station = self._station
        with station.turn:
            got_labels = self._receive()
            ended = self._ended()
            snapshot = self._keeper is not None and self._keeper.welcome(self._session.cluster)
            moved = self._advance(ended)
            drained = len(ended) == len(self._lanes) and station.engine.intake.drained(ended)
            if station.catching_up and drained:
                station.catching_up, self._state.marks, snapshot = False, None, True
                log.info("Shard %d has caught up.", self._number)
            elif drained and (got_labels or began - self._last_tick >= TICK):
                self._last_tick = began
                station.tick(int((time.monotonic() - self._last_row) * SECOND))
                if self._keeper:
                    self._keeper.review()
            if not station.catching_up:
                station.request_fits()
            if snapshot:
                self._checkpointer.commit(snapshot=True)
        if station.has_steps or (self._keeper and self._keeper.can_settle_strays):
            self._checkpointer.commit()
        self._report()
        if drained and self._behind:
            release_free_memory()
        self._behind = not drained
        if drained or not moved:
            self._stop.wait(TICK if station.engine.intake.waiting_for else LINGER - (time.monotonic() - began))

    def _fetch(self) -> None:
        wanted = self._station.engine.wanted(self._ended())
        readers = set(self._readers.values())
        starved = not any(self._readers[lane].buffered(self._lanes[lane]) for lane in wanted)
        idle = starved and not any(lane.queue for lane in self._station.engine.intake.row_lanes().values())
        for reader in readers:
            # The client asks for more only when it is polled, so the first answer is seldom all that is there.
            got, until = reader.fetch(FETCH_WAIT / len(readers) if idle else 0), time.monotonic() + GATHER
            while got and time.monotonic() < until:
                got = reader.fetch(GATHER / 4)

    def _receive(self) -> bool:
        """Hand the engine what it wants of the fetched messages. Returns whether there were labels."""
        station, state, intake = self._station, self._state, self._station.engine.intake
        got_rows = got_labels = False
        for lane in sorted(station.engine.wanted(self._ended())):
            reader, at, end = self._readers[lane], self._lanes[lane], self._end(lane)
            messages = reader.peek(at, MOST_RECORDS, end if station.catching_up else None)
            count = station.receive(lane, messages) if messages else 0
            reader.drop(at, count)
            position = reader.position(at, end)
            if position > state.positions[lane]:
                state.positions[lane] = position
                station.note("receive", lane, count, position)
            got_rows |= bool(count) and lane not in intake.label_lanes()
            got_labels |= bool(count) and station.engine.roster.takes_labels(lane[0])
        rows = intake.row_lanes()
        if got_rows:
            self._last_row = time.monotonic()
        if got_rows and len(rows) > 1 and not station.catching_up:
            # The merge may pass a partition only if it had nothing unread after the others' records were fetched.
            self._ends = {**self._ends, **self._session.cluster.ends({self._lanes[lane] for lane in rows})}
        return got_labels

    def _end(self, lane: PartitionKey) -> int:
        if self._state.marks is not None:
            return self._state.marks.get(lane, 0)
        at = self._lanes[lane]
        return max(self._ends[at], self._session.ends.get(at, 0))

    def _ended(self) -> set[PartitionKey]:
        """The lanes with nothing unread."""
        positions, live = self._state.positions, not self._station.catching_up
        return {
            lane
            for lane, at in self._lanes.items()
            if positions[lane] >= self._end(lane) and not (live and self._readers[lane].buffered(at))
        }

    def _advance(self, ended: set[PartitionKey]) -> int:
        started = time.monotonic()
        self._limit = self._limit if self._station.catching_up else max(self._limit, FEWEST_LIVE_RECORDS)
        count = self._station.advance(ended, self._limit)
        if time.monotonic() - started > STEP_SECONDS:
            self._limit = max(1, min(self._limit, count) // 2)
        elif count == self._limit:
            self._limit = min(2 * self._limit, MOST_RECORDS)
        return count

    def _report(self) -> None:
        intake, lag = self._station.engine.intake, Counter[str]()
        for lane, position in (self._state.positions | intake.first_offsets()).items():
            at = self._lanes[lane]
            lag[lane[0]] += max(0, max(self._ends[at], self._session.ends.get(at, 0)) - position)
        self._station.lag = lag
        waiting = [f"The source {lane[0]!r} has to wait: {why}" for lane, why in intake.waiting_for.items()]
        self._hub.health.set("decoder", self._number, waiting[0] if waiting else None)
