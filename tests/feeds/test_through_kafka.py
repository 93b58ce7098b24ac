"""The plant in each format, through a real broker."""

import json
import tomllib
from itertools import cycle

import pytest
from kafka import KafkaProducer

from plantwatch.connectors.formats import format_names
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.daemon.config.loading import make_config
from plantwatch.daemon.replay.replay import replay
from tests.feeds.plant import iso, lab_csv, wide_csv
from tests.feeds.senders import SENDERS, message

pytestmark = pytest.mark.kafka

CODECS = dict(zip(format_names(), cycle(["gzip", "snappy", "lz4", "zstd", None])))
MONITOR = {"soft_sensors": {"butane": {"inputs": "dcs", "labels": "lab", "target": "butane"}}}


def send(broker, topic, messages, codec=None):
    """Over three partitions, by key. Messages with no key are dealt out in turn."""
    with Cluster(Connection(brokers=broker.address)) as cluster:
        cluster.ensure_topic(topic, 3)
    producer = KafkaProducer(bootstrap_servers=broker.address, compression_type=codec, linger_ms=50)
    sent = [
        producer.send(topic, each.value, each.key, list(each.headers), None if each.key else n % 3)
        for n, each in enumerate(messages)
    ]
    producer.flush()
    assert all(future.get(30) for future in sent)
    producer.close()


def debezium(labs):
    return [
        message(
            {"op": "c", "after": {"id": n, "drawn": time // 1000, "butane": value}, "source": {"ts_ms": known // 1000}},
            json.dumps({"id": n}),
        )
        for n, (time, known, value) in enumerate(labs)
    ]


def replayed(tables, folder):
    replay(make_config(tables | MONITOR, folder), folder / "out")
    assert (folder / "out" / "rejected.jsonl").read_text() == ""
    return (folder / "out" / "predictions.jsonl").read_text().splitlines()


@pytest.fixture(scope="module")
def short_plant(plant):
    return plant[0][:180], plant[1][:17]


@pytest.fixture(scope="module")
def from_csv(short_plant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    (folder / "process.csv").write_text(wide_csv(short_plant[0]))
    (folder / "lab.csv").write_text(lab_csv(short_plant[1]))
    sources = {"dcs": {"file": "process.csv"}, "lab": {"file": "lab.csv", "known_at": "reported"}}
    lines = replayed({"sources": sources}, folder)
    assert len({json.loads(line)["value"] for line in lines}) > 50
    return lines


@pytest.mark.parametrize("name", format_names())
def test_each_format_gives_the_predictions_of_the_clean_csv(
    name, broker, unique, registry, short_plant, from_csv, tmp_path
):
    send(broker, f"{unique}.dcs", SENDERS[name](short_plant[0]), CODECS[name])
    send(broker, f"{unique}.lab", debezium(short_plant[1]))
    dcs = {"topic": f"{unique}.dcs", "format": name} | ({"schema_registry": registry.url} if name == "avro" else {})
    sources = {"dcs": dcs, "lab": {"topic": f"{unique}.lab", "format": "connect"}}
    assert replayed({"kafka": {"brokers": broker.address}, "sources": sources}, tmp_path) == from_csv


def test_init_read_and_check_on_topics(command, broker, unique, plant, tmp_path):
    send(broker, f"{unique}.dcs", SENDERS["sparkplug"](plant[0]))
    send(broker, f"{unique}.lab", debezium(plant[1]))
    path = tmp_path / "plant.toml"
    topics = "--topic", f"{unique}.lab", "--topic", f"{unique}.dcs"
    assert command("init", *topics, "--brokers", broker.address, "--out", path).exit_code == 0
    assert {name: source["format"] for name, source in tomllib.loads(path.read_text())["sources"].items()} == {
        "dcs": "sparkplug",
        "lab": "connect",
    }
    checked = command("check", path)
    assert checked.exit_code == 0 and "3 partitions" in checked.stdout and "29 of 29 labels" in checked.stdout
    first = json.loads(command("read", path, "dcs", "--limit", 1).stdout)
    assert first == {"time": iso(plant[0][0][0]), "asset": None, "tag": "TI101", "value": plant[0][0][1]["TI101"]}
    path.write_text(path.read_text().replace(f"{unique}.lab", f"{unique}.gone"))
    assert "there is no topic" in command("check", path).stderr
