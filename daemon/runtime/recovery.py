"""Open a shard: from its stored state, or from nothing, to an engine that is ready for the next record."""

import logging

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.engine import Engine, EngineState
from plantwatch.daemon.engine.output import Reject
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.runtime.backfill import Backfill
from plantwatch.daemon.runtime.journal import Repeater
from plantwatch.daemon.runtime.readers import lane_readers
from plantwatch.daemon.runtime.shard_state import ShardState, behaviour
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.state.store import Store

log = logging.getLogger(__name__)


class Recovery:
    """Afterwards the caller must write a snapshot, as none of this is in the journal."""

    def __init__(self, shard: int, layout: TopicLayout, cluster: Cluster, store: Store, learner: Backfill) -> None:
        self._shard, self._layout, self._cluster, self._learner = shard, layout, cluster, learner
        self._config, self._lanes = layout.config, layout.lanes(shard)
        self._topic_ids = {source: layout.topics[topic].id for (source, _), (topic, _) in self._lanes.items()}
        starts, ends = (offsets(set(self._lanes.values())) for offsets in (cluster.starts, cluster.ends))
        self._starts = {lane: starts[at] for lane, at in self._lanes.items()}
        self._ends = {lane: ends[at] for lane, at in self._lanes.items()}

        keyed = self._config.keyed_by_asset
        items, journal = store.load(cluster)
        self.state = ShardState.from_items(items) if items else ShardState(keyed=keyed)
        self.engine = Engine(self._config, self.state.engine, tolerant=True)
        self._rejects: list[Reject] = []
        self._repeat(journal)
        fresh = not items or self.state.keyed != keyed
        if items and fresh:
            log.warning("keyed_by_asset has changed, so the monitors are learned again from the topics.")
            self.state = ShardState(EngineState(announced=self.engine.state.announced), keyed=keyed)
            self.engine = Engine(self._config, self.state.engine, tolerant=True)
        self._follow_topics()
        if fresh:
            self._start_afresh()
        elif self.engine.roster.newcomers:
            self._teach_newcomers()
        self._pass_what_was_answered()
        for slot in self.engine.slots.values():
            slot.abandon_fit()
        if self.state.behaviour != behaviour(self._config):
            self._learner.replace_dropped_models(self.engine)
        self.state.behaviour = behaviour(self._config)
        self.engine.reconcile_alerts()
        self.engine.report(self._rejects)

    def _same_log(self, lane: PartitionKey) -> bool:
        return lane in self._lanes and self.state.topic_ids.get(lane[0]) == self._topic_ids[lane[0]]

    def _repeat(self, journal: list) -> None:
        if not journal:
            return
        state = self.state
        last = {step[1]: step[3] for steps, _ in journal for step in steps if step[0] == "receive"}
        lanes = {lane: self._lanes[lane] for lane in last if self._same_log(lane) and last[lane] <= self._ends[lane]}
        offsets = {lane: max(state.positions[lane], self._starts[lane]) for lane in lanes}
        with lane_readers(self._config.kafka, lanes, offsets) as readers:
            sources = {lane: (readers[lane], at) for lane, at in lanes.items()}
            Repeater(state, self.engine, sources, state.behaviour == behaviour(self._config)).repeat(
                journal, self._shard
            )

    def _follow_topics(self) -> None:
        """Fit the stored positions to the topics as they are now: new, grown, made again or cut short."""
        state, intake = self.state, self.engine.intake
        for lane in intake.state.lanes.keys() - self._lanes.keys():
            intake.close_lane(lane)
        positions = {}
        for lane, (topic, partition) in self._lanes.items():
            intake.open_lane(lane)
            start, position = self._starts[lane], state.positions.get(lane)
            if position is not None and (not self._same_log(lane) or position > self._ends[lane]):
                log.warning("%s partition %d is not the one read before. Reading it from its start.", topic, partition)
                position, state.marks = None, None
            if position is not None and position < start:
                detail = f"offsets {position} to {start - 1} were deleted from Kafka before they were read"
                log.error("%s partition %d: %s.", topic, partition, detail)
                self._rejects.append(Reject(*lane, position, "offsets_deleted", detail))
            positions[lane] = start if position is None else max(position, start)
        state.positions, state.topic_ids = positions, self._topic_ids

    def _start_afresh(self) -> None:
        self.state.marks = self._ends
        if not self.state.keyed:  # otherwise each asset's history is learned when it turns out to be ours
            if any(source.history for source in self._config.used_sources.values()):
                log.info("Learning from the history files.")
            self._rejects += self._learner.history(self.engine)

    def _teach_newcomers(self) -> None:
        newcomers = sorted(self.engine.roster.newcomers)
        log.info("New or changed: %s. Learning from what the topics still hold.", ", ".join(map(repr, newcomers)))
        lanes = self.engine.intake.row_lanes().values()
        ours = {asset for lane in lanes for asset in lane.guard.clocks}

        def keep(_: str, record: Record) -> bool:
            return not self.state.keyed or record.asset is None or record.asset in ours

        # Only up to the rows that are still queued here, which the newcomers are to answer like the others.
        ends = self.state.positions | self.engine.intake.first_offsets()
        self.engine.roster.adopt(self._learner.afresh(newcomers, self._lanes, ends, keep).roster)

    def _pass_what_was_answered(self) -> None:
        """The group's offsets are ahead of the state only if state was lost. Those rows are not answered again."""
        note = self._layout.own_id("predictions")
        committed = {
            at: offset for at, (offset, n) in self._cluster.committed(self._config.kafka.group).items() if n == note
        }
        positions = self.state.positions
        rows = {
            lane: min(committed.get(self._lanes[lane], 0), self._ends[lane]) for lane in self.engine.intake.row_lanes()
        }
        if all(offset <= positions[lane] for lane, offset in rows.items()):
            return
        log.warning("The stored state is behind what was published. Learning the rest again from the topics.")
        ends = self._ends | {lane: max(offset, positions[lane]) for lane, offset in rows.items()}
        self._learner.topics(self.engine, self._lanes, positions, ends)
        self.state.positions = ends
