"""Messages to records: decode each lane, guard its clock, merge the lanes, and resolve what spans them."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from plantwatch.connectors.formats import Decoder, open_decoder, open_resolver
from plantwatch.connectors.records import Message, Record, Rejected, Unavailable
from plantwatch.daemon.engine.output import Output, Reject
from plantwatch.daemon.engine.runner import reject_of
from plantwatch.daemon.ingest import merge
from plantwatch.daemon.ingest.clock_guard import YEAR, Refusals, absurd
from plantwatch.daemon.ingest.merge import PartitionKey, PartitionQueue, Runs
from plantwatch.daemon.settings.config import Config
from plantwatch.models.stored import stored

QUOTED_BYTES = 1000  # of a message that could not be decoded


@stored("intake")
@dataclass
class IntakeState:
    lanes: dict[PartitionKey, PartitionQueue] = field(default_factory=dict)
    identities: dict[str, str] = field(default_factory=dict)  # by source
    resolver_memory: dict[str, dict[str, Any]] = field(default_factory=dict)  # by source


class Intake:
    def __init__(self, config: Config, state: IntakeState) -> None:
        self.state, self._sources = state, config.used_sources
        self.waiting_for: dict[PartitionKey, str] = {}  # why a decoder cannot go on
        self.keep: Callable[[str, Record], bool] | None = None  # to learn from a part of the records only
        self._decoders: dict[PartitionKey, Decoder] = {}
        # On a tie, a source that is only ever a second input goes first, so that the leading one finds its values.
        leading = {monitor.inputs[0] for monitor in config.monitors.values()}
        self._rank = {name: (name in leading, place) for place, name in enumerate(config.row_sources)}
        state.lanes = {key: lane for key, lane in state.lanes.items() if key[0] in self._sources}
        identities = {name: source.identity() for name, source in self._sources.items()}
        for (name, _), lane in state.lanes.items():
            if state.identities[name] != identities[name]:
                lane.decoder_memory.clear()
        state.resolver_memory = {
            name: state.resolver_memory.get(name, {}) if state.identities.get(name) == identity else {}
            for name, identity in identities.items()
        }
        state.identities = identities
        self._resolvers = {
            name: open_resolver(source, state.resolver_memory[name]) for name, source in self._sources.items()
        }

    def open_lane(self, key: PartitionKey) -> None:
        self.state.lanes.setdefault(key, PartitionQueue())

    def close_lane(self, key: PartitionKey) -> None:
        del self.state.lanes[key]
        self._decoders.pop(key, None)

    def row_lanes(self) -> dict[PartitionKey, PartitionQueue]:
        keys = sorted((key for key in self.state.lanes if key[0] in self._rank), key=lambda k: (self._rank[k[0]], k))
        return {key: self.state.lanes[key] for key in keys}

    def label_lanes(self) -> set[PartitionKey]:
        return {key for key in self.state.lanes if key[0] not in self._rank}

    def hungry_lanes(self) -> set[PartitionKey]:
        return merge.hungry(self.row_lanes())

    def hungry_label_lanes(self) -> set[PartitionKey]:
        return {key for lanes in self._label_lanes_by_source() for key in merge.hungry(lanes)}

    def _label_lanes_by_source(self) -> list[dict[PartitionKey, PartitionQueue]]:
        by_source: dict[str, dict[PartitionKey, PartitionQueue]] = {}
        for key in sorted(self.label_lanes()):
            by_source.setdefault(key[0], {})[key] = self.state.lanes[key]
        return list(by_source.values())

    def drained(self, ended: Collection[PartitionKey]) -> bool:
        """Whether every row that can be read has been passed on."""
        return all(key in ended and not lane.queue for key, lane in self.row_lanes().items())

    def held(self) -> int:
        """How many records the clock guards are holding."""
        return sum(len(records) for lane in self.state.lanes.values() for records in lane.guard.held.values())

    def first_offsets(self) -> dict[PartitionKey, int]:
        """For each lane with records that are queued or held, the offset of the first."""
        firsts = {key: lane.first_offset() for key, lane in self.state.lanes.items()}
        return {key: offset for key, offset in firsts.items() if offset is not None}

    def first_times(self) -> dict[str, int]:
        """For each named asset with rows that are queued or held, the time of the first."""
        queues = [queue for lane in self.row_lanes().values() for queue in (*lane.guard.held.values(), lane.queue)]
        return {record.asset: record.time for queue in queues for record in reversed(queue) if record.asset is not None}

    def receive(
        self, key: PartitionKey, items: Sequence[Message] | Sequence[Record | Rejected], output: Output
    ) -> tuple[int, list[Record]]:
        """How many items were taken, and their records if these are labels that need no other partition."""
        source, partition = key
        if items and isinstance(items[0], Message):
            count, records = self._decode(key, cast(Sequence[Message], items), output)
        else:
            count, records = len(items), [item for item in items if isinstance(item, Record)]
            unread = (item for item in items if isinstance(item, Rejected))
            output.rejects += [Reject(source, partition, bad.offset, bad.reason, bad.detail) for bad in unread]
        output.records[source] += count
        if self.keep:
            records = [record for record in records if record.sealed is not None or self.keep(source, record)]
        for record in records:
            record.partition = partition
        refused: Refusals = []
        labels, lane = [], self.state.lanes[key]
        if source in self._rank:
            lane.guard.admit(records, lane.queue, refused)
        else:
            for record in records:
                if record.stamp is not None and record.time > record.stamp + YEAR:
                    refused.append(absurd(record, "years after it was sent"))
                elif record.unresolved or lane.queue:
                    lane.queue.append(record)
                else:
                    labels.append(record)
        output.rejects += [reject_of(source, *refusal) for refusal in refused]
        if accepted := lane.queue or labels:
            output.latest[source] = accepted[-1].time
        return count, labels

    def _decode(self, key: PartitionKey, messages: Sequence[Message], output: Output) -> tuple[int, list[Record]]:
        if key not in self._decoders:
            self._decoders[key] = open_decoder(self._sources[key[0]], self.state.lanes[key].decoder_memory)
        decode = self._decoders[key].decode
        records: list[Record] = []
        self.waiting_for.pop(key, None)
        for count, message in enumerate(messages):
            try:
                records += decode(message)
            except Rejected as bad:
                records += bad.kept
                quoted = message.value and message.value[:QUOTED_BYTES]
                output.rejects.append(Reject(*key, message.offset, bad.reason, bad.detail, message=quoted))
            except Unavailable as outage:
                self.waiting_for[key] = str(outage)
                return count, records
        return len(messages), records

    def take(self, ended: Collection[PartitionKey], limit: int, output: Output) -> Runs:
        lanes = self.row_lanes()
        self._release([key for key in lanes if key in ended], output, for_good=False)
        return merge.take(lanes, ended, limit) if lanes else []

    def take_labels(self, ended: Collection[PartitionKey]) -> Runs:
        """The queued labels that no unread one of their source can precede."""
        queued = (lanes for lanes in self._label_lanes_by_source() if any(lane.queue for lane in lanes.values()))
        return [run for lanes in queued for run in merge.take(lanes, ended, sys.maxsize)]

    def resolve(self, runs: Runs, output: Output) -> Runs:
        """What the merged records turn out to hold."""
        resolved: Runs = []
        for source, records in runs:
            usable, refused = self._resolvers[source].resolve(records)
            output.rejects += [reject_of(source, *refusal) for refusal in refused]
            if self.keep:  # `receive` lets sealed records pass, as it cannot tell whose they are
                usable = [record for record in usable if self.keep(source, record)]
            resolved.append((source, usable))
        return resolved

    def release_for_good(self, output: Output) -> None:
        self._release(list(self.row_lanes()), output, for_good=True)

    def _release(self, keys: list[PartitionKey], output: Output, for_good: bool) -> None:
        for key in keys:
            lane = self.state.lanes[key]
            refused: Refusals = []
            lane.guard.release(lane.queue, refused, for_good)
            output.rejects += [reject_of(key[0], *refusal) for refusal in refused]

    @contextmanager
    def other_lanes(self) -> Iterator[None]:
        lanes, self.state.lanes = self.state.lanes, {}
        try:
            yield
        finally:
            self.state.lanes = lanes
