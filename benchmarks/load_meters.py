"""Replay a load scenario, whole or altered, for the load benchmarks."""

import resource
import tempfile
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.scenario import cpu_seconds, scorer
from plantwatch.daemon.replay.replay import replay
from plantwatch.daemon.settings.loading import load_config


@dataclass(frozen=True)
class Meter:
    scenario: Path
    source: str
    monitor: str
    target: str
    table: pd.DataFrame  # by time

    @property
    def name(self) -> str:
        return self.scenario.name.removeprefix("load-")

    def first_days(self, days: int) -> pd.DataFrame:
        return self.table[self.table.index < self.table.index[0] + pd.Timedelta(days=days)].copy()


@dataclass(frozen=True)
class Run:
    predictions: pd.DataFrame
    alerts: pd.DataFrame
    cpu_seconds: float
    memory: list[float]  # MB resident in the serving process, after each batch


@cache
def meter(scenario: Path) -> Meter:
    config = tomllib.loads((scenario / "plantwatch.toml").read_text())
    ((name, monitor),) = config["forecasts"].items()
    table = pd.read_csv(scenario / config["sources"][monitor["inputs"]]["file"], index_col="time", parse_dates=True)
    return Meter(scenario, monitor["inputs"], name, monitor["target"], table)


def run_meter(meter: Meter, table: pd.DataFrame | None = None, settings: Mapping[str, str] = {}) -> Run:
    """With `table` in place of the scenario's file, and `settings` added to the monitor's."""
    environment = {f"PLANTWATCH_FORECASTS__{meter.monitor}__{name}".upper(): value for name, value in settings.items()}
    memory: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        if table is not None:
            table.to_csv(out / "load.csv", date_format="%Y-%m-%dT%H:%M:%SZ")
            environment[f"PLANTWATCH_SOURCES__{meter.source}__FILE".upper()] = str(out / "load.csv")
        started = cpu_seconds()
        replayed = replay(
            load_config(meter.scenario / "plantwatch.toml", environment), out, lambda _: memory.append(_resident())
        )
        spent = cpu_seconds() - started
        if set(replayed.fits) - {"ok"}:
            raise RuntimeError(f"fits failed on {meter.name}: {dict(replayed.fits)}")
        predictions, alerts = (scorer().read_predictions(out / f"{name}.jsonl") for name in ("predictions", "alerts"))
        return Run(predictions, alerts, spent, memory)


@cache
def default_run(scenario: Path) -> Run:
    """The whole scenario with its own config. Nothing sees the future, so its first days stand for a shorter run."""
    return run_meter(meter(scenario))


def _resident() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
