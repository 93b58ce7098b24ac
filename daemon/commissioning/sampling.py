"""A source's records, from its files or its topic, with nothing changed in Kafka."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files import read_records
from plantwatch.connectors.formats import FORMATS, open_decoder, open_resolver
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.records import Message, Record, Rejected, Unavailable
from plantwatch.daemon.settings.source import SourceSettings

SAMPLE = 20_000  # of each partition's latest messages
_FROM_START = 200_000  # for a format that has to be read from there


def from_files(source: SourceSettings) -> Iterator[Record | Rejected]:
    return chain.from_iterable(read_records(path, source) for path in (source.history, source.file) if path)


def from_topic(kafka: Connection, source: SourceSettings, sample: bool) -> Iterator[Record | Rejected]:
    """Up to the topic's present end, merged by time."""
    from plantwatch.connectors.kafka.history import TopicHistory  # slow to load, and files do not need it

    assert source.topic is not None
    from_start = FORMATS[source.format].needs_start
    with TopicHistory(kafka, source.topic, SAMPLE if sample and not from_start else None) as topic:
        most = _FROM_START if sample else None
        lanes = [decode_all(islice(topic.messages(number), most), source, number) for number in topic.partitions]
        yield from merged(lanes, source)


def merged(lanes: list[Iterator[Record | Rejected]], source: SourceSettings) -> Iterator[Record | Rejected]:
    resolver = open_resolver(source, {})
    for item in heapq.merge(*lanes, key=lambda item: item.time if isinstance(item, Record) else 0):
        if isinstance(item, Rejected):
            yield item
            continue
        records, refused = resolver.resolve([item])
        for _, problem in refused:
            problem.detail = f"partition {item.partition}, offset {item.offset}: {problem.detail}"
            yield problem
        yield from records


def decode_all(messages: Iterable[Message], source: SourceSettings, partition: int) -> Iterator[Record | Rejected]:
    decode = open_decoder(source, {}).decode
    for message in messages:
        try:
            records = decode(message)
        except Rejected as rejected:
            records = rejected.kept
            rejected.detail = f"partition {partition}, offset {message.offset}: {rejected.detail}"
            yield rejected
        except Unavailable as outage:
            raise UserError(str(outage)) from None
        for record in records:
            record.partition = partition
            yield record
