"""Actions on the real daemon and broker."""

import shutil
import subprocess

import pytest

from tests.web.plant import ASSET, FAULT, write_config, write_files
from tools.process import PLANTWATCH, Daemon, environment


@pytest.mark.kafka
def test_actions_outlive_a_kill_and_a_lost_state_folder(broker, unique, tmp_path):
    write_files(tmp_path)
    settings = {"KAFKA__BROKERS": broker.address, "KAFKA__GROUP": unique, "KAFKA__PREFIX": unique}
    settings |= {f"SOURCES__{name.upper()}__TOPIC": f"{unique}.{name}" for name in ("dcs", "lab")}
    daemon = Daemon(write_config(tmp_path), tmp_path / "daemon", settings | {"KAFKA__SESSION_TIMEOUT": "6s"})

    def plantwatch(command, *arguments):
        subprocess.run([*PLANTWATCH, command, daemon.config, *arguments], env=environment(daemon.settings), check=True)

    def monitors():
        answer = daemon.get("/api/monitors")
        return {one["monitor"]: one for one in answer.json()["monitors"]} if answer.is_success else {}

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
