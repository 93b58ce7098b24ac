"""What it costs to read a long export, a small file, and a small workbook that describes a vast one."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.scenario import print_table, target
from tests.feeds.test_workbooks import VAST

LINES = int(os.environ.get("LINES_IN_FILE", 2_000_000))
TAGS = 50
CONFIG = '[sources.dcs]\nfile = "long.csv"\n\n[fault_monitors.plant]\ninputs = "dcs"\n'
PANDAS = """
import pandas as pd
pd.read_csv("long.csv", parse_dates=["time"]).pivot(index="time", columns="tag", values="value")
"""
READING = """
from pathlib import Path
from plantwatch.connectors.files import read_records
from plantwatch.connectors.layout import Layout
for _ in read_records(Path("long.csv"), Layout()): pass
"""
ALIGNING = """
import gc
from pathlib import Path
from plantwatch.daemon.commissioning.sampling import from_files
from plantwatch.daemon.settings.source import SourceSettings
gc.set_threshold(100_000)  # as the command does
for _ in from_files("dcs", SourceSettings(), [Path("long.csv")], as_rows=True): pass
"""
# Started from a bare interpreter, since a child's peak memory counts that of the parent that it was forked from.
MEASURING = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, code)
"""
PLANTWATCH = "-m", "plantwatch.daemon"


class Cost(NamedTuple):
    """Of a whole process: CPU seconds, and the peak memory in MB of it or of any child."""

    seconds: float
    megabytes: float


def cost(folder: Path, *arguments: str, tries: int = 1, succeeds: bool = True, program: str = sys.executable) -> Cost:
    """The least of several tries, since other processes only ever add to it."""
    costs = []
    for _ in range(tries):
        command = [sys.executable, "-c", MEASURING, program, *arguments]
        seconds, megabytes, code = subprocess.check_output(command, cwd=folder, text=True).split()
        assert (code == "0") == succeeds, arguments
        costs.append(Cost(float(seconds), float(megabytes)))
    return min(costs)


def write_long(folder: Path, lines: int, by_tag: bool) -> None:
    """One reading in a thousand is a historian's word for a bad one."""
    rng, steps = np.random.default_rng(0), lines // TAGS
    times = pd.date_range("2026-01-01", periods=steps, freq="10s").strftime("%Y-%m-%dT%H:%M:%SZ")
    values = rng.normal(50, 10, steps * TAGS).round(3).astype(object)
    values[rng.random(len(values)) < 0.001] = "Bad Input"
    tags = [f"U1.TI{number:03}.PV" for number in range(TAGS)]
    table = pd.DataFrame({"time": np.repeat(times, TAGS), "tag": np.tile(tags, steps), "value": values})
    (table.sort_values("tag", kind="stable") if by_tag else table).to_csv(folder / "long.csv", index=False)
    (folder / "plant.toml").write_text(CONFIG)


def _long_file(folder: Path, by_tag: bool) -> bool:
    order = "by tag" if by_tag else "by time"
    write_long(folder, LINES // 10, by_tag)
    tenth = cost(folder, "-c", ALIGNING)
    write_long(folder, LINES, by_tag)
    costs = {
        "pandas: read_csv and pivot": (pandas := cost(folder, "-c", PANDAS)),
        "reading": cost(folder, "-c", READING),
        "reading and aligning": (aligned := cost(folder, "-c", ALIGNING)),
        "init": (init := cost(folder, *PLANTWATCH, "init", "long.csv")),
        "check": (check := cost(folder, *PLANTWATCH, "check", "plant.toml")),
        "reading and aligning a tenth": tenth,
    }
    rows = [(name, f"{each.seconds:.2f}", f"{each.megabytes:.0f}") for name, each in costs.items()]
    print_table(f"A long CSV file of {LINES:,} lines, sorted {order}", ("work", "CPU seconds", "peak MB"), rows)
    ratios = {
        "reading and aligning, beside pandas": (aligned.seconds / pandas.seconds, 3),
        "init, beside reading and aligning": (init.seconds / aligned.seconds, 1.5),
        "check, beside reading and aligning": (check.seconds / aligned.seconds, 1.5),
        "ten times the lines, in time": (aligned.seconds / tenth.seconds, 12),
        "ten times the lines, in memory": (aligned.megabytes / tenth.megabytes, 2),
    }
    met = [
        target(f"{name}, {order}", f"{ratio:.2f} of at most {most}", ratio <= most)
        for name, (ratio, most) in ratios.items()
    ]
    return all(met)


def small_file(folder: Path) -> bool:
    write_long(folder, 10 * TAGS, False)
    numpy, read = (
        cost(folder, *each, tries=7) for each in (("-c", "import numpy"), (*PLANTWATCH, "read", "plant.toml", "dcs"))
    )
    figure = f"{read.seconds:.2f} s, {read.seconds / numpy.seconds:.2f} times, of at most 4"
    return target("read of a small file, beside importing NumPy", figure, read.seconds <= 4 * numpy.seconds)


def refusals(folder: Path) -> bool:
    costs = {name: cost(folder, *PLANTWATCH, "init", make(folder).name, succeeds=False) for name, make in VAST.items()}
    lines = (f"2026-01-01T00:00:00Z,tag{number},1\n" for number in range(1_000_000))
    (folder / "tags.csv").write_text("time,tag,value\n" + "".join(lines))
    costs["a million tags"] = cost(folder, *PLANTWATCH, "init", "tags.csv", succeeds=False)
    met = [
        target(f"init refuses {name}", f"{seconds:.1f} s, {megabytes:.0f} MB", seconds < 5 and megabytes < 500)
        for name, (seconds, megabytes) in costs.items()
    ]
    return all(met)


def run() -> bool:
    with TemporaryDirectory() as name:
        folder = Path(name)
        met = [_long_file(folder, False), _long_file(folder, True), small_file(folder), refusals(folder)]
    return all(met)
