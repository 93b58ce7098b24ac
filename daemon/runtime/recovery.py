"""Open a shard: from its stored state, or from nothing, to an engine that is ready for the next record."""

import logging
from collections.abc import Iterable
from typing import Any

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.reader import Partition
from plantwatch.connectors.kafka.trouble import KafkaTrouble
from plantwatch.daemon.engine.commands import Assign, DropFits, Mute, Postpone, Reconcile
from plantwatch.daemon.engine.engine import Engine, EngineState
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.ingest.rejects import Reject
from plantwatch.daemon.runtime import format_1
from plantwatch.daemon.runtime.backfill import Backfill
from plantwatch.daemon.runtime.journal import Read, Repeater
from plantwatch.daemon.runtime.readers import partition_readers
from plantwatch.daemon.runtime.shard_state import ShardState, behaviour, from_items
from plantwatch.daemon.runtime.topics import TopicLayout
from plantwatch.daemon.state.store import Store

log = logging.getLogger(__name__)

_FORMAT_1_GROUP = "plantwatch"  # its default, whatever the prefix


class Recovery:
    """Gives a shard's `state`, its `engine`, and the `output` that the opening led to.

    The caller must then write a snapshot, as none of this is in the journal, and teach the `new_monitors`.
    """

    def __init__(self, shard: int, layout: TopicLayout, cluster: Cluster, store: Store, backfill: Backfill) -> None:
        self._shard, self._layout, self._cluster, self._backfill = shard, layout, cluster, backfill
        self._config, self._partitions = layout.config, layout.partitions(shard)
        self._topic_ids = {source: layout.topics[topic].id for (source, _), (topic, _) in self._partitions.items()}
        starts, ends = (offsets(set(self._partitions.values())) for offsets in (cluster.starts, cluster.ends))
        self._starts = {key: starts[at] for key, at in self._partitions.items()}
        self._ends = {key: ends[at] for key, at in self._partitions.items()}
        self.output, keyed = Output(), self._config.keyed_by_asset

        items, journal, *_ = store.load(cluster)
        self.state, saved = from_items(items) if items else (ShardState(keyed=keyed), EngineState())
        if format_1.is_format_1(journal):
            journal = format_1.migrate_journal(journal, self.state, saved, self._unanswered_by_format_1())
        self.engine = Engine(self._config, saved, tolerant=True)
        self.output.add(self.engine.apply(Mute()))
        self._repeat(journal)
        fresh = not items or self.state.keyed != keyed
        if items and fresh:
            log.warning("keyed_by_asset has changed, so the monitors are learned again from the topics.")
            self.state = ShardState(keyed=keyed)
            self.engine = Engine(self._config, EngineState(announced=saved.announced), tolerant=True)
        self.new_monitors = [] if fresh else sorted(self.engine.new_monitors)
        self.engine.apply(Postpone(self.new_monitors))
        if fresh:
            self._start_afresh()
        self._follow_topics()
        if self.engine.retagged_monitors:
            log.info("The tags of %s have changed. Reading their past.", _listed(self.engine.retagged_monitors))
            backfill.fill_in(self.engine, self._partitions, self.state.positions)
        self._pass_what_was_answered()
        self.engine.apply(DropFits())
        if self.state.behaviour != behaviour(self._config):
            backfill.replace_dropped_models(self.engine, self.engine.retagged_monitors)
        self.state.behaviour = behaviour(self._config)
        self.output.add(self.engine.apply(Reconcile()))
        if self.new_monitors:
            log.info("New or changed: %s. Learning from what the topics still hold.", _listed(self.new_monitors))

    def _same_log(self, key: PartitionKey) -> bool:
        return key in self._partitions and self.state.topic_ids.get(key[0]) == self._topic_ids[key[0]]

    def _repeat(self, journal: list[list[Any]]) -> None:
        if not journal:
            return
        state, exact = self.state, self.state.behaviour == behaviour(self._config)
        if not exact:  # an episode that began in the journal must be found again
            self._backfill.replace_dropped_models(self.engine)
        last = {step.partition: step.position for entry in journal for step in entry if isinstance(step, Read)}
        read = {key: self._partitions[key] for key in last if self._same_log(key) and last[key] <= self._ends[key]}
        offsets = {key: max(state.positions[key], self._starts[key]) for key in read}
        with partition_readers(self._config, read, offsets) as readers:
            sources = {key: (readers[key], at) for key, at in read.items()}
            Repeater(state, self.engine, sources, exact).repeat(journal, self._shard)

    def _follow_topics(self) -> None:
        """Fit the stored positions to the topics as they are now: new, grown, made again or cut short."""
        state, positions = self.state, {}
        self.engine.apply(Assign(list(self._partitions)))
        for key, (topic, partition) in self._partitions.items():
            start, position = self._starts[key], state.positions.get(key)
            if position is not None and (not self._same_log(key) or position > self._ends[key]):
                log.warning("%s partition %d is not the one read before. Reading it from its start.", topic, partition)
                position, state.marks = None, None
            if position is not None and position < start:
                detail = f"offsets {position} to {start - 1} were deleted from Kafka before they were read"
                log.error("%s partition %d: %s.", topic, partition, detail)
                self.output.rejects.append(Reject(*key, position, "offsets_deleted", detail))
            positions[key] = start if position is None else max(position, start)
        state.positions, state.topic_ids = positions, self._topic_ids

    def _start_afresh(self) -> None:
        self.state.marks = self._ends
        if not self.state.keyed:  # otherwise each asset's history is learned when it turns out to be ours
            if any(source.history for source in self._config.used_sources.values()):
                log.info("Learning from the history files.")
            self.output.add(self._backfill.history(self.engine))

    def _committed(self, group: str) -> dict[PartitionKey, int]:
        """For each partition of rows that this installation has committed an offset of: the first unanswered one."""
        note, rows = self._layout.own_id("predictions"), self._config.row_sources
        ours: dict[Partition, int] = {at: n for at, (n, own) in self._cluster.committed(group).items() if own == note}
        return {key: ours[at] for key, at in self._partitions.items() if key[0] in rows and at in ours}

    def _unanswered_by_format_1(self) -> dict[PartitionKey, int]:
        try:
            return self._committed(self._config.kafka.group) or self._committed(_FORMAT_1_GROUP)
        except KafkaTrouble:  # the right to read that group may be gone
            return {}

    def _pass_what_was_answered(self) -> None:
        """The group's offsets are ahead of the state only if state was lost. Those rows are not answered again."""
        positions = self.state.positions
        rows = {key: min(offset, self._ends[key]) for key, offset in self._committed(self._config.kafka.group).items()}
        if all(offset <= positions[key] for key, offset in rows.items()):
            return
        log.warning("The stored state is behind what was published. Learning the rest again from the topics.")
        ends = self._ends | {key: max(rows.get(key, 0), positions[key]) for key in self.engine.inputs.row_partitions}
        self._backfill.topics(self.engine, self._partitions, positions, ends)
        self.state.positions = ends


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(names)))
