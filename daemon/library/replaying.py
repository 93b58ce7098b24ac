"""A replay whose inputs and outputs may be DataFrames."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from rich.console import Console
from threadpoolctl import threadpool_limits

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files import read_frame
from plantwatch.connectors.parsing.names import suggest
from plantwatch.daemon.replay.log import ReplayLog
from plantwatch.daemon.replay.replay import FILES
from plantwatch.daemon.replay.replay import replay as replay_to_folder
from plantwatch.daemon.replay.results import ReplayResults, replay_results
from plantwatch.daemon.replay.summary import summary
from plantwatch.daemon.report.content import report_content
from plantwatch.daemon.report.writing import write_report
from plantwatch.daemon.settings.loading import load_config, make_config

_TIMES = ("time", "valid_until", "target_time", "started")
# So that an output with no rows can be filtered like any other.
_COLUMNS = (
    ("time", "valid_until", "monitor", "kind", "asset", "model", "status", "reasons"),
    ("id", "monitor", "asset", "kind", "state", "time", "started", "summary", "fault", "tags", "priority", "advice"),
    ("source", "topic", "partition", "offset", "reason", "detail", "count", "time", "asset", "monitor", "message"),
)


@dataclass(repr=False)
class Replay:
    """A replay's three outputs, each with a column for every field. Times are in UTC. It prints as the verdicts."""

    predictions: pd.DataFrame
    alerts: pd.DataFrame
    rejected: pd.DataFrame
    _results: ReplayResults = field(kw_only=True)
    _name: str = field(kw_only=True)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, which is one HTML file."""
        write_report(report_content(self._results), self._name, Path(path))
        return Path(path)

    def __repr__(self) -> str:
        console = Console(width=100, color_system=None, force_jupyter=False)
        with console.capture() as captured:
            for part in summary(self._results):
                console.print(part)
        return captured.get()


def replay(
    config: str | os.PathLike[str] | Mapping[str, Any], frames: Mapping[str, pd.DataFrame] | None = None
) -> Replay:
    """Run the monitors over history, as the plant would have seen them.

    `config` is the path of a config file, or its tables as a dict. `frames` maps a source's name to a DataFrame that
    stands in for its file, with its time in a column or in the index. A mistake in either raises `UserError`.

    >>> import numpy as np, pandas as pd, plantwatch
    >>> times = pd.date_range("2025-01-06", periods=600, freq="min", tz="UTC", name="time")
    >>> dcs = pd.DataFrame({"flow": np.sin(np.arange(600) / 20), "heat": np.cos(np.arange(600) / 7)}, times)
    >>> lab = pd.DataFrame({"purity": 90 + 3 * dcs.flow[::20]})
    >>> sensor = {"inputs": "dcs", "labels": "lab", "target": "purity"}
    >>> result = plantwatch.replay({"soft_sensors": {"purity": sensor}}, {"dcs": dcs, "lab": lab})
    >>> len(result.predictions), bool(abs(result.predictions.value.iloc[-1] - 90 - 3 * dcs.flow.iloc[-1]) < 0.3)
    (600, True)
    """
    frames = frames or {}
    if isinstance(config, Mapping):
        sources = dict(config.get("sources", {}))
        sources |= {source: {} for source in frames if source not in sources}  # a frame may need no settings
        settings, name = make_config({**config, "sources": sources}), "a replay"
    else:
        settings, name = load_config(Path(config)), Path(config).name
    for source, frame in frames.items():
        if source not in settings.used_sources:
            raise UserError(f"no monitor reads the frame {source!r}.{suggest(source, settings.used_sources)}")
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"the frame {source!r} is a {type(frame).__name__}, and must be a DataFrame")
    records = {
        source: read_frame(frame, settings.sources[source], f"the frame {source!r}") for source, frame in frames.items()
    }
    log = ReplayLog()
    # One thread, as in the command, so that sums are added in the same order.
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        replayed = replay_to_folder(settings, Path(folder), log.note, records)
        outputs = [_frame(Path(folder) / file, columns) for file, columns in zip(FILES, _COLUMNS)]
    return Replay(*outputs, _results=replay_results(replayed, log), _name=name)


def _frame(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    entries = msgspec.json.Decoder().decode_lines(path.read_bytes())
    frame = pd.DataFrame(entries, columns=None if entries else columns)
    for name in frame.columns.intersection(_TIMES):
        frame[name] = pd.to_datetime(frame[name], utc=True, format="ISO8601")
    return frame
