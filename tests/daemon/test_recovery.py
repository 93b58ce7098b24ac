"""Each way of losing something, and that nothing is lost or doubled by it."""

import resource
import shutil
import signal
import sqlite3
from collections import Counter

import numpy as np
import pytest
from kafka import KafkaAdminClient, TopicPartition

from plantwatch.connectors.kafka.clients import open_writer
from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.state import codec
from tests.support.driving import START
from tests.support.programs import wait_for

pytestmark = pytest.mark.kafka
FAULT, IN_THE_FAULT, ROWS = range(600, 640), 630, 700


def plain_rows():
    """Noise around a fixed point, and one fault that no monitor could miss."""
    readings = np.random.default_rng(0).uniform(-1, 1, (ROWS, 4))
    readings[FAULT, :2] += 30
    return [
        {"time": format_time(START + i * MINUTE), **dict(zip("abcd", row))} for i, row in enumerate(readings.tolist())
    ]


@pytest.fixture
def halfway(site):
    """A daemon that has a model and an open alert, and the rows still to come."""
    return stop_in_the_fault(site)


def stop_in_the_fault(site, **options):
    rows = plain_rows()
    site.keep_only("fault_monitors")
    site.send("events", [])
    site.send("dcs", rows[:IN_THE_FAULT])
    daemon = site.daemon().start(**options)
    site.wait_until_read(daemon)
    assert [alert["state"] for alert in site.output("alerts")] == ["firing"]
    return daemon, rows[IN_THE_FAULT:]


def assert_it_carries_on(site, daemon, rest=()):
    if rest:
        site.send("dcs", rest)
    site.wait_until_read(daemon)
    predictions, alerts = site.output("predictions"), site.output("alerts")
    assert Counter(Counter(prediction["time"] for prediction in predictions).values()) == {1: ROWS}
    assert predictions[IN_THE_FAULT]["alarm"] is True
    assert [(alert["state"], alert["id"]) for alert in alerts] == [
        ("firing", alerts[0]["id"]),
        ("resolved", alerts[0]["id"]),
    ]
    assert "Traceback" not in daemon.log


@pytest.fixture
def admin(broker):
    client = KafkaAdminClient(bootstrap_servers=broker.address)
    yield client
    client.close()


def delete_topic(site, admin, name):
    admin.delete_topics([f"{site.name}.{name}"])
    with site.cluster() as cluster:
        wait_for(lambda: not cluster.topics([f"{site.name}.{name}"]))


def test_a_lost_state_folder_comes_back_from_kafka(site, halfway):
    daemon, rest = halfway
    daemon.kill()
    shutil.rmtree(daemon.state)
    assert_it_carries_on(site, daemon.start(), rest)
    assert "behind" not in daemon.log


@pytest.mark.parametrize("damage", ["file", "value"])
def test_a_corrupt_state_folder_comes_back_from_kafka(site, halfway, damage):
    daemon, rest = halfway
    assert daemon.stop() == 0
    (mirror,) = daemon.state.glob("*.sqlite")
    if damage == "file":
        mirror.write_bytes(b"garbage" * 1000)
    else:
        with sqlite3.connect(mirror) as database:
            database.execute("UPDATE records SET value = substr(value, 1, 40) WHERE length(value) > 500")
    assert_it_carries_on(site, daemon.start(), rest)
    assert "cannot be used" in daemon.log


def test_a_full_disk_is_reported_and_stops_nothing(site):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))  # enough for the log, and not for SQLite

    daemon, rest = stop_in_the_fault(site, preexec_fn=no_room)
    assert daemon.metric("problems", kind="state_folder") == 1
    assert "state_folder" in daemon.wait_until("serving").get("/readyz").text
    assert daemon.stop() == 0
    assert_it_carries_on(site, daemon.start(), rest)


def test_a_lost_state_topic_comes_back_from_the_folder(site, halfway, admin):
    daemon, rest = halfway
    assert daemon.stop() == 0
    delete_topic(site, admin, "state")
    assert_it_carries_on(site, daemon.start(), rest)


def test_with_all_state_lost_rows_are_learned_again_but_not_answered_again(site, halfway, admin):
    daemon, rest = halfway
    assert daemon.stop() == 0
    delete_topic(site, admin, "state")
    shutil.rmtree(daemon.state)
    site.send("dcs", rest)
    site.wait_until_read(daemon.start())
    predictions = site.output("predictions")
    assert len(predictions) == len({prediction["time"] for prediction in predictions}) == ROWS
    assert predictions[IN_THE_FAULT]["alarm"] is True
    assert len({alert["id"] for alert in site.output("alerts")}) == 1


def test_deleted_group_offsets_do_not_matter(site, halfway, admin):
    daemon, rest = halfway
    assert daemon.stop() == 0
    admin.delete_groups([site.name])
    with site.cluster() as cluster:
        assert not cluster.committed(site.name)
    assert_it_carries_on(site, daemon.start(), rest)


def test_records_deleted_before_they_were_read_are_reported(site, halfway, admin):
    daemon, rest = halfway
    assert daemon.stop() == 0
    site.send("dcs", rest)
    admin.delete_records({TopicPartition(f"{site.name}.dcs", 0): IN_THE_FAULT + 11})  # one offset is a marker
    site.wait_until_read(daemon.start())
    assert len(site.output("predictions")) == ROWS - 10
    assert [reject["reason"] for reject in site.output("rejected")] == ["offsets_deleted"]


def test_a_topic_that_is_made_again_is_read_from_its_start(site, halfway, admin):
    daemon, rest = halfway
    delete_topic(site, admin, "dcs")
    daemon.wait_for(lambda: "missing_topic" in daemon.get("/readyz").text, "the missing topic to show")
    assert daemon.get("/readyz").status_code == 503
    assert_it_carries_on(site, daemon, rest)
    daemon.wait_until("serving")


def test_added_partitions_are_read(site, halfway):
    daemon, rest = halfway
    with site.cluster() as cluster:
        cluster.ensure_topic(f"{site.name}.dcs", 2)
    site.send("dcs", rest, partition=1)
    assert_it_carries_on(site, daemon)


def test_a_fenced_daemon_recovers(site, halfway):
    daemon, rest = halfway
    with open_writer(site.config.kafka, f"{site.name}.0"):
        assert_it_carries_on(site, daemon, rest)
    assert daemon.metric("recoveries_total") == 2


def test_a_standby_takes_over_from_a_frozen_daemon_which_then_doubles_nothing(site, halfway):
    first, rest = halfway
    second = site.daemon("two").start()
    wait_for(
        lambda: (
            {d.get("/readyz").text.partition("\n")[0] for d in (first, second)} == {"ready: serving", "ready: standby"}
        )
    )
    active, standby = (first, second) if first.metric("shards") else (second, first)
    active.process.send_signal(signal.SIGSTOP)
    site.send("dcs", rest[:30])
    site.wait_until_read(standby)
    active.process.send_signal(signal.SIGCONT)
    assert_it_carries_on(site, standby, rest[30:])


def test_a_broker_outage_shows_and_passes(new_site, new_broker):
    with new_broker() as broker:
        site = new_site(broker)
        daemon, rest = stop_in_the_fault(site)
        broker.stop(kill=True)
        daemon.wait_for(lambda: daemon.metric("problems", kind="kafka"), "the outage to show")
        assert (daemon.get("/readyz").status_code, daemon.get("/healthz").status_code) == (503, 200)
        broker.start()
        assert_it_carries_on(site, daemon.wait_until("serving"), rest)
        assert daemon.log.count("ERROR Kafka is in trouble") == 1


def test_a_new_monitor_learns_from_the_topic_and_answers_only_new_rows(site, halfway):
    daemon, rest = halfway
    daemon.kill()
    site.path.write_text(site.path.read_text() + '[fault_monitors.pump]\ninputs = "dcs"\ntags = ["a", "c"]\n')
    site.send("dcs", rest)
    site.wait_until_read(daemon.start())
    predictions = site.output("predictions")
    assert Counter(prediction["monitor"] for prediction in predictions) == {
        "column": ROWS,
        "pump": len(rest),
    }
    assert all(prediction["alarm"] is not None for prediction in predictions[IN_THE_FAULT:])


def test_a_tag_that_is_added_later_is_filled_in_from_the_topic(site):
    rows, results = plain_rows()[:500], range(10, 480, 12)
    config = '[sources.dcs]\n[sources.lab]\ndelay = "1m"\n[sources.events]\n[sources.grid]\n'
    config += '[soft_sensors.y]\ninputs = "dcs"\nlabels = "lab"\ntarget = "y"\n'
    site.path.write_text(config + 'exclude = "d"\n')
    site.send("lab", [{"time": rows[row]["time"], "y": 10 + 5 * rows[row]["d"]} for row in results])
    site.send("dcs", rows[:480])
    site.wait_until_read(daemon := site.daemon().start())
    assert daemon.stop() == 0
    site.path.write_text(config)
    site.send("dcs", rows[480:])
    site.wait_until_read(daemon.start())
    assert [one["value"] for one in site.output("predictions")[480:]] == pytest.approx(
        [10 + 5 * row["d"] for row in rows[480:]], abs=1
    )


def test_a_pin_made_just_before_a_kill_still_refuses_a_config_that_would_break_it(site, halfway, plantwatch):
    daemon, _ = halfway
    snapshots = daemon.wait_until("serving").metric("snapshots_total")
    plantwatch("models", site.path, "column", "--pin", settings=daemon.settings)
    daemon.wait_for(lambda: daemon.metric("snapshots_total") > snapshots, "the pin's snapshot")
    daemon.kill()
    daemon.settings["FAULT_MONITORS__COLUMN__EXCLUDE"] = "a"
    assert (daemon.start().process.wait(120), "--unpin" in daemon.log) == (1, True)


def test_state_of_a_newer_format_is_refused_and_left_alone(site, halfway):
    daemon, _ = halfway
    assert daemon.stop() == 0
    topic = f"{site.name}.state", 0
    with open_writer(site.config.kafka, f"{site.name}.0") as writer:
        writer.commit([MessageBatch(topic[0], b"manifest", [b"PWS" + bytes([codec.FORMAT + 1])], 0)])
    with site.cluster() as cluster:
        end = wait_for(lambda: cluster.ends([topic]) == (ends := cluster.ends([topic], committed=False)) and ends)
        assert daemon.start().process.wait(120) == 1
        assert cluster.ends([topic], committed=False) == end
    assert "newer plantwatch" in daemon.log


def test_a_second_daemon_on_one_folder_is_refused(site, halfway, plantwatch):
    daemon, _ = halfway
    done = plantwatch("run", site.path, settings=daemon.settings, check=False)
    assert (done.returncode, "another plantwatch is using" in done.stderr) == (1, True)


def test_two_installations_that_differ_only_in_prefix_both_serve(site):
    del site.settings["KAFKA__GROUP"]
    site.keep_only("fault_monitors").send("events", [])
    site.send("dcs", plain_rows()[:20])
    daemons = [site.daemon(name, KAFKA__PREFIX=f"{site.name}-{name}").start() for name in ("north", "south")]
    for daemon in daemons:
        daemon.wait_until("serving")
    site.send("dcs", plain_rows()[20:30])
    for daemon in daemons:
        daemon.wait_for(lambda daemon=daemon: daemon.metric("predictions_total") == 30, "every row")
        assert (daemon.metric("recoveries_total"), daemon.metric("shards")) == (1, 1)
