"""Assets over partitions and instances."""

from collections import Counter

import numpy as np
import pytest

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import MINUTE
from tests.support.driving import START
from tools.chaos import run_chaos

pytestmark = pytest.mark.kafka
CONFIG = """
[sources.dcs]
asset = "unit"
keyed_by_asset = true

[sources.events]
asset = "unit"

[sources.lab]

[sources.grid]

[fault_monitors.pump]
inputs = "dcs"
labels = "events"
"""


def rows(asset, minutes, period=MINUTE):
    noise = np.random.default_rng(minutes[0]).uniform(-1, 1, (len(minutes), 3)).tolist()
    return [
        {"time": format_time(START + m * period), "unit": asset, **dict(zip("abc", row))}
        for m, row in zip(minutes, noise)
    ]


@pytest.fixture
def keyed(site):
    site.path.write_text(CONFIG)
    with site.cluster() as cluster:
        cluster.ensure_topic(f"{site.name}.dcs", 2)
        cluster.ensure_topic(f"{site.name}.events", 1)
    return site


def test_an_asset_that_moves_to_a_new_partition_keeps_its_past_and_is_reported(keyed):
    keyed.send("dcs", rows("p1", range(400)), partition=0)
    daemon = keyed.daemon().start()
    keyed.wait_until_read(daemon)
    with keyed.cluster() as cluster:
        cluster.ensure_topic(f"{keyed.name}.dcs", 3)
    daemon.wait_for(lambda: daemon.metric("shards") == 3 and daemon.metric("ready"), "the third shard")
    keyed.send("dcs", rows("p1", range(400, 410)), partition=2)
    keyed.wait_until_read(daemon)
    predictions = keyed.output("predictions")
    assert len(predictions) == len({prediction["time"] for prediction in predictions}) == 410
    assert all(prediction["alarm"] is not None for prediction in predictions[400:])
    daemon.wait_for(lambda: "'p1' has arrived on the partitions [0, 2]" in daemon.get("/readyz").text, "the report")
    assert daemon.get("/readyz").status_code == 503


def test_an_alert_does_not_stay_open_on_the_shard_that_its_asset_has_left(keyed):
    sent = rows("p1", range(700))
    for row in sent[600:640]:
        row["a"] += 30
    keyed.send("dcs", sent[:620], partition=0)
    daemon = keyed.daemon().start()
    keyed.wait_until_read(daemon.wait_until("serving"))
    keyed.send("dcs", sent[620:630], partition=1)
    keyed.wait_until_read(daemon)
    daemon.wait_for(lambda: daemon.metric("assets") == 1, "the old shard to let go")
    assert ([alert["state"] for alert in keyed.output("alerts")][-1], daemon.metric("open_alerts")) == ("firing", 1)
    keyed.send("dcs", sent[630:], partition=1)
    keyed.wait_until_read(daemon)
    assert {alert["id"]: alert["state"] for alert in keyed.output("alerts")}.popitem()[1] == "resolved"
    assert daemon.metric("open_alerts") == 0


def test_each_shard_learns_the_history_of_its_own_assets_and_stray_labels_are_reported_once(keyed):
    past = [row for asset in ("p0", "p1") for row in rows(asset, range(400), 10 * MINUTE)]
    table = [
        ",".join(past[0]),
        *(",".join(map(str, row.values())) for row in sorted(past, key=lambda row: row["time"])),
    ]
    (keyed.path.parent / "past.csv").write_text("\n".join(table))
    keyed.settings["SOURCES__DCS__HISTORY"] = keyed.path.parent / "past.csv"
    when = format_time(START + 4100 * MINUTE)
    keyed.send(
        "events", [b"junk", *({"time": when, "end": when, "unit": unit, "fault": "normal"} for unit in ("p1", "typo"))]
    )
    for partition in 0, 1:
        keyed.send("dcs", rows(f"p{partition}", range(400, 800), 10 * MINUTE), partition)
    daemon = keyed.daemon().start()
    keyed.wait_until_read(daemon)
    daemon.wait_for(lambda: daemon.metric("rejected_total", reason="unknown_asset"), "the stray label")
    daemon.kill()
    daemon.start().wait_until("serving")
    predictions = keyed.output("predictions")
    assert Counter(prediction["asset"] for prediction in predictions) == {"p0": 400, "p1": 400}
    assert all(prediction["alarm"] is not None for prediction in predictions)
    assert [(r["reason"], r["asset"]) for r in keyed.output("rejected")] == [
        ("malformed", None),
        ("unknown_asset", "typo"),
    ]


def test_a_short_chaos_run_loses_and_doubles_nothing(new_broker, tmp_path):
    with new_broker() as broker:
        assert run_chaos(broker, tmp_path, faults=8, assets=8, minutes=720, seed=3, client="default") == []
