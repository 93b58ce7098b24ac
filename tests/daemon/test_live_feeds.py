"""One daemon with default settings, on a real broker and the real clock, while each kind of sender goes wrong."""

import json
import random
import re
import threading
import time
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.settings import Connection
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import HOUR, SECOND
from tools.process import Daemon, published

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("live")]
CONFIG = """
[kafka]
prefix = "live"
session_timeout = "6s"

[sources.rows]
topic = "live.rows"
asset = "unit"

[sources.tags]
topic = "live.tags"
format = "telegraf"
asset = "unit"

[sources.lab]
topic = "live.lab"
asset = "unit"

[soft_sensors.quality]
inputs = "rows"
labels = "lab"
target = "quality"

[fault_monitors.unit]
inputs = "tags"
"""
PUMPS, TAGS = [f"pump-{number}" for number in range(30)], [f"t{number:02}" for number in range(20)]


class Plant(threading.Thread):
    """Ten rows a second of each pump, over six partitions, and a scan a second of each unit whose tags come singly."""

    def __init__(self, brokers):
        super().__init__(daemon=True)
        self.producer, self.stop = (
            Producer({"bootstrap.servers": brokers, "enable.idempotence": True}),
            threading.Event(),
        )
        self.start_time, self.sent = int(time.time() + 1) * SECOND, defaultdict(list)
        self.cut, self.stored, self.outage = False, [], []

    def send(self, source, document, **options):
        self.producer.produce(f"live.{source}", json.dumps(document), **options)

    def run(self):
        tenth = 0
        while not self.stop.wait((now := self.start_time + tenth * SECOND // 10) / SECOND - time.time()):
            for number, pump in enumerate(PUMPS):
                own = now - 2 * HOUR * (number % 6 == 5)  # the last partition is busy, and two hours behind
                row = {"time": format_time(own), "unit": pump, "a": random.random(), "b": random.random()}
                if (pump, tenth) == ("pump-0", 20):
                    self.send("rows", row | {"time": format_time(now + 3 * HOUR)}, partition=0)
                if (pump, tenth) == ("pump-1", 30):
                    row |= {f"stray{count}": 1 for count in range(19_000)}
                self.send("rows", row, partition=number % 6)
                self.sent[pump].append(format_time(own))
            if tenth % 10 == 0:
                self._scan(now, tenth // 10)
            tenth += 1
        self.producer.flush()

    def _scan(self, now, second):
        cut = self.cut
        for unit in "skewed", "dated", "cut":
            for place, tag in enumerate(TAGS):
                error = 90 * SECOND * (unit == "skewed" and place < 2) + 3 * HOUR * (
                    (unit, second, place) == ("dated", 8, 3)
                )
                host = "west" if unit == "cut" and place >= 12 else "east"
                reading = {"name": "opc", "tags": {"host": host, "unit": unit}, "fields": {tag: random.random()}}
                self.stored.append(reading | {"timestamp": (now + error) // 1000})
            self.sent[unit].append(format_time(now))
        self.outage += [format_time(now)] * cut
        ready = [one for one in self.stored if not cut or one["tags"]["host"] == "east"]
        self.stored = [one for one in self.stored if cut and one["tags"]["host"] == "west"]
        for one in ready:
            self.send("tags", one, partition=0, timestamp=min(one["timestamp"], now // 1000 + 90_000))


@pytest.fixture(scope="module")
def seen(broker, tmp_path_factory):
    """What the daemon showed while the plant never paused, and all that it published."""
    folder = tmp_path_factory.mktemp("live")
    (folder / "plantwatch.toml").write_text(CONFIG)
    with Cluster(Connection(brokers=broker.address)) as cluster:
        for name, partitions in ("rows", 6), ("tags", 1), ("lab", 1):
            cluster.ensure_topic(f"live.{name}", partitions)
    with Daemon(folder / "plantwatch.toml", folder, {"KAFKA__BROKERS": broker.address}) as daemon:
        daemon.wait_until("serving")
        (plant := Plant(broker.address)).start()
        try:
            found = SimpleNamespace(plant=plant, daemon=daemon)
            daemon.wait_for(lambda: len(plant.sent["pump-2"]) > 50, "some rows")
            plant.send("lab", {"time": plant.sent["pump-2"][20], "unit": "pump-2", "quality": 4.0})
            daemon.wait_for(lambda: daemon.metric("labels", asset="pump-2"), "the lab result, while rows keep coming")
            now = time.time()
            daemon.wait_for(
                lambda: daemon.metric("prediction_timestamp_seconds", asset="pump-0") > now, "a prompt asset"
            )
            daemon.wait_for(lambda: len(plant.sent["cut"]) > 24, "the gateway's habits to show")
            plant.cut = True
            found.problems = daemon.wait_for(
                lambda: "silent_sender" in (text := daemon.get("/readyz").text) and text, "the cut"
            )
            found.sources = {one["source"]: one for one in daemon.get("/api/sources").json()["sources"]}
            plant.cut = False
            daemon.wait_for(lambda: not daemon.metric("problems", kind="silent_sender"), "the gateway to be back")
            daemon.kill()
            daemon.start().wait_until("serving")
        finally:
            plant.stop.set()
            plant.join()
        last = max(plant.sent["cut"])

        def answered():
            predictions = published(broker.address, "live.predictions")
            return sum(one["time"] == last and one["monitor"] == "unit" for one in predictions) == 3 and predictions

        found.answered = defaultdict(list)
        for prediction in daemon.wait_for(answered, "the last scan"):
            found.answered[prediction["asset"]].append(prediction["time"])
        found.rejects = published(broker.address, "live.rejected")
        found.reasons = {
            asset: Counter(r["reason"] for r in found.rejects if r["asset"] == asset) for asset in plant.sent
        }
        yield found


def test_every_row_of_every_asset_is_answered_once_over_a_kill(seen):
    sent, skewed = seen.plant.sent, seen.answered["skewed"]
    assert [asset for asset in sent if seen.answered[asset] != sent[asset] and asset != "skewed"] == []
    # An offset is known to within the delay of receipt, so the corrected readings may start or end a row apart.
    assert [time for time in skewed if sent["skewed"][0] <= time <= sent["skewed"][-1]] == sent["skewed"]
    assert "Traceback" not in seen.daemon.log


def test_a_row_or_reading_from_the_future_is_rejected_alone(seen):
    assert seen.reasons["pump-0"] == {"absurd_time": 1}
    assert seen.reasons["dated"]["absurd_time"] == 1 and seen.reasons["dated"]["late"] < 3 * len(TAGS)


def test_a_controller_that_runs_ahead_is_corrected_and_named(seen):
    said = re.search(r"'t00', 't01' for 'skewed' in 'tags' has a clock that is (\d+) s ahead", seen.problems)
    assert int(said[1]) == pytest.approx(90, abs=5)
    assert seen.reasons["skewed"].total() < 3 * len(TAGS)


def test_a_cut_gateways_tags_are_missing_and_what_it_forwards_is_kept(seen):
    dead = {tag["tag"]: tag["dead_in"] for tag in seen.sources["tags"]["tags"] if tag["dead"]}
    assert dead == {tag: ["cut"] for tag in TAGS[12:]}
    forwarded = [one for one in seen.rejects if one["asset"] == "cut" and one["time"] in seen.plant.outage]
    assert forwarded and all("kept for labels" in one["detail"] for one in forwarded)


def test_stray_fields_are_left_out_and_their_row_is_used(seen):
    assert (seen.reasons["pump-1"], seen.sources["rows"]["tag_count"]) == ({"stray_tags": 1}, 2)
