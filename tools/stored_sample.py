"""Write a sample of the present stored format into tests/daemon/stored/: `python -m tools.stored_sample`.

Run it once for each new format number. A sample that is already there must never be replaced.
"""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.history import TopicHistory
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.records import DAY, MINUTE
from plantwatch.daemon.runtime import journal  # noqa: F401  (it lists the stored classes)
from plantwatch.daemon.simulation.export import export
from plantwatch.daemon.state import codec, records
from plantwatch.daemon.state.mirror import Mirror
from tools.broker import Broker
from tools.process import PLANTWATCH, Daemon, all_read, environment

SAMPLES = Path(__file__).parents[1] / "tests" / "daemon" / "stored"
MINUTES, METER_LEAD = 1360, 4 * DAY  # it ends within the second fault, after the first has been labelled
TOPICS = [f"plant.{source}" for source in ("dcs", "lab", "events", "grid")]


def write_sample(target: Path, folder: Path, broker: Broker) -> None:
    """The state topic of the demo plant after a kill, with a pinned version."""
    config, connection = export(folder, MINUTES * MINUTE, meter_lead=METER_LEAD), Connection(brokers=broker.address)
    daemon = Daemon(config, folder, {"KAFKA__BROKERS": broker.address})
    subprocess.run([*PLANTWATCH, "publish", config], env=environment(daemon.settings), check=True)
    with daemon, Cluster(connection) as cluster:
        daemon.wait_for(lambda: all_read(cluster, "plantwatch", TOPICS), "the plant", 900)
        daemon.wait_until("serving")
        subprocess.run(
            [*PLANTWATCH, "models", config, "impurity", "--pin"], env=environment(daemon.settings), check=True
        )
    with TopicHistory(connection, "plantwatch.state") as topic, contextlib.closing(Mirror(target)) as mirror:
        compacted = {message.key: message.value for message in topic.messages(0)}
        in_force: dict[bytes, bytes | None] = {}
        records.read(lambda key: in_force.setdefault(key, compacted.get(key)))
        mirror.put(in_force.items(), ("sample", 0))
    shutil.copy(config, target.with_suffix(".toml"))


if __name__ == "__main__":
    sample = SAMPLES / f"format-{codec.FORMAT}.sqlite"
    if sample.exists():
        sys.exit(f"{sample} exists.")
    SAMPLES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch) / "kafka") as running:
        write_sample(sample, Path(scratch), running)
