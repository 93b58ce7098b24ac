"""The page and its actions on the real daemon and broker, over restarts and outages."""

import re
import shutil
import subprocess
from functools import partial

import msgspec
import pytest
from playwright.sync_api import expect

from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import HOUR, MINUTE, SECOND
from plantwatch.daemon.runtime.progress import now
from plantwatch.daemon.runtime.publishing import trial_writer
from plantwatch.daemon.settings.loading import load_config
from tests.support.alertmanager import Alertmanager
from tests.web.plant import ASSET, FAULT, write_config, write_files
from tools.process import PLANTWATCH, Daemon, environment

pytestmark = [pytest.mark.kafka, pytest.mark.xdist_group("restart")]

METERS = {"dead": "15m", "ahead": "5s", "well": "15m"}  # and their periods
METER = """
[sources.{name}]
period = "{period}"

[forecasts.{name}]
inputs = "{name}"
target = "load"
unit = "kW"
horizons = ["1h"]
"""


def new_daemon(config, broker, unique, sources, **more):
    settings = {"KAFKA__BROKERS": broker.address, "KAFKA__GROUP": unique, "KAFKA__PREFIX": unique}
    settings |= {f"SOURCES__{name.upper()}__TOPIC": f"{unique}.{name}" for name in sources}
    return Daemon(config, config.parent / "daemon", settings | {"KAFKA__SESSION_TIMEOUT": "6s"} | more)


def run_command(daemon, command, *arguments):
    subprocess.run([*PLANTWATCH, command, daemon.config, *arguments], env=environment(daemon.settings), check=True)


def monitors_of(daemon):
    answer = daemon.get("/api/monitors")
    return {one["monitor"]: one for one in answer.json()["monitors"]} if answer.is_success else {}


def test_old_numbers_look_old_after_a_start_and_after_a_restart(broker, unique, tmp_path, tab):
    config = tmp_path / "plantwatch.toml"
    config.write_text("".join(METER.format(name=name, period=period) for name, period in METERS.items()))
    daemon = new_daemon(config, broker, unique, METERS)

    def send(name, last, step, count=12):
        rows = [{"time": format_time(last - step * back), "load": 905 + back} for back in reversed(range(count))]
        topic = f"{unique}.{name}"
        with trial_writer(load_config(config, environment(daemon.settings)).kafka, [topic]) as writer:
            writer.commit([MessageBatch(topic, b"", list(map(msgspec.json.encode, rows)))])

    def row(name):
        return tab.page.locator(".row", has=tab.page.get_by_role("link", name=name, exact=True))

    quarter = now() // (15 * MINUTE) * 15 * MINUTE
    send("dead", quarter - 9 * HOUR, 15 * MINUTE)
    send("well", quarter, 15 * MINUTE)
    send("ahead", quarter + 2 * HOUR, 5 * SECOND)
    with daemon:
        daemon.wait_until("serving").wait_for(lambda: len(monitors_of(daemon)) == 3, "the meters' history")
        page = tab.open(f"http://{daemon.address}/")
        expect(row("dead")).to_contain_text(re.compile(r"Stale.*No row for 9"))
        expect(row("dead")).not_to_contain_text("in 1 h")
        expect(row("dead").locator(".reading.old")).to_be_visible()
        expect(row("ahead")).to_contain_text("Its last is dated ahead")
        expect(row("well")).to_contain_text("in 1 h")
        expect(page.locator(".top")).to_contain_text("2 stale")

        send("ahead", quarter + 2 * HOUR + MINUTE, 5 * SECOND)
        received = daemon.wait_for(lambda: monitors_of(daemon)["ahead"]["received"], "a live row")
        page.goto("about:blank")
        daemon.stop()
        send("dead", quarter - 6 * HOUR, 15 * MINUTE)  # a backlog, which arrives at the next start
        daemon.start().wait_until("serving")
        page = tab.open(f"http://{daemon.address}/")
        expect(row("dead")).to_contain_text(re.compile(r"Stale.*came lately, but is 6"))
        expect(row("ahead")).to_contain_text(re.compile(r"Stale.*No row for"))
        assert monitors_of(daemon)["ahead"]["received"] >= received
        page.goto("about:blank")
        daemon.kill()

        daemon.start().wait_until("serving")
        assert {name: one["stale"] for name, one in monitors_of(daemon).items()} == {
            "dead": True,
            "ahead": True,
            "well": False,
        }
        page = tab.open(f"http://{daemon.address}/#/monitor?monitor=ahead")
        expect(page.locator(".readings")).to_contain_text(re.compile(r"received \d+ (s|min) ago"))
        page.goto("about:blank")


def test_a_shelf_holds_only_once_stored_and_keeps_an_alert_from_alertmanager_until_its_end(
    new_broker, unique, tmp_path, tab, request
):
    write_files(tmp_path)
    request.addfinalizer((alertmanager := Alertmanager(tmp_path / "alertmanager")).stop)
    with new_broker() as broker:
        daemon = new_daemon(write_config(tmp_path), broker, unique, ("dcs", "lab"), ALERTMANAGER__URLS=alertmanager.url)
        run_command(daemon, "publish")
        with daemon:
            daemon.wait_until("serving")
            (alert,) = daemon.wait_for(lambda: monitors_of(daemon).get("pump", {}).get("alerts"), "the open alert")
            alertmanager.wait_for(alert["id"])
            page = tab.open(f"http://{daemon.address}/")
            page.get_by_role("link", name=f"pump · {ASSET}").click()
            page.get_by_role("button", name="Shelve").click()
            page.locator("[name=reason]").fill("Never stored")
            page.locator("[name=token]").fill((daemon.state / "token").read_text().strip())
            broker.stop(kill=True)
            page.locator("[type=submit]").click()
            expect(page.locator(".problem")).to_contain_text(re.compile("Kafka|recovered"))
            page.get_by_role("button", name="Cancel").click()
            expect(tab.card("Alert")).to_have_class("banner alarm")
            assert set(alertmanager.active()) == {alert["id"]}

            broker.start()
            daemon.wait_for(lambda: daemon.metric("shards"), "the shard to open again")
            daemon.wait_until("serving")
            assert (monitors_of(daemon)["pump"]["state"], daemon.get("/api/actions").json()["actions"]) == ("alarm", [])
            run_command(daemon, "label", "pump", "--shelve", "15s", "--reason", "Seal on order", "--asset", ASSET)
            (shelf,) = monitors_of(daemon)["pump"]["shelves"]
            alertmanager.wait_for()
            alertmanager.wait_for(alert["id"])
            assert format_time(now()) >= shelf["until"]
            expect(tab.card("Alert")).to_have_class("banner alarm")
            page.goto("about:blank")
    tab.errors[:] = [error for error in tab.errors if not re.search("status of (404|503)", error)]


def test_actions_outlive_a_kill_and_a_lost_state_folder(broker, unique, tmp_path):
    write_files(tmp_path)
    daemon = new_daemon(write_config(tmp_path), broker, unique, ("dcs", "lab"))
    plantwatch, monitors = partial(run_command, daemon), partial(monitors_of, daemon)
    plantwatch("publish")
    with daemon:
        daemon.wait_until("serving").wait_for(lambda: monitors().get("pump", {}).get("alerts"), "the open alert")
        plantwatch("label", "pump", FAULT, "--asset", ASSET)
        plantwatch("label", "pump", "--shelve", "1h", "--reason", "Known", "--asset", ASSET)
        plantwatch("rollback", "quality", "--asset", ASSET)
        version, log = monitors()["quality"]["model"], daemon.get("/api/actions").json()["actions"]
        daemon.kill()
        shutil.rmtree(daemon.state)

        daemon.start().wait_until("serving")
        pump, quality = monitors()["pump"], monitors()["quality"]
        assert (quality["model"], quality["pinned"]) == (version, True)
        assert (pump["alerts"][0]["fault"], pump["shelves"][0]["reason"]) == (FAULT, "Known")
        assert len(log) == 3
        assert daemon.get("/api/actions").json()["actions"] == log
        assert all(action["summary"] in daemon.log for action in log)
