"""On public plant data and a real broker, `run` gives the predictions of `replay`, also when stopped halfway."""

import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.scenario import print_table, scenarios_folder, target
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.daemon.settings.loading import load_config
from tools.broker import Broker
from tools.process import PLANTWATCH, Daemon, all_read, environment, published, wait_for
from tools.prometheus import scraping

NAMES = ("soft-debutanizer", "fault-tep", "load-tetouan-1")


def same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    def agree(a: object, b: object) -> bool:
        return math.isclose(a, b, rel_tol=1e-6) if isinstance(a, float) and isinstance(b, float) else a == b

    return one.keys() == other.keys() and all(agree(one[name], other[name]) for name in one)


def compare(broker: Broker, cluster: Cluster, folder: Path, name: str) -> tuple[str, int, int, int, int]:
    config = scenarios_folder() / name / "plantwatch.toml"
    topics = {f"SOURCES__{source.upper()}__TOPIC": f"{name}.{source}" for source in load_config(config).sources}
    settings = {"KAFKA__BROKERS": broker.address, "KAFKA__GROUP": name, "KAFKA__PREFIX": name, **topics}
    for command in ["replay", config, "--out", folder], ["publish", config]:
        subprocess.run([*PLANTWATCH, *command], env=environment(settings), check=True, capture_output=True)
    replayed = [msgspec.json.decode(line) for line in (folder / "predictions.jsonl").read_bytes().splitlines()]
    with Daemon(config, folder, settings) as daemon, scraping(daemon.address, folder) as query:
        daemon.wait_for(lambda: daemon.metric("predictions_total") >= len(replayed) / 2, "halfway", 1800)
        assert daemon.stop() == 0
        stopped_at = len(published(broker.address, f"{name}.predictions"))
        daemon.start().wait_for(lambda: all_read(cluster, name, topics.values()), "the end", 1800)
        wait_for(lambda: query("plantwatch_model_version"), "Prometheus to have scraped it")
        assert daemon.stop() == 0
    live = published(broker.address, f"{name}.predictions")
    return name, len(replayed), stopped_at, len(live), sum(map(same, live, replayed))


def run() -> bool:
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder) / "kafka") as broker,
        Cluster(Connection(brokers=broker.address)) as cluster,
    ):
        rows = [compare(broker, cluster, Path(folder) / name, name) for name in NAMES]
    print_table("Predictions", ["Scenario", "Replay", "At the stop", "Run", "The same"], rows)
    equal = all(replay == live == agreeing for _, replay, _, live, agreeing in rows)
    return target("run gives the predictions of replay, each once", "yes" if equal else "no", equal)
