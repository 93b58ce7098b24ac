"""Read an engine's partitions from Kafka."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from plantwatch.connectors.kafka.clients import open_reader
from plantwatch.connectors.kafka.reader import Partition, Reader
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.daemon.ingest.merge import PartitionKey


@contextmanager
def partition_readers(
    connection: Connection, partitions: Mapping[PartitionKey, Partition], offsets: Mapping[PartitionKey, int]
) -> Iterator[dict[PartitionKey, Reader]]:
    """A reader for each. They share one, unless several sources pick from the same partition of a topic."""
    groups: list[dict[Partition, PartitionKey]] = []
    for key, partition in partitions.items():
        if all(partition in group for group in groups):
            groups.append({})
        next(group for group in groups if partition not in group)[partition] = key
    with ExitStack() as stack:
        readers: dict[PartitionKey, Reader] = {}
        for group in groups:
            reader = stack.enter_context(open_reader(connection, {at: offsets[key] for at, key in group.items()}))
            readers |= dict.fromkeys(group.values(), reader)
        yield readers
