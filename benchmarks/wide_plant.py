"""The load for the speed and memory benchmarks: plain JSON rows of 20 tags, with one soft sensor."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
from confluent_kafka import Producer

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import SECOND
from plantwatch.daemon.simulation.export import START
from tools.broker import Broker
from tools.process import Daemon, all_read

TRAINING_ROWS, TRAINING_SPACING = 4000, 100
CONFIG = """
[sources.dcs]
topic = "{name}.dcs"
[sources.lab]
topic = "{name}.lab"
delay = "0s"
[soft_sensors.quality]
inputs = "dcs"
labels = "lab"
target = "quality"
"""


def plant(
    tags: int = 20, period: int = SECOND // 10, seed: int = 0, start: int = START
) -> Iterator[tuple[dict[str, object], dict[str, object]]]:
    """For ever: a row, and the lab result that a sample drawn then would give."""
    rng, names = np.random.default_rng(seed), [f"TI{100 + n}" for n in range(tags)]
    rates, first = rng.uniform(0.002, 0.05, (2, tags)), 0
    while True:
        steps = np.arange(first, first + 5000)
        state = np.sin(steps[:, None] * rates[0]) + np.sin(steps[:, None] * rates[1])
        readings = (50 + 5 * state + rng.normal(0, 0.2, state.shape)).round(3)
        qualities = 10 + state[:, 0] - 0.5 * state[:, 1] + 0.2 * state[:, 2] ** 2 + rng.normal(0, 0.05, len(steps))
        for step, row, quality in zip(steps.tolist(), readings.tolist(), qualities.tolist()):
            time = format_time(start + step * period)
            yield {"time": time, **dict(zip(names, row))}, {"time": time, "quality": quality}
        first += len(steps)


@dataclass
class Bench:
    """A broker, and a folder for configs and state."""

    broker: Broker
    folder: Path
    cluster: Cluster
    producer: Producer

    def daemon(self, name: str, client: str = "default") -> Daemon:
        path = self.folder / f"{name}.toml"
        path.write_text(CONFIG.format(name=name))
        for topic in "dcs", "lab":
            self.cluster.ensure_topic(f"{name}.{topic}", 1)
        kafka = {"BROKERS": self.broker.address, "GROUP": name, "PREFIX": name, "CLIENT": client}
        return Daemon(path, self.folder / name, {f"KAFKA__{key}": value for key, value in kafka.items()})

    def send(self, name: str, source: Iterator[tuple[dict, dict]], rows: int, lab_spacing: int | None = None) -> None:
        for number, (row, result) in enumerate(islice(source, rows)):
            self.producer.produce(f"{name}.dcs", msgspec.json.encode(row))
            if lab_spacing and number % lab_spacing == lab_spacing // 2:
                self.producer.produce(f"{name}.lab", msgspec.json.encode(result))
            if number % 50_000 == 49_999:
                self.producer.flush()
        self.producer.flush()

    def wait_until_read(self, name: str, daemon: Daemon) -> None:
        daemon.wait_for(lambda: all_read(self.cluster, name, [f"{name}.dcs"]), "all to be read", 3600)

    def train(self, name: str, daemon: Daemon, source: Iterator[tuple[dict, dict]]) -> None:
        """Start the daemon, and leave it serving a model."""
        self.send(name, source, TRAINING_ROWS, TRAINING_SPACING)
        self.wait_until_read(name, daemon.start())
        daemon.wait_until("serving").wait_for(lambda: daemon.metric("model_version"), "a model")


@contextmanager
def bench() -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder) / "kafka") as broker,
        Cluster(Connection(brokers=broker.address)) as cluster,
    ):
        options = {"bootstrap.servers": broker.address, "compression.type": "lz4", "enable.idempotence": True}
        options["log_level"] = 0  # it outlives the broker, and would complain
        yield Bench(broker, Path(folder), cluster, Producer(options))
