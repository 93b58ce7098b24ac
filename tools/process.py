"""The real `plantwatch run` as a child process, and a reader for what it publishes."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import msgspec
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.history import TopicHistory
from plantwatch.connectors.kafka.settings import Connection
from tools.broker import free_port

T = TypeVar("T")
PLANTWATCH = [sys.executable, "-m", "plantwatch.daemon"]


def wait_for(condition: Callable[[], T], what: str = "the condition", patience: float = 150) -> T:
    """The first true value of `condition()`. The patience only ends a hang, and is no measure of speed."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return value


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """From {"KAFKA__BROKERS": ...}."""
    return {**os.environ, **{f"PLANTWATCH_{name}": str(value) for name, value in settings.items()}}


class Daemon:
    """One instance, which can be started again after it has ended."""

    def __init__(self, config: Path, folder: Path, settings: Mapping[str, object] = {}) -> None:
        """`folder` gets its state and its log."""
        folder.mkdir(parents=True, exist_ok=True)
        self.config, self.state, self._log = config, folder / "state", folder / "log"
        self.address = f"127.0.0.1:{free_port()}"
        self.settings = {"STATE__DIR": self.state, "HTTP__LISTEN": self.address, **settings}
        self.command = PLANTWATCH
        self.process: subprocess.Popen[bytes] | None = None
        self._http = httpx.Client(base_url=f"http://{self.address}", timeout=60, trust_env=False)

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self, more_environment: Mapping[str, str] = {}, **options: Any) -> Self:
        with self._log.open("ab") as log:
            command = [*self.command, "run", str(self.config)]
            variables = {**environment(self.settings), **more_environment}
            self.process = subprocess.Popen(command, env=variables, stdout=log, stderr=log, **options)
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        if self.process is None:
            return None
        self.process.send_signal(how)
        return self.process.wait(180)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def get(self, path: str) -> httpx.Response:
        """Status 0 while it does not listen."""
        try:
            return self._http.get(path)
        except httpx.TransportError:
            return httpx.Response(0)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def samples(self, name: str, **labels: str) -> list[Sample]:
        samples = (s for family in text_string_to_metric_families(self.get("/metrics").text) for s in family.samples)
        return [s for s in samples if s.name == f"plantwatch_{name}" and labels.items() <= s.labels.items()]

    def wait_for(self, condition: Callable[[], T], what: str, patience: float = 150) -> T:
        """Fails at once, and with the log, if the daemon ends."""

        def alive_and() -> T:
            if not self.running:
                raise TimeoutError("it has ended")
            return condition()

        try:
            return wait_for(alive_and, what, patience)
        except TimeoutError as error:
            raise TimeoutError(f"{what}: {error}\n{self.get('/readyz').text}\n{self.log[-4000:]}") from None

    def wait_until(self, role: str = "serving", patience: float = 150) -> Self:
        self.wait_for(lambda: self.get("/readyz").text.startswith(f"ready: {role}"), role, patience)
        return self

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._http.close()


def published(brokers: str, topic: str) -> list[dict[str, Any]]:
    """What a `read_committed` reader sees."""
    with TopicHistory(Connection(brokers=brokers), topic) as history:
        return [
            msgspec.json.decode(m.value or b"") for partition in history.partitions for m in history.messages(partition)
        ]


def all_read(cluster: Cluster, group: str, topics: Iterable[str]) -> bool:
    """Whether the group has committed the end of each partition of these topics."""
    partitions = [
        (name, number) for name, topic in cluster.topics(list(topics)).items() for number in range(topic.partitions)
    ]
    committed = cluster.committed(group)
    ends = cluster.ends(partitions, committed=False)
    return all(committed.get(partition, (0,))[0] >= end for partition, end in ends.items())
