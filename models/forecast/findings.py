"""What calls for an alert: a frozen meter, a limit in reach, and a new billing peak."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Ints
from plantwatch.models.durations import DAY
from plantwatch.models.forecast.forecaster import Issued
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.peaks import Tariff, Threat, Watch, limit_threat
from plantwatch.models.forecast.screening import ReadingQuality
from plantwatch.models.forecast.state import ForecastState, Plan

FROZEN, LIMIT, DEMAND = "frozen_meter", "limit", "demand_peak"


class Finding(NamedTuple):
    """With neither `since` nor `threat`, the trouble of this kind is over."""

    kind: str
    time: int
    since: int | None = None
    threat: Threat | None = None


def findings(
    options: ForecastOptions,
    state: ForecastState,
    plan: Plan,
    middles: Callable[[Ints], Ints],
    issued: Issued,
    times: Ints,
    row_times: Ints,
) -> Iterator[Finding]:
    """For new slots at `times`, which the rows at `row_times` closed."""
    for kind, wanted in ((LIMIT, options.limit), (DEMAND, options.demand)):
        if wanted is None and kind in state.watches:
            del state.watches[kind]
            yield Finding(kind, row_times[0])
    frozen = issued.quality == ReadingQuality.FROZEN
    lag = plan.step if options.interval_stamp else 0
    points, limit = plan.points[plan.watched], options.limit
    if demand := options.demand:
        spanned = times[0] + plan.step * np.arange(len(times) + points[-1])
        tariff = Tariff.of(demand, options.calendar, middles(spanned))
        floor = demand.floor
    real = np.where(issued.quality <= ReadingQuality.HELD, issued.load, np.nan).tolist()
    coming = issued.curves[:, 2 if options.alert_on == "high" else 0][:, plan.watched]
    coming[issued.naive.any(axis=1) | (issued.readings < DAY // plan.step)] = np.nan  # too vague to warn by
    for slot, (time, row_time, load) in enumerate(zip(times.tolist(), row_times.tolist(), real)):
        if frozen[slot]:
            yield Finding(FROZEN, row_time, time - int(issued.stuck[slot]) * plan.step)
        elif issued.quality[slot] == ReadingQuality.GOOD:
            yield Finding(FROZEN, row_time)
        if slot + 1 < len(times) and row_times[slot + 1] == row_time and np.isnan(load):
            continue  # nothing was forecast during a gap
        ahead = time + plan.step * points
        if limit is not None:
            yield from _watch(state, lag, LIMIT, row_time, limit_threat(limit, load, ahead, coming[slot]))
        if demand:
            yield from _watch(
                state,
                lag,
                DEMAND,
                row_time,
                state.demand.threat(tariff, slot, load, points, ahead, coming[slot], floor),
            )


def _watch(state: ForecastState, lag: int, kind: str, time: int, threat: Threat) -> Iterator[Finding]:
    if not state.watches.setdefault(kind, Watch()).update(time, threat, lag):
        yield Finding(kind, time)
    elif threat.over or threat.time is not None:
        yield Finding(kind, time, threat=threat)
