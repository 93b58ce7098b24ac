"""The one place where outputs, input offsets and state are committed, always together."""

import time

from plantwatch.connectors.kafka.writer import GroupOffsets, MessageBatch
from plantwatch.daemon.engine.encoding import encode_alert, encode_predictions, encode_rejects, output_key
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.runtime.asset_handover import AssetHandover
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.runtime.memory import release_free_memory
from plantwatch.daemon.runtime.shard_state import ShardState
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.state.store import Store

# A snapshot is due when the journal would take too long to repeat, or reaches too far back into the input topics.
MOST_JOURNAL_CHUNKS = 5000
MOST_JOURNAL_BYTES = 16 << 20  # or the snapshot's own size
MOST_JOURNAL_SECONDS = 900
MOST_JOURNAL_CPU = 5  # seconds; or this many times what a snapshot costs:
WORK_FOR_EACH_SNAPSHOT = 20


class Checkpointer:
    def __init__(
        self,
        hub: Hub,
        shard: int,
        layout: TopicLayout,
        state: ShardState,
        station: SharedEngine,
        store: Store,
        keeper: AssetHandover | None,
    ) -> None:
        self._hub, self._shard, self._layout, self._state = hub, shard, layout, state
        self._station, self._store, self._keeper = station, store, keeper
        self._kafka, self._lanes = hub.config.kafka, layout.lanes(shard)
        self._committed: dict[tuple[str, int], int] = {}
        self._snapshot_at = self._snapshot_cpu_at = self._snapshot_cost = 0.0

    def commit(self, snapshot: bool = False) -> None:
        """Call it only from the shard's own thread."""
        station = self._station
        if snapshot or self._snapshot_due():
            if not snapshot:
                self._committed.clear()  # Kafka forgets a quiet partition's offset after a week
            with station.turn, station.drained() as (_, output):
                self._sort_out(output)
                parcels, started = self._parcels(output), time.thread_time()
                self._store.snapshot(self._state.items(), parcels, self._progress())
            self._snapshot_at, self._snapshot_cpu_at = time.monotonic(), time.thread_time()
            self._snapshot_cost = self._snapshot_cpu_at - started
            release_free_memory()
            self._hub.health.set("state_folder", self._shard, self._store.disk_problem)
        else:
            with station.drained() as (steps, output):
                if settled := self._sort_out(output):
                    steps.insert(0, ("strays_settled", settled))
                self._store.append((steps, output.alerts), self._parcels(output), self._progress())
        self._hub.metrics.commits.inc()
        self._hub.record(output)

    def _snapshot_due(self) -> bool:
        store = self._store
        cpu_limit = max(MOST_JOURNAL_CPU, WORK_FOR_EACH_SNAPSHOT * self._snapshot_cost)
        return (
            store.journal_chunks >= MOST_JOURNAL_CHUNKS
            or store.journal_bytes >= max(MOST_JOURNAL_BYTES, store.snapshot_bytes)
            or time.monotonic() - self._snapshot_at >= MOST_JOURNAL_SECONDS
            or time.thread_time() - self._snapshot_cpu_at >= cpu_limit
        )

    def _sort_out(self, output: Output) -> int:
        """Returns how many of the strays from earlier commits were settled."""
        reported = Output()
        settled = self._keeper.settle_strays(reported) if self._keeper else 0
        self._state.sort_out_labels(output, self._hub.config, self._shard)
        output.rejects += reported.rejects
        return settled

    def _parcels(self, output: Output) -> list[MessageBatch]:
        predictions, alerts, rejected = map(self._kafka.topic, ("predictions", "alerts", "rejected"))
        parcels = [
            MessageBatch(predictions, output_key(block.monitor, block.asset), encode_predictions(block))
            for block in output.predictions
        ]
        parcels += [MessageBatch(alerts, output_key(a.monitor, a.asset), [encode_alert(a)]) for a in output.alerts]
        lines = encode_rejects(output.rejects, self._hub.config.sources)
        parcels += [
            MessageBatch(rejected, reject.source.encode(), [line]) for reject, line in zip(output.rejects, lines)
        ]
        if self._keeper:
            parcels += self._keeper.claims_due({block.asset for block in output.predictions})
        return parcels

    def _progress(self) -> GroupOffsets:
        """The first offsets that have not been answered. They show the lag, and stand in if all state is lost."""
        intake = self._station.engine.intake
        positions = self._state.positions | intake.first_offsets()
        offsets: dict[tuple[str, int], int] = {}
        for lane in self._lanes if self._shard == 0 else intake.row_lanes():
            at = self._lanes[lane]
            offsets[at] = min(positions[lane], offsets.get(at, positions[lane]))
        # Only those that have moved: an offset of a topic that has just been deleted would fail the last snapshot.
        moved, self._committed = dict(offsets.items() - self._committed.items()), offsets
        return GroupOffsets(self._kafka.group, moved, self._layout.own_id("predictions"))
