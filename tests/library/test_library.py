"""`import plantwatch`, and parts from another package."""

import doctest
import os
import pkgutil
import subprocess
import sys
import tomllib
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomlkit

import plantwatch
from tools.process import PLANTWATCH

PLUGIN = Path(__file__).with_name("plugin")
TIMES = pd.date_range("2025-01-06", periods=400, freq="min", tz="Europe/Berlin", name="time")
DCS = pd.DataFrame({"flow": np.sin(np.arange(400) / 20), "heat": np.cos(np.arange(400) / 7)}, TIMES).round(4)
LAB = pd.DataFrame({"purity": 90 + 3 * DCS.flow[::20]}).round(4)
SENSOR = {"inputs": "dcs", "labels": "lab", "target": "purity"}
MODULES = [
    found.name
    for part in ("connectors", "daemon", "models")
    for found in pkgutil.walk_packages(import_module(f"plantwatch.{part}").__path__, f"plantwatch.{part}.")
]
SOURCES = {name: Path(import_module(name).__file__).read_text() for name in MODULES if not name.endswith("__main__")}


def test_a_replay_of_frames_equals_the_commands(tmp_path):
    dcs = pd.concat([DCS, DCS[-1:]])  # the last row twice
    dcs.to_csv(tmp_path / "dcs.csv")
    LAB.to_csv(tmp_path / "lab.csv")
    tables = {"sources": {name: {"file": f"{name}.csv"} for name in ("dcs", "lab")}, "soft_sensors": {"purity": SENSOR}}
    (tmp_path / "plantwatch.toml").write_text(tomlkit.dumps(tables))
    subprocess.run([*PLANTWATCH, "replay", "plantwatch.toml"], cwd=tmp_path, check=True, capture_output=True)
    expected = pd.read_json(tmp_path / "out" / "predictions.jsonl", lines=True, precise_float=True)

    result = plantwatch.replay({"soft_sensors": {"purity": SENSOR}}, {"dcs": dcs, "lab": LAB.reset_index()})
    assert list(result.predictions) == list(expected) and (result.predictions.time == TIMES).all()
    assert result.predictions.status.tolist() == expected.status.tolist()
    np.testing.assert_allclose(result.predictions.value, expected.value, rtol=1e-9)
    assert (result.rejected.reason.tolist(), len(result.alerts[result.alerts.state == "firing"])) == (["duplicate"], 0)
    assert "purity" in repr(result) and "purity" in result.report(tmp_path / "report.html").read_text()
    from_files = plantwatch.replay(tmp_path / "plantwatch.toml")
    pd.testing.assert_frame_equal(from_files.predictions, result.predictions)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({"dcs": DCS, "lab": LAB, "labs": LAB}, "no monitor reads the frame 'labs'. Did you mean 'lab'"),
        ({"dcs": DCS, "lab": LAB.purity}, "is a Series"),
        ({"dcs": DCS.reset_index(drop=True), "lab": LAB}, "the frame 'dcs'.*time"),
        ({"dcs": DCS}, r"no \[sources.lab\]"),
    ],
)
def test_a_mistake_is_named(frames, message):
    with pytest.raises(plantwatch.UserError, match=message):
        plantwatch.replay({"soft_sensors": {"purity": SENSOR}}, frames)


def test_estimates_stand_in_their_own_rows_and_the_frame_is_left_alone():
    km, cost = [3, 10, None, 5, 8, 12, 15, 20, 4], [31, None, None, 49, 82, 118, 152, 199, None]
    frame = pd.DataFrame({"km": km, "cost": cost}, index=list("abcdefghi"))
    result = plantwatch.estimate(frame, "Cost", model="linear")
    assert result.estimate.dropna().to_dict() == pytest.approx({"b": 100, "i": 40}, rel=0.1)
    assert (list(frame), "Leave-one-out" in result.attrs["remarks"][0]) == (["km", "cost"], True)


def test_importing_loads_nothing_and_a_replay_from_the_command_line_needs_no_pandas():
    check = "import plantwatch, sys; assert 'numpy' not in sys.modules; sys.modules['pandas'] = None; "
    check += "import plantwatch.daemon.cli.commands.replay; plantwatch.replay"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=False)
    assert done.stderr.strip().endswith("plantwatch.replay needs pandas: pip install pandas")


def test_another_package_adds_parts_that_a_config_can_name(tmp_path):
    groups = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]["entry-points"]
    (installed := tmp_path / "plantwatch_example-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: plantwatch-example\n")
    points = (f"[{group}]\n{name} = {part}\n" for group, own in groups.items() for name, part in own.items())
    (installed / "entry_points.txt").write_text("".join(points))
    lines = (f"time={time.isoformat()} flow={row.flow} heat={row.heat}\n" for time, row in DCS.iterrows())
    (tmp_path / "dcs.lp").write_text("".join(lines))
    LAB.to_csv(tmp_path / "lab.csv")
    hours = pd.date_range("2024-12-01", periods=24 * 20, freq="h", tz="UTC", name="time")
    pd.DataFrame({"kw": 100 + np.random.default_rng(0).standard_normal(len(hours)).cumsum()}, hours).to_csv(
        tmp_path / "grid.csv"
    )
    tables = {
        "sources": {
            "dcs": {"file": "dcs.lp", "format": "pairs"},
            "lab": {"file": "lab.csv"},
            "grid": {"file": "grid.csv"},
        },
        "soft_sensors": {"purity": SENSOR | {"model": "least_squares", "augment": "jitter"}},
        "forecasts": {"site": {"inputs": "grid", "target": "kw", "horizons": ["1h"], "model": "no_change"}},
    }
    (tmp_path / "plantwatch.toml").write_text(tomlkit.dumps(tables))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, PLUGIN)))}
    done = subprocess.run(
        [*PLANTWATCH, "replay", "plantwatch.toml"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "did not finish" in done.stdout) == (0, False), done.stderr
    predictions, report = (
        pd.read_json(tmp_path / "out" / "predictions.jsonl", lines=True),
        (tmp_path / "out" / "report.html").read_text(),
    )
    assert predictions[predictions.monitor == "purity"].value.iloc[-1] == pytest.approx(
        90 + 3 * DCS.flow.iloc[-1], abs=0.5
    )
    assert [name for name in ("least_squares", "jitter", "no_change") if name not in report] == []


@pytest.mark.parametrize("name", [name for name, source in SOURCES.items() if ">>> " in source])
def test_the_examples_in_docstrings_run(name):
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed


def test_no_two_classes_share_a_name():
    lines = (line for source in SOURCES.values() for line in source.splitlines() if line.startswith("class "))
    names = Counter(line.split()[1].partition("(")[0].rstrip(":") for line in lines)
    assert [name for name, count in names.items() if count > 1] == []
