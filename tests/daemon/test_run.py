"""The daemon on a real broker gives what a replay gives."""

import subprocess

import msgspec
import pytest

from tests.support.driving import assert_same_outputs
from tests.support.programs import require_program, wait_for
from tools.process import PLANTWATCH, environment
from tools.prometheus import scraping

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("run")]


def in_order(outputs):
    return sorted(outputs, key=lambda output: (output["monitor"], output["time"], output.get("target_time", "")))


def lines(path):
    return in_order(map(msgspec.json.decode, path.read_bytes().splitlines()))


@pytest.fixture(scope="module")
def replayed(plantwatch, simulated, tmp_path_factory):
    out = tmp_path_factory.mktemp("replay")
    plantwatch("replay", simulated, "--out", out)
    return out


@pytest.mark.parametrize("client", ["default", "fast"])
def test_run_equals_replay_over_a_stop_and_a_kill(site, plantwatch, replayed, tmp_path, client):
    require_program("prometheus")
    site.settings["KAFKA__CLIENT"] = client
    plantwatch("publish", site.path, settings=site.settings)
    daemon = site.daemon().start()
    query = site.stack.enter_context(scraping(daemon.address, tmp_path))
    daemon.wait_for(lambda: daemon.metric("predictions_total") > 0, "the first predictions")
    assert daemon.stop() == 0
    expected = lines(replayed / "predictions.jsonl")
    assert 0 < len(site.output("predictions")) < len(expected)

    daemon.start().wait_for(lambda: daemon.metric("fits_total") > 0, "a fit")
    daemon.kill()
    site.wait_until_read(daemon.start())
    assert_same_outputs(in_order(site.output("predictions")), expected)
    assert_same_outputs(in_order(site.output("alerts")), lines(replayed / "alerts.jsonl"))
    assert {alert["state"] for alert in site.output("alerts")} == {"firing", "resolved"}

    latest = [output for output in expected if output["monitor"] == "impurity"][-1]["value"]
    wait_for(lambda: query('plantwatch_prediction{monitor="impurity"}') == [pytest.approx(latest)], "the scrape")
    wait_for(lambda: query("sum(plantwatch_lag_records) + 1 - sum(plantwatch_ready)") == [0], "no lag")
    assert query('plantwatch_error{monitor="impurity"}') < query('plantwatch_naive_error{monitor="impurity"}')
    check = subprocess.run(
        [require_program("promtool"), "check", "metrics"], input=daemon.get("/metrics").content, check=False
    )
    assert check.returncode == 0
    assert daemon.stop() == 0
    assert "Traceback" not in daemon.log


def test_a_replay_of_topics_equals_that_of_files_and_writes_nothing_to_kafka(site, plantwatch, replayed, tmp_path):
    site.keep_only("fault_monitors")
    plantwatch("publish", site.path, settings=site.settings)
    settings = site.path.read_text().splitlines(keepends=True)
    site.path.write_text("".join(line for line in settings if not line.startswith("file")))
    plantwatch("replay", site.path, "--out", tmp_path, settings=site.settings)
    expected = [output for output in lines(replayed / "predictions.jsonl") if output["monitor"] == "column"]
    assert_same_outputs(lines(tmp_path / "predictions.jsonl"), expected)
    with site.cluster() as cluster:
        assert not cluster.topics([f"{site.name}.predictions", f"{site.name}.state"])


def test_a_replay_repeats_to_the_byte(plantwatch, simulated, replayed, tmp_path):
    done = plantwatch("replay", simulated, "--out", tmp_path)
    for name in "predictions.jsonl", "alerts.jsonl", "rejected.jsonl":
        assert (tmp_path / name).read_bytes() == (replayed / name).read_bytes()
    assert all(name in done.stdout for name in ("impurity", "column", "site_load"))


def test_bad_messages_are_rejected_once_and_the_rest_carry_on(site):
    rows = site.keep_only("fault_monitors").messages("dcs")[:20]
    redated = [msgspec.json.decode(rows[9]) | {"time": f"{year}-01-01T00:00:00Z"} for year in (1970, 2004, 2150)]
    bad = [b"{not json", b"\xff\xfe", b"[" * 5000, b'{"feed_flow": 1}', *redated]
    site.send("events", [b"junk"])
    site.send("dcs", rows[:10] + bad + rows[10:])
    daemon = site.daemon().start()
    site.wait_until_read(daemon)
    daemon.kill()
    daemon.start().wait_until("serving")
    assert len(site.output("predictions")) == 20
    rejects = site.output("rejected")
    places = [(f"{site.name}.dcs", 0, offset) for offset in range(10, 17)] + [(f"{site.name}.events", 0, 0)]
    assert sorted((reject["topic"], reject["partition"], reject["offset"]) for reject in rejects) == places
    assert all(reject["reason"] and reject["detail"] for reject in rejects)


def test_the_simulated_plant_carries_on_from_where_it_had_got_to(site):
    def times():
        with site.cluster() as cluster:
            return [row["time"] for row in site.output("dcs")] if cluster.topics([f"{site.name}.dcs"]) else []

    for rows in 100, 200:
        wanted = len(times()) + rows
        with subprocess.Popen(
            [*PLANTWATCH, "simulate", "--to", site.path, "--speed", "6000"], env=environment(site.settings)
        ) as plant:
            wait_for(lambda wanted=wanted: len(times()) > wanted, "rows")
            plant.terminate()
    assert times() == sorted(set(times()))
