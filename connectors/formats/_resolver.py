"""Settle, once a source's partitions are merged, what no one of them can."""

from collections.abc import Iterable, Iterator

import msgspec

from plantwatch.connectors.formats._decoder import Decoder
from plantwatch.connectors.parsing.owners import TagOwners
from plantwatch.connectors.records import DAY, Message, Record, Rejected


class Resolver:
    """Reads sealed messages again, and keeps two devices' tags of one name apart.

    A bridge that keys by MQTT topic puts a Sparkplug node's births on one partition, and its data on another.
    """

    def __init__(self, decoder: Decoder, owners: TagOwners) -> None:
        self._decoder, self._owners = decoder, owners

    def resolve(self, records: Iterable[Record]) -> Iterator[tuple[Record, Rejected | None]]:
        """Each record to use, with None, and each problem with the record in which it was found."""
        for record in records:
            opened, problem = ([record], None) if record.sealed is None else self._unseal(record)
            if problem:
                yield record, problem
            for each in opened:
                if each.senders and (problem := self._owners.vet(each)):
                    yield each, problem
                    if not each.values:
                        continue
                yield each, None

    def _unseal(self, record: Record) -> tuple[list[Record], Rejected | None]:
        """What stands in this record's place, and any problem that its partition's decoder could not report."""
        if not record.sealed:
            return [], None
        value, key, headers = msgspec.msgpack.decode(record.sealed)
        problem = None
        try:
            records = self._decoder.decode(Message(value, key, record.offset, None, headers))
        except Rejected as rejected:
            records = rejected.kept
            problem = rejected if rejected.reason == "unknown_alias" or not record.values else None
        # Only the sealed record, the oldest, has been held against the clock.
        timely = [each for each in records if each.time <= record.time + DAY]
        if len(timely) < len(records):
            problem = Rejected("absurd_time", "a reading is dated days after the rest of its message", record.offset)
        for each in timely:
            each.partition, each.stamp = record.partition, record.stamp
        return timely, problem
