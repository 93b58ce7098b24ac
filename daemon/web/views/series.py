"""A history as columns to draw."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.prediction_history import DRAWN, PredictionHistory
from plantwatch.models.arrays import Ints

GAP = 6  # times the longer steps nearby; thinning leaves uneven steps, which are no gaps
NEARBY = 8  # steps on each side
SPARK_POINTS, SPARK_STEPS = 360, 60


def series_view(history: PredictionHistory) -> dict[str, Any]:
    """`times` in milliseconds, `gaps` (the points that follow a silence), and one table of columns a horizon."""
    times = history.times[: history.count]
    return {
        "times": times // 1000,
        "gaps": _gaps(times),
        "measured": _copy(history, "measured"),
        "doubted": [] if (doubted := history.column("doubted")) is None else doubted.astype(np.int8),
        "horizons": [
            {"horizon": horizon / SECOND}
            | {name: _copy(history, name, place) for name in DRAWN if name in history.names}
            for place, horizon in enumerate(history.horizons)
        ],
    }


def spark(history: PredictionHistory) -> Any:
    """The latest stretch of what the monitor is about, in a few even steps."""
    times, values = history.times[: history.count][-SPARK_POINTS:], history.values[: history.count][-SPARK_POINTS:]
    if len(times) < 2:
        return []
    steps = np.linspace(times[0], times[-1], min(SPARK_STEPS, len(times)), endpoint=False)
    return np.fmax.reduceat(values[:, 0], times.searchsorted(steps))


def _copy(history: PredictionHistory, name: str, horizon: int = 0) -> Any:
    column = history.column(name, horizon)
    return None if column is None else column.copy()


def _gaps(times: Ints) -> Ints:
    steps = np.diff(times)
    if len(steps) < 2:
        return steps[:0]
    nearby = sliding_window_view(np.pad(steps, NEARBY, mode="reflect"), 2 * NEARBY + 1)
    usual = np.sort(nearby, axis=1)[:, 3 * NEARBY // 2]
    return np.flatnonzero(steps > GAP * usual) + 1
