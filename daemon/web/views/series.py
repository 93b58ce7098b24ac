"""A trail as columns to draw."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.prediction_history import DRAWN, PredictionHistory
from plantwatch.models.arrays import Ints

GAP = 6  # times the longer steps nearby; thinning leaves uneven steps, which are no gaps
NEARBY = 8  # steps on each side
SPARK_POINTS, SPARK_STEPS = 360, 60


def series_view(trail: PredictionHistory) -> dict[str, Any]:
    """`times` in milliseconds, `gaps` (the points that follow a silence), and one table of columns a horizon."""
    times = trail.times[: trail.count]
    return {
        "times": times // 1000,
        "gaps": _gaps(times),
        "measured": _copy(trail, "measured"),
        "doubted": [] if (doubted := trail.column("doubted")) is None else doubted.astype(np.int8),
        "horizons": [
            {"horizon": horizon / SECOND} | {name: _copy(trail, name, place) for name in DRAWN if name in trail.names}
            for place, horizon in enumerate(trail.horizons)
        ],
    }


def spark(trail: PredictionHistory) -> Any:
    """The latest stretch of what the monitor is about, in a few even steps."""
    times, values = trail.times[: trail.count][-SPARK_POINTS:], trail.values[: trail.count][-SPARK_POINTS:]
    if len(times) < 2:
        return []
    steps = np.linspace(times[0], times[-1], min(SPARK_STEPS, len(times)), endpoint=False)
    return np.fmax.reduceat(values[:, 0], times.searchsorted(steps))


def _copy(trail: PredictionHistory, name: str, horizon: int = 0) -> Any:
    column = trail.column(name, horizon)
    return None if column is None else column.copy()


def _gaps(times: Ints) -> Ints:
    steps = np.diff(times)
    if len(steps) < 2:
        return steps[:0]
    nearby = sliding_window_view(np.pad(steps, NEARBY, mode="reflect"), 2 * NEARBY + 1)
    usual = np.sort(nearby, axis=1)[:, 3 * NEARBY // 2]
    return np.flatnonzero(steps > GAP * usual) + 1
