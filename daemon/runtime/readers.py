"""Read an engine's lanes from Kafka."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from plantwatch.connectors.kafka.clients import open_reader
from plantwatch.connectors.kafka.reader import Partition, Reader
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.daemon.ingest.merge import PartitionKey


@contextmanager
def lane_readers(
    connection: Connection, lanes: Mapping[PartitionKey, Partition], offsets: Mapping[PartitionKey, int]
) -> Iterator[dict[PartitionKey, Reader]]:
    """A reader for each lane. Lanes share one, unless several sources pick from the same partition."""
    groups: list[dict[Partition, PartitionKey]] = []
    for lane, partition in lanes.items():
        if all(partition in group for group in groups):
            groups.append({})
        next(group for group in groups if partition not in group)[partition] = lane
    with ExitStack() as stack:
        readers: dict[PartitionKey, Reader] = {}
        for group in groups:
            reader = stack.enter_context(open_reader(connection, {at: offsets[lane] for at, lane in group.items()}))
            readers |= dict.fromkeys(group.values(), reader)
        yield readers
