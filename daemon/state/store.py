"""One shard's stored state: a snapshot and a journal in the state topic, mirrored in SQLite."""

import contextlib
import logging
import secrets
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, Self

from plantwatch.connectors.kafka.clients import open_reader
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.writer import GroupOffsets, MessageBatch, Writer
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.state import chunks, codec
from plantwatch.daemon.state.chunks import MANIFEST, Manifest
from plantwatch.daemon.state.mirror import Mirror

log = logging.getLogger(__name__)

TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(64 << 20), "segment.ms": str(3_600_000)}
TRANSACTION_BYTES = 8 << 20  # of a snapshot, so that a large one is never in memory twice over


class Store:
    """The writer must exist before `load`: making it is what stops an earlier owner from adding anything."""

    def __init__(self, config: Config, shard: int, topic_id: str, writer: Writer) -> None:
        self._kafka, self._topic_id, self._writer = config.kafka, topic_id, writer
        self._partition = config.kafka.topic("state"), shard
        self._path = config.state.dir / f"{self._partition[0]}-{shard}.sqlite"
        self._mirror: Mirror | None = None
        self._manifest = Manifest(0, "B", 0)
        self.journal_chunks = self.journal_bytes = self.snapshot_bytes = 0
        self.disk_problem: str | None = None

    def load(self, cluster: Cluster) -> tuple[list[Any], list[Any]]:
        """The snapshot's items and the journal's; none of either on a first start."""
        try:
            return self._load(cluster, self._open_mirror())
        except (sqlite3.Error, codec.CorruptState) as error:
            log.warning("%s cannot be used (%s). Reading the state from Kafka instead.", self._path, error)
        self._discard_mirror()
        with contextlib.closing(Mirror(None)) as mirror:
            return self._load(cluster, mirror)

    def _load(self, cluster: Cluster, mirror: Mirror) -> tuple[list[Any], list[Any]]:
        partition = self._partition
        start, end = cluster.starts([partition])[partition], cluster.ends([partition], committed=False)[partition]
        topic_id, offset = mirror.position
        if topic_id and (topic_id != self._topic_id or offset > end):
            log.warning(
                "The state topic is not the one that %s copied. If it is empty, that copy is used; "
                "to start afresh instead, delete the topic and the state folder.",
                self._path,
            )
            offset = start
        if max(start, offset) < end:
            with open_reader(self._kafka, {partition: max(start, offset)}) as reader:
                records = ((message.key, message.value) for message in reader.messages(partition, end))
                mirror.put(records, (self._topic_id, end))
        if (manifest := mirror.get(MANIFEST)) is None:
            return [], []
        self._manifest = codec.loads(manifest)
        return chunks.read(mirror.get, self._manifest)

    def append(self, item: Any, outputs: Sequence[MessageBatch], progress: GroupOffsets) -> None:
        """Commit outputs together with the journal item that explains them."""
        values = chunks.cut(item, self._manifest.generation)
        records = [(chunks.journal_key(index), value) for index, value in enumerate(values, self.journal_chunks)]
        self._writer.commit([*outputs, *self._parcels(records)], progress)
        self.journal_chunks += len(values)
        self.journal_bytes += sum(map(len, values))

    def snapshot(self, items: Iterable[Any], outputs: Sequence[MessageBatch], progress: GroupOffsets) -> None:
        """Replace the snapshot and empty the journal. The outputs commit at the moment that it takes force."""
        old = self._manifest
        generation, side = secrets.randbits(63), "A" if old.side == "B" else "B"
        records: list[tuple[bytes, bytes | None]] = []
        written = size = pending = 0
        self.disk_problem = None
        for value in (value for item in items for value in chunks.cut(item, generation)):
            records.append((chunks.snapshot_key(side, written), value))
            written, size, pending = written + 1, size + len(value), pending + len(value)
            if pending >= TRANSACTION_BYTES:
                self._writer.commit(self._parcels(records))
                self._copy(records, None)
                records, pending = [], 0
        manifest = Manifest(generation, side, written)
        records += [(chunks.snapshot_key(old.side, index), None) for index in range(old.chunks)]
        records.append((MANIFEST, codec.dumps(manifest)))
        offset = self._writer.commit([*outputs, *self._parcels(records)], progress)
        self._copy(records, (self._topic_id, offset + 1))
        self._manifest, self.snapshot_bytes, self.journal_chunks, self.journal_bytes = manifest, size, 0, 0

    def _parcels(self, records: Sequence[tuple[bytes, bytes | None]]) -> list[MessageBatch]:
        topic, partition = self._partition
        return [MessageBatch(topic, key, [value], partition) for key, value in records]

    def _copy(self, records: Sequence[tuple[bytes, bytes | None]], position: tuple[str, int] | None) -> None:
        """Kafka already has these, so a failing disk only makes the next start slower."""
        if self.disk_problem:
            return
        try:
            (self._mirror or self._open_mirror()).put(records, position)
        except (sqlite3.Error, OSError) as error:
            self.disk_problem = f"Cannot write {self._path} ({error}). The state is safe in Kafka."
            self._discard_mirror()

    def _open_mirror(self) -> Mirror:
        with contextlib.suppress(OSError):  # SQLite reports it
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._mirror = Mirror(self._path)
        return self._mirror

    def _discard_mirror(self) -> None:
        self.__exit__()
        for path in self._path, self._path.with_name(self._path.name + "-journal"):
            with contextlib.suppress(OSError):
                path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._mirror:
            self._mirror.close()
        self._mirror = None
