"""A small simulated plant, and a daemon on it."""

import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pytest

from plantwatch.connectors.files import read_messages
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import DAY, HOUR
from plantwatch.daemon.runtime.publishing import trial_writer
from plantwatch.daemon.settings.loading import load_config
from plantwatch.daemon.simulation.export import export
from tools.process import PLANTWATCH, Daemon, all_read, environment, published


@pytest.fixture(scope="session")
def plantwatch():
    def call(*arguments, settings=None, check=True):
        command = [*PLANTWATCH, *map(str, arguments)]
        done = subprocess.run(command, env=environment(settings or {}), capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), done.stderr
        return done

    return call


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The config of 14 hours of the demo plant. Its first fault lasts from row 720 to row 799."""
    return export(tmp_path_factory.mktemp("plant"), 14 * HOUR, meter_lead=9 * DAY)


@dataclass
class Site:
    """One test's topics, for a copy of the simulated plant."""

    path: Path
    brokers: str
    name: str
    settings: dict
    stack: ExitStack

    def keep_only(self, *sections):
        tables = self.path.read_text().split("\n\n")
        kept = [table for table in tables if table.startswith(tuple(f"[{name}." for name in ("sources", *sections)))]
        self.path.write_text("\n\n".join(kept) + "\n")
        return self

    @property
    def config(self):
        return load_config(self.path, environment(self.settings))

    def daemon(self, folder="one", **settings):
        daemon = Daemon(self.path, self.path.parent / folder, self.settings | settings)
        self.stack.push(daemon)
        return daemon

    def messages(self, source):
        settings = self.config.sources[source]
        return [message.value for message in read_messages(settings.file, settings)]

    def send(self, source, values, partition=None):
        topic = f"{self.name}.{source}"
        with trial_writer(self.config.kafka, [topic]) as writer:
            values = [msgspec.json.encode(value) if isinstance(value, dict) else value for value in values]
            writer.commit([MessageBatch(topic, b"", values, partition)])

    def cluster(self):
        return Cluster(self.config.kafka)

    def wait_until_read(self, daemon):
        with self.cluster() as cluster:
            topics = [source.topic for source in self.config.used_sources.values()]
            daemon.wait_for(lambda: all_read(cluster, self.name, topics), "all to be read")
            # The markers that make a commit visible reach each partition in their own time.
            outputs = [(f"{self.name}.{topic}", 0) for topic in ("predictions", "alerts", "rejected")]
            daemon.wait_for(lambda: cluster.ends(outputs) == cluster.ends(outputs, committed=False), "the commit")

    def output(self, topic):
        return published(self.brokers, f"{self.name}.{topic}")


@pytest.fixture
def new_site(simulated, tmp_path, unique):
    def make(broker, **more):
        folder = shutil.copytree(simulated.parent, tmp_path / "plant")
        settings = {"KAFKA__BROKERS": broker.address, "KAFKA__GROUP": unique, "KAFKA__PREFIX": unique}
        settings |= {"KAFKA__SESSION_TIMEOUT": "6s"}
        settings |= {f"SOURCES__{name.upper()}__TOPIC": f"{unique}.{name}" for name in ("dcs", "lab", "events", "grid")}
        return Site(folder / simulated.name, broker.address, unique, settings | more, stack)

    with ExitStack() as stack:
        yield make


@pytest.fixture
def site(new_site, broker):
    return new_site(broker)
