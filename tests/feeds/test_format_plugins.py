"""Another package adds a format with an entry point."""

import json
import os
import subprocess
import sys

PLUGIN = """
from plantwatch.connectors.formats import Entry, Format


class Bars(Format):
    @classmethod
    def recognises(cls, message, document):
        return message.value.count(b"|") == 2

    def entries(self, message):
        time, tag, value = message.value.decode().split("|")
        yield Entry({tag: value}, tabular=False, time=time)
"""


def test_init_and_read_know_a_plug_ins_format(tmp_path):
    (tmp_path / "bars.py").write_text(PLUGIN)
    (info := tmp_path / "bars-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: bars\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[plantwatch.formats]\nbars = bars:Bars\n")
    (tmp_path / "dump.jsonl").write_text("".join(f"2026-01-01 00:0{n}|flow|{n}.5\n" for n in range(3)))
    for arguments in (["init", "dump.jsonl", "--out", "a.toml"], ["read", "a.toml", "dcs"]):
        command, environment = [sys.executable, "-m", "plantwatch.daemon", *arguments], os.environ | {"PYTHONPATH": "."}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert [json.loads(line)["value"] for line in done.stdout.splitlines()] == [0.5, 1.5, 2.5]
