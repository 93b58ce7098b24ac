"""confluent-kafka, from the `fast` extra."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, islice, repeat
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka import Message as Record

from plantwatch.connectors.kafka.reader import FETCH_WAIT, Partition, Reader
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.kafka.tokens import fetch_token
from plantwatch.connectors.kafka.trouble import PATIENCE, bounded
from plantwatch.connectors.kafka.writer import BATCH_BYTES, TRANSACTION_SECONDS, GroupOffsets, MessageBatch, Writer
from plantwatch.connectors.records import Message


def _options(connection: Connection) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": connection.brokers,
        "client.id": "plantwatch",
        "security.protocol": connection.protocol,
        "sasl.mechanism": connection.sasl,
        "ssl.ca.location": connection.ca_file and str(connection.ca_file),
        "ssl.certificate.location": connection.cert_file and str(connection.cert_file),
        "ssl.key.location": connection.cert_file and str(connection.key_file or connection.cert_file),
        "ssl.key.password": connection.key_password and connection.key_password.get_secret_value(),
        "reconnect.backoff.max.ms": 2000,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "logger": logging.getLogger("kafka.fast"),
    }
    if connection.sasl == "OAUTHBEARER":
        options["oauth_cb"] = lambda _: fetch_token(connection)
    elif connection.password:
        options |= {"sasl.username": connection.username, "sasl.password": connection.password.get_secret_value()}
    return {name: value for name, value in options.items() if value is not None}


class ConfluentReader(Reader):
    def __init__(self, connection: Connection, offsets: Mapping[Partition, int]) -> None:
        super().__init__(offsets)
        options = _options(connection) | {
            "group.id": connection.group,  # required, though it is never joined
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",  # skipping to another offset would lose records in silence
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": int(FETCH_WAIT * 1000),
            "fetch.queue.backoff.ms": 20,
            "fetch.max.bytes": 8 << 20,
            "queued.max.messages.kbytes": 16 << 10,
        }
        self._consumer = bounded(lambda: Consumer(options), "make a consumer")
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in offsets.items()])

    def _poll(self, seconds: float) -> dict[Partition, list[Message]]:
        # `consume` waits out its time unless it gets the whole number, so only the first message is waited for.
        records: list[Any] = self._consumer.consume(4000, 0)
        if not records and seconds:
            records = self._consumer.consume(1, seconds) + self._consumer.consume(4000, 0)
        if error := next(filter(None, map(Record.error, records)), None):
            raise KafkaException(error)
        # Column by column, as that keeps the loops in C.
        stamps = [stamp * 1000 if stamp > 0 else None for _, stamp in map(Record.timestamp, records)]
        headers = [own or () for own in map(Record.headers, records)]
        columns = (map(field, records) for field in (Record.value, Record.key, Record.offset))
        messages = map(tuple.__new__, repeat(Message), zip(*columns, stamps, headers))
        fetched: dict[Any, list[Message]] = defaultdict(list)
        for partition, run in groupby(zip(map(Record.topic, records), map(Record.partition, records))):
            fetched[partition] += islice(messages, len(list(run)))
        return fetched

    def _pause(self, partition: Partition, paused: bool) -> None:
        (self._consumer.pause if paused else self._consumer.resume)([TopicPartition(*partition)])

    def _client_position(self, partition: Partition) -> int:
        return self._consumer.position([TopicPartition(*partition)])[0].offset

    def _close(self) -> None:
        self._consumer.close()


class ConfluentWriter(Writer):
    def __init__(self, connection: Connection, transactional_id: str) -> None:
        self._groups: dict[str, Any] = {}
        options = _options(connection) | {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": TRANSACTION_SECONDS * 1000,
            "batch.size": BATCH_BYTES,
            "linger.ms": 100,  # the commit flushes
            "compression.type": "lz4",
            "partitioner": "murmur2_random",
            "queue.buffering.max.messages": 0,
            "retry.backoff.ms": 10,
        }
        self._producer = bounded(lambda: Producer(options), "make a producer")
        bounded(self._renew_token, "log in")
        bounded(lambda: self._producer.init_transactions(2 * PATIENCE), "start transactions", 2 * PATIENCE + 1)

    def _commit(self, parcels: Sequence[MessageBatch], progress: GroupOffsets | None) -> int:
        producer, produce = self._producer, self._producer.produce
        self._renew_token()
        producer.begin_transaction()
        last_offset = [-1]

        def note(_: object, message: Any) -> None:
            last_offset.append(message.offset())

        for parcel in parcels:
            topic, key, partition = parcel.topic, parcel.key, -1 if parcel.partition is None else parcel.partition
            if parcel.headers or parcel is parcels[-1]:
                delivered = note if parcel is parcels[-1] else lambda *_: None
                for value in parcel.values:
                    produce(topic, value, key, partition, on_delivery=delivered, headers=list(parcel.headers))
            else:
                for value in parcel.values:
                    produce(topic, value, key, partition)
        if progress and progress.offsets:
            offsets = [TopicPartition(*at, offset, progress.note) for at, offset in progress.offsets.items()]
            producer.send_offsets_to_transaction(offsets, self._group(progress.group), PATIENCE)
        producer.commit_transaction(2 * PATIENCE)
        return last_offset[-1]

    def _renew_token(self) -> None:
        """Before 2.13 the library asks for a token that is due only when polled, and transactions wait for it."""
        self._producer.poll(0)

    def _group(self, name: str) -> Any:
        """The library takes a group only as a consumer describes it, so one is made that never connects."""
        if name not in self._groups:
            consumer = Consumer({"group.id": name, "log_level": 0})
            self._groups[name] = consumer.consumer_group_metadata()
            consumer.close()
        return self._groups[name]

    def _close(self) -> None:
        self._producer.purge()
        self._producer.flush(0)
        del self._producer  # its threads and sockets end with the last reference


READER, WRITER = ConfluentReader, ConfluentWriter
