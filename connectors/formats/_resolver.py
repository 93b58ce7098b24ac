"""Settle, once a source's partitions are merged, what no one of them can."""

import msgspec

from plantwatch.connectors.formats._decoder import Decoder
from plantwatch.connectors.parsing.owners import TagOwners
from plantwatch.connectors.records import DAY, Message, Record, Rejected


class Resolver:
    """Reads sealed messages again, and keeps two devices' tags of one name apart.

    A bridge that keys by MQTT topic puts a Sparkplug node's births on one partition, and its data on another.
    """

    def __init__(self, decoder: Decoder | None, owners: TagOwners) -> None:
        """Only a format that seals its messages needs a `decoder`."""
        self._decoder, self._owners = decoder, owners

    def resolve(self, records: list[Record]) -> tuple[list[Record], list[tuple[Record, Rejected]]]:
        """The records to use, and each problem with the record in which it was found."""
        if not any(record.unresolved for record in records):
            return records, []
        usable, refused = [], []
        for record in records:
            opened, problem = self._unseal(record)
            if problem:
                refused.append((record, problem))
            for each in opened:
                if clash := self._owners.vet(each):
                    refused.append((each, clash))
                if each.values or not clash:
                    usable.append(each)
        return usable, refused

    def _unseal(self, record: Record) -> tuple[list[Record], Rejected | None]:
        """What stands in this record's place, and any problem that its partition's decoder could not report."""
        if record.sealed is None or self._decoder is None:
            return [record], None
        if not record.sealed:
            return [], None
        value, key, headers = msgspec.msgpack.decode(record.sealed)
        problem = None
        try:
            records = self._decoder.decode(Message(value, key, record.offset, None, headers))
        except Rejected as rejected:
            records = rejected.kept
            problem = rejected if rejected.reason == "unknown_alias" or not record.values else None
        for each in records:
            each.time -= record.skew
            each.partition, each.stamp, each.received = record.partition, record.stamp, record.received
            each.sender = next(iter(each.senders.values()), None) if each.senders else None
        # Only the sealed record, the oldest, has been held against the clock.
        timely = [each for each in records if each.time <= record.time + DAY]
        if len(timely) < len(records):
            problem = Rejected("absurd_time", "a reading is dated days after the rest of its message", record.offset)
        return timely, problem
