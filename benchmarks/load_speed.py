"""A forecast's replay from the command line beside plantwatch 0.1.0's, and what one live row costs the model.

RELEASED names the `plantwatch` command of that release.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.files import PLANTWATCH, cost
from benchmarks.scenario import print_table, scenarios_folder, target
from plantwatch.models.durations import DAY, SECOND
from plantwatch.models.forecast.model import ForecastModel
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.rows import Rows

SHORT = 432  # rows
LIVE_PERIOD, LIVE_ROWS = SECOND // 2, 6000


def run() -> bool:
    idle, closing = _live_costs()
    print_table("A live row, microseconds", ("That closes no minute", "That closes one"), [(idle, round(closing))])
    met = [target("a row that closes no interval takes under 50 microseconds", f"{idle:.0f}", idle < 50)]

    scenario, released, rows = scenarios_folder() / "load-britain", os.environ.get("RELEASED"), []
    with tempfile.TemporaryDirectory() as name:
        short = Path(name)
        (short / "plantwatch.toml").write_text((scenario / "plantwatch.toml").read_text())
        (short / "load.csv").write_text("".join((scenario / "load.csv").read_text().splitlines(True)[: SHORT + 1]))
        for work, folder in ((f"{SHORT} rows", short), ("six months of half-hours", scenario)):
            arguments = "replay", str(folder / "plantwatch.toml"), "--out", "out"
            now = cost(short, *PLANTWATCH, *arguments)
            before = cost(short, *arguments, program=released) if released else (np.nan, np.nan)
            rows.append((work, *now, *before))
    print_table("Replays", ("Work", "CPU seconds", "MB", "0.1.0: CPU seconds", "0.1.0: MB"), rows)
    for work, seconds, _, before, _ in rows:
        figure = f"{seconds / before:.2f}" if released else "not compared; set RELEASED"
        met.append(target(f"{work} in a third of 0.1.0's time", figure, seconds <= before / 3))
    return all(met)


def _live_costs() -> tuple[float, float]:
    """The median CPU time of each sort of row, fed one at a time to a fitted model with three other tags."""
    rng, model = np.random.default_rng(0), ForecastModel(ForecastOptions("load"))

    def rows(times: np.ndarray, period: int) -> Rows:
        values = 100 + 30 * np.sin(2 * np.pi * times[:, None] / DAY) + rng.normal(size=(len(times), 4))
        return Rows(times, ("load", "a", "b", "c"), values, period)

    list(model.run(rows(np.arange(0, 3 * DAY, 30 * SECOND), 30 * SECOND)))
    live, costs = rows(3 * DAY + LIVE_PERIOD * np.arange(LIVE_ROWS), LIVE_PERIOD), []
    for row in (live[index : index + 1] for index in range(LIVE_ROWS)):
        started = time.process_time_ns()
        model.answer(row)
        costs.append((time.process_time_ns() - started) / 1e3)
    closing = live.times % (60 * SECOND) == 0
    return float(np.median(np.array(costs)[~closing])), float(np.median(np.array(costs)[closing]))
