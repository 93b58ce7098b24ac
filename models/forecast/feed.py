"""From a meter's rows to the loads of slots, and from slots to the site's calendar."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY, HOUR
from plantwatch.models.forecast.meter import Counter, usable
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.screening import ERROR_CODES, MeterKind
from plantwatch.models.forecast.series import Days
from plantwatch.models.forecast.state import ForecastState
from plantwatch.models.rows import Rows


class GriddedRows(NamedTuple):
    """Rows as they were put on the grid."""

    loads: list[float]  # of each row
    closed: list[int]  # how many slots had closed with each row
    slots: list[float]  # their loads
    closers: list[int]  # the row that closed each
    scatter: list[float]  # the variance of a fast meter's readings within each


@dataclass(frozen=True)
class MeterFeed:
    """One meter's options, applied to its rows and its grid."""

    options: ForecastOptions
    state: ForecastState

    @property
    def output_factor(self) -> float:
        """Turns a load, which is always a rate, into the output's unit."""
        return (self.options.interval or self.state.period or HOUR) / HOUR if self.options.meter == "energy" else 1.0

    def middles(self, times: Ints) -> Ints:
        assert self.state.grid and self.state.period
        return self.state.grid.middles(times, self.state.period, self.options.interval_stamp)

    def days(self, first: int, last: int) -> Days:
        """The calendar of these slots, counted from the last that has closed."""
        grid = self.state.grid
        assert grid
        return self.options.calendar.stretch(
            int(self.middles(grid.times(first, first))[0]), last - first + 1, grid.step
        )

    def readings(self, rows: Rows) -> Floats:
        target = self.options.target
        return rows.values[:, rows.tags.index(target)] if target in rows.tags else np.full(len(rows), np.nan)

    def load(self, counter: Counter, time: int, reading: float) -> float:
        if self.options.meter == "counter":
            return counter.rate(time, usable(reading), self.state.period or 0, self.options.rollover)
        return usable(reading) / self.output_factor

    def kind(self) -> MeterKind:
        options = self.options
        level = max(abs(options.limit or 0), abs((options.demand and options.demand.floor) or 0))
        return MeterKind(options.meter == "counter", self.output_factor, level)

    def fill_grid(self, times: Ints, readings: Floats) -> GriddedRows:
        """Rows up to the next look at the schedule."""
        state, grid, period = self.state, self.state.grid, self.state.period
        assert grid and state.forecaster and period
        room = state.schedule.next_check(grid.per_day, self.options) - state.forecaster.slots
        made, averaged = GriddedRows([], [], [], [], []), grid.is_fed_faster(period)
        for row, (time, reading) in enumerate(zip(times.tolist(), readings.tolist())):
            # In a slot's mean, an error code could no longer be told from a load.
            if averaged and reading in ERROR_CODES and not abs(reading - state.last_reading) < abs(reading) / 2:
                reading = math.nan
            elif reading == reading:
                state.last_reading = reading
            made.loads.append(load := self.load(state.counter, time, reading))
            if closed := grid.add(time, load, period):
                made.slots.extend(closed)
                made.closers.extend([row] * len(closed))
                made.scatter.extend([grid.scatter] * len(closed))
            made.closed.append(len(made.slots))
            # A long gap may drop weeks from the grid, which must not move the slots before it.
            if len(made.slots) >= room or (row + 1 < len(times) and times[row + 1] - time > 7 * DAY):
                break
        return made

    def late_loads(self, rows: Rows) -> Floats:
        """The loads of rows whose slots have closed. A counter's rates are taken within each late stretch."""
        state = self.state
        if (state.late_counter.time or 0) >= rows.times[0] or state.late_counter.time is None:
            state.late_counter = Counter(fastest=state.counter.fastest)
        pairs = zip(rows.times.tolist(), self.readings(rows).tolist())
        return np.array([self.load(state.late_counter, time, reading) for time, reading in pairs])
