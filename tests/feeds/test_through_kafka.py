"""The plant in each format, through a real broker."""

import json
import tomllib
from collections import defaultdict
from itertools import cycle

import numpy as np
import pytest
from kafka import KafkaProducer
from kafka.partitioner import murmur2

from plantwatch.connectors.formats import FORMATS
from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.daemon.replay.replay import replay
from plantwatch.daemon.settings.loading import make_config
from tests.feeds.plant import QUICK_RECIPE, iso, lab_csv, wide_csv
from tests.feeds.senders import SENDERS, message
from tools.process import Daemon, all_read, published

pytestmark = pytest.mark.kafka

CODECS = ("gzip", "snappy", "lz4", "zstd", None)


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


def test_each_format_gives_the_predictions_of_the_clean_csv(broker, unique, registry, plant, tmp_path):
    rows, labs = plant[0][:80], plant[1][:6]
    (tmp_path / "process.csv").write_text(wide_csv(rows))
    (tmp_path / "lab.csv").write_text(lab_csv(labs))
    send(broker, f"{unique}.lab", debezium(labs))
    sources = {
        "csv": {"file": "process.csv"},
        "lab_csv": {"file": "lab.csv", "known_at": "reported"},
        "lims": {"topic": f"{unique}.lab", "format": "connect"},
    }
    for name, codec in zip(FORMATS, cycle(CODECS)):
        send(broker, f"{unique}.{name}", SENDERS[name](rows), codec)
        sources[name] = {"topic": f"{unique}.{name}", "format": name, "schema_registry": registry.url}
    monitors = {
        name: {"inputs": name, "labels": "lab_csv" if name == "csv" else "lims", "target": "butane", **QUICK_RECIPE}
        for name in ("csv", *FORMATS)
    }
    tables = {"kafka": {"brokers": broker.address}, "sources": sources, "soft_sensors": monitors}
    replay(make_config(tables, tmp_path), tmp_path / "out")

    assert (tmp_path / "out" / "rejected.jsonl").read_text() == ""
    numbers, rest = defaultdict(list), defaultdict(list)
    for prediction in map(json.loads, (tmp_path / "out" / "predictions.jsonl").read_text().splitlines()):
        name = prediction.pop("monitor")
        numbers[name].append([prediction.pop(field) for field in ("value", "low", "high")])
        rest[name].append(prediction)
    assert len(rest["csv"]) == len(rows) and len({value for value, _, _ in numbers["csv"]}) > 20
    for name in FORMATS:
        assert rest[name] == rest["csv"], name
        np.testing.assert_allclose(np.array(numbers[name], float), np.array(numbers["csv"], float), 1e-9, err_msg=name)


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


def test_a_sparkplug_analyser_teaches_as_its_spreadsheet_does(broker, unique, plant, tmp_path):
    rows, labs = plant[0][:80], plant[1][:6]
    (tmp_path / "process.csv").write_text(wide_csv(rows))
    (tmp_path / "lab.csv").write_text(lab_csv(labs))
    birth, *data = SENDERS["sparkplug"]([(time, {"butane": value}) for time, _, value in labs])
    assert len({murmur2(sent.key) % 2**31 % 3 for sent in (birth, data[0])}) == 2, "they must be on two partitions"
    send(broker, unique, [birth, *data])
    sources = {
        "dcs": {"file": "process.csv"},
        "sheet": {"file": "lab.csv", "delay": "5m"},
        "analyser": {"topic": unique, "format": "sparkplug", "delay": "5m"},
    }
    monitors = {
        name: {"inputs": "dcs", "labels": name, "target": "butane", **QUICK_RECIPE} for name in list(sources)[1:]
    }
    tables = {"kafka": {"brokers": broker.address}, "sources": sources, "soft_sensors": monitors}
    replay(make_config(tables, tmp_path), tmp_path / "out")

    found = defaultdict(list)
    for prediction in map(json.loads, (tmp_path / "out" / "predictions.jsonl").read_text().splitlines()):
        found[prediction["monitor"]].append(prediction["value"])
    assert len(set(found["sheet"])) > 20
    assert found["analyser"] == pytest.approx(found["sheet"])


def test_check_names_two_devices_that_share_a_tag_and_init_tells_them_apart(command, broker, unique, plant, tmp_path):
    keys = [f"umh.v1.acme.{unit}._historian.kW" for unit in ("unit1", "unit2")]
    assert len({murmur2(key.encode()) % 2**31 % 3 for key in keys}) == 2, "they must be on two partitions"
    sent = [
        message({"value": values["TI101"], "timestamp_ms": time // 1000 + 20_000 * n}, key)
        for time, values in plant[0]
        for n, key in enumerate(keys)
    ]
    send(broker, unique, sent)
    path = tmp_path / "plant.toml"
    assert command("init", "--topic", unique, "--brokers", broker.address, "--out", path).exit_code == 0
    (source,) = tomllib.loads(path.read_text())["sources"].values()
    assert source["asset"] == "location"
    path.write_text(path.read_text().replace('asset = "location"', ""))
    assert "'kW' comes from both" in command("check", path).output


def test_a_live_sparkplug_analyser_is_learned_once_over_a_kill(broker, unique, plant, tmp_path):
    rows, labs = plant[0][:80], plant[1][:6]
    topics = {
        f"{unique}.lab": SENDERS["sparkplug"]([(time, {"butane": value}) for time, _, value in labs]),
        f"{unique}.dcs": [sent._replace(key=b"one partition") for sent in SENDERS["json"](rows)],
    }
    (tmp_path / "plant.toml").write_text(
        f'[kafka]\nbrokers = "{broker.address}"\ngroup = "{unique}"\nprefix = "{unique}"\nsession_timeout = "6s"\n'
        f'[sources.dcs]\ntopic = "{unique}.dcs"\n[sources.lab]\ntopic = "{unique}.lab"\nformat = "sparkplug"\n'
        '[soft_sensors.c4]\ninputs = "dcs"\nlabels = "lab"\ntarget = "butane"\n'
    )

    def send_half(half):
        for topic, messages in topics.items():
            middle = len(messages) // 2
            send(broker, topic, messages[middle:] if half else messages[:middle])

    def wait_until_learned(count):
        daemon.wait_for(lambda: all_read(cluster, unique, topics), "all to be read")
        daemon.wait_for(lambda: daemon.metric("labels") == count, f"{count} results")

    for topic in topics:
        send(broker, topic, [])
    with Daemon(tmp_path / "plant.toml", tmp_path) as daemon, Cluster(Connection(brokers=broker.address)) as cluster:
        daemon.wait_until("serving")
        send(broker, f"{unique}.lab", [topics[f"{unique}.lab"].pop(0)])  # the birth is stored before its data is sent
        daemon.wait_for(lambda: all_read(cluster, unique, topics), "the birth")
        send_half(0)
        wait_until_learned(3)
        daemon.kill()
        send_half(1)
        daemon.start()
        wait_until_learned(len(labs))
    assert published(broker.address, f"{unique}.rejected") == []
