"""kafka-python."""

import contextlib
from collections.abc import Mapping, Sequence

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError
from kafka.partitioner.default import murmur2

from plantwatch.connectors.kafka.connect import connect
from plantwatch.connectors.kafka.reader import FETCH_WAIT, Partition, Reader
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.kafka.trouble import PATIENCE, KafkaTrouble, bounded
from plantwatch.connectors.kafka.writer import BATCH_BYTES, TRANSACTION_SECONDS, GroupOffsets, MessageBatch, Writer
from plantwatch.connectors.records import Message


class KafkaPythonReader(Reader):
    def __init__(self, connection: Connection, offsets: Mapping[Partition, int]) -> None:
        super().__init__(offsets)
        self._consumer = connect(
            KafkaConsumer,
            connection,
            enable_auto_commit=False,
            auto_offset_reset="none",  # skipping to another offset would lose records in silence
            isolation_level="read_committed",
            fetch_max_wait_ms=int(FETCH_WAIT * 1000),
            fetch_max_bytes=8 << 20,
            max_poll_records=4000,
            retry_backoff_ms=20,
            metrics_enabled=False,
        )
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def _poll(self, seconds: float) -> dict[Partition, list[Message]]:
        return {
            (tp.topic, tp.partition): [
                Message(r.value, r.key, r.offset, r.timestamp * 1000 if r.timestamp > 0 else None, r.headers)
                for r in records
            ]
            for tp, records in self._consumer.poll(seconds * 1000).items()
        }

    def _pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)(TopicPartition(*partition))

    def _client_position(self, partition: Partition) -> int:
        return self._consumer.position(TopicPartition(*partition), timeout_ms=1000) or 0

    def _close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)


class KafkaPythonWriter(Writer):
    def __init__(self, connection: Connection, transactional_id: str) -> None:
        self._producer = connect(
            KafkaProducer,
            connection,
            transactional_id=transactional_id,
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
            max_block_ms=int(PATIENCE * 2000),
            batch_size=BATCH_BYTES,
            linger_ms=1000,  # the commit flushes
            compression_type="lz4",
            retry_backoff_ms=10,  # slept whenever a transaction follows closely on the last
            metrics_enabled=False,
        )
        try:
            bounded(self._producer.init_transactions, "start transactions", 2 * PATIENCE + 1)
        except KafkaTrouble:
            self.__exit__()
            raise

    def _commit(self, parcels: Sequence[MessageBatch], progress: GroupOffsets | None) -> int:
        producer = self._producer
        producer.begin_transaction()
        sent = []
        for parcel in parcels:
            topic, key, partition = parcel.topic, parcel.key, parcel.partition
            headers = [(name, value or b"") for name, value in parcel.headers]
            if partition is None and key is not None:  # hashed once here, and not for each message
                partition = (murmur2(key) & 0x7FFFFFFF) % len(producer.partitions_for(topic))
            sent += [producer.send(topic, value, key, headers, partition) for value in parcel.values]
        if progress and progress.offsets:
            offsets = {
                TopicPartition(*at): OffsetAndMetadata(n, progress.note, -1) for at, n in progress.offsets.items()
            }
            producer.send_offsets_to_transaction(offsets, progress.group)
        producer.flush()
        for future in sent:  # flush only logs a failure, and some never reach the transaction's own state
            if not future.succeeded():
                future.get(PATIENCE)
        producer.commit_transaction()
        return sent[-1].value.offset if sent else -1

    def _close(self) -> None:
        # Closing flushes first, and gives up there if that times out. The sender thread has to end all the same.
        with contextlib.suppress(KafkaTimeoutError):
            self._producer.close(timeout=1)
        self._producer._sender.force_close()


READER, WRITER = KafkaPythonReader, KafkaPythonWriter
