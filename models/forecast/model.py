"""The load forecast: put rows on a grid, answer them, watch for peaks, and decide when to refit."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY, HOUR
from plantwatch.models.forecast.answers import REASONS, Taken, answers, curve_entries, first_answers, joined
from plantwatch.models.forecast.findings import Finding, findings
from plantwatch.models.forecast.forecaster import Issued, SlotReadings
from plantwatch.models.forecast.meter import SlotGrid, step_for, usable
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.schedule import FIRST_FIT_DAYS, ExpertSelection, Fitted, ForecastSchedule, run_job
from plantwatch.models.forecast.screening import ReadingQuality
from plantwatch.models.forecast.series import Days, Series
from plantwatch.models.forecast.state import MOST_OTHER_TAGS, ForecastState, Plan
from plantwatch.models.forecast.weather import Weather, WeatherForecast
from plantwatch.models.online import Job, ModelMemory, OnlineModel
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.versions import FitResult


class ForecastModel(OnlineModel[ForecastOptions, ForecastState, WeatherForecast]):
    """One meter's forecasts."""

    reasons = REASONS

    def __init__(self, options: ForecastOptions, memory: ModelMemory[ForecastState] | None = None) -> None:
        super().__init__(options, memory)
        self.findings: list[Finding] = []  # in the rows last answered
        self._plan: Plan | None = None

    def new_state(self) -> ForecastState:
        return ForecastState()

    @property
    def plan(self) -> Plan:
        assert self.state.grid
        if self._plan is None or self._plan.step != self.state.grid.step:
            self._plan = Plan.of(self.options, self.state.grid.step)
        return self._plan

    @property
    def output_factor(self) -> float:
        """Turns a load, which is always a rate, into the output's unit."""
        return (self.options.interval or self.state.period or HOUR) / HOUR if self.options.meter == "energy" else 1.0

    def middles(self, times: Ints) -> Ints:
        assert self.state.grid and self.state.period
        return self.state.grid.middles(times, self.state.period, self.options.interval_stamp)

    def days(self, first: int, last: int) -> Days:
        """The calendar of these slots, counted from the last that has closed."""
        assert self.state.grid
        return self.options.calendar.days(self.middles(self.state.grid.times(first, last)), self.state.grid.step)

    def predict(self, rows: Rows) -> Answers:
        self.findings = []
        state, options = self.state, self.options
        state.period = rows.period or state.period
        has_target = options.target in rows.tags
        readings = rows.values[:, rows.tags.index(options.target)] if has_target else np.full(len(rows), np.nan)
        if state.grid:
            self._follow_settings(int(rows.times[0]))
        if state.grid is None:
            time, load = int(rows.times[0]), self._load(int(rows.times[0]), float(readings[0]))
            if rows.period and not math.isnan(load):
                state.grid = SlotGrid.start(step_for(rows.period), rows.period, time)
                state.forecaster = self.plan.new_forecaster()
                return self._take(rows[:1], *self._fill_grid(rows.times[:1], np.array([load]), converted=True))
            return self._answer(first_answers(rows.times[:1], np.array([load * self.output_factor]), options.horizons))
        taken, slots, closers = self._fill_grid(rows.times, readings)
        return self._take(rows, taken, slots, closers)

    def _load(self, time: int, reading: float) -> float:
        state, meter, reading = self.state, self.options.meter, usable(reading)
        if meter == "counter":
            return state.counter.rate(time, reading, state.period or 0, self.options.rollover)
        return reading / self.output_factor

    def _fill_grid(self, times: Ints, readings: Floats, converted: bool = False) -> tuple[Taken, Floats, Ints]:
        """Rows up to the next look at the schedule, the loads of the slots that they close, and which row did."""
        grid, forecaster, period = self.state.grid, self.state.forecaster, self.state.period
        assert grid and forecaster and period
        room = self.state.schedule.next_check(grid.per_day, self.options) - forecaster.slots
        slots: list[float] = []
        closers, notes = [], []
        for row, (time, reading) in enumerate(zip(times.tolist(), readings.tolist())):
            load = reading if converted else self._load(time, reading)
            closed = grid.add(time, load, period)
            slots += closed
            closers += [row] * len(closed)
            notes.append((load, len(slots), grid.scatter))
            # A long gap may drop weeks from the grid, which must not move the slots before it.
            if len(slots) >= room or (row + 1 < len(times) and times[row + 1] - time > 7 * DAY):
                break
        loads, counts, scatter = np.array(notes).T
        return Taken(times[: len(notes)], loads, counts.astype(int), scatter), np.array(slots), np.array(closers, int)

    def _take(self, rows: Rows, taken: Taken, slots: Floats, closers: Ints) -> Answers:
        state, options, plan = self.state, self.options, self.plan
        grid, forecaster = state.grid, state.forecaster
        assert grid and forecaster
        known, places = forecaster.last, taken.slots
        if count := len(slots):
            times = grid.times(1 - count, 0)
            outlook = state.weather.at(self.middles(times)[:, None] + grid.step * np.array([0, *plan.leads]))
            readings = SlotReadings(slots, self._others(rows, closers, slots), outlook)
            days = self.days(1 - count - forecaster.reach, int(plan.leads[-1]))
            fresh = forecaster.take(readings, days, self.fitted, plan.points, plan.capacity, options.served_alone)
            if options.weather and not state.weather.tags:
                fresh = replace(fresh, unforeseen=np.ones_like(fresh.unforeseen))
                forecaster.last = fresh[-1:]
            state.spikes += int((fresh.quality == ReadingQuality.SPIKE).sum())
            self.findings += findings(options, state, plan, self.middles, fresh, times, taken.times[closers])
            known, places = (known.followed_by(fresh), places) if known else (fresh, places - 1)
        parts = []
        if (early := len(places) if known is None else int((places < 0).sum())) > 0:
            parts.append(
                self._answer(
                    first_answers(taken.times[:early], taken.loads[:early] * self.output_factor, options.horizons)
                )
            )
        if known and early < len(places):
            later = Taken(**{name: column[early:] for name, column in vars(taken).items()})
            slot_times = grid.time + grid.step * (later.slots - count)
            parts.append(self._answer_from(later, known[places[early:]], slot_times))
        if forecaster.slots >= state.schedule.next_check(grid.per_day, options):
            if state.schedule.check(forecaster, options, options.retrain_every // grid.step):
                self.retrain.request(state.schedule.cause or "for the pretrained model")
            state.weather.forget_before(grid.time)
        return parts[0] if len(parts) == 1 else joined(*parts)

    def _others(self, rows: Rows, closers: Ints, slots: Floats) -> Floats:
        """The other tags at the rows that closed the slots."""
        state, columns = self.state, {tag: index for index, tag in enumerate(rows.tags) if tag != self.options.target}
        new = [tag for tag in columns if tag not in state.others]
        state.tags_left_out = max(len(state.others) + len(new) - MOST_OTHER_TAGS, 0)
        state.others += new[: MOST_OTHER_TAGS - len(state.others)]
        others = np.full((len(slots), len(state.others)), np.nan)
        for index, tag in enumerate(state.others):
            if tag in columns:
                others[:, index] = rows.values[closers, columns[tag]]
        current = np.append(closers[1:] != closers[:-1], True)  # a gap's slots are closed by the row after it
        return np.where(current[:, None] & (np.abs(others) < 1e15), others, np.nan)

    def _answer_from(self, rows: Taken, issued: Issued, slot_times: Ints) -> Answers:
        state, options, plan = self.state, self.options, self.plan
        assert state.grid
        made = answers(rows, issued, plan, options.horizons, state.grid.per_day, self.output_factor)
        if options.pretrained:
            made.notes["no_pretrained"] = np.full(len(made.times), state.schedule.guest_error is not None)
        if options.curve:
            curves: list[Any] = [None] * len(made.times)
            made.columns["curve"] = curves
            for row, time in enumerate(rows.times.tolist()):
                place = (row + 1) * len(options.horizons) - 1
                due = state.last_curve is None or time // options.curve_every > state.last_curve // options.curve_every
                if due and made.answered[place]:
                    times, curve = (
                        slot_times[row] + plan.step * plan.points[plan.curve],
                        issued.curves[row][:, plan.curve],
                    )
                    curves[place], state.last_curve = curve_entries(times, curve * self.output_factor), time
        return self._answer(made)

    def _answer(self, made: Answers) -> Answers:
        if self.options.curve:
            made.columns.setdefault("curve", [None] * len(made.times))
        return made

    def _follow_settings(self, time: int) -> None:
        """Rebuild after a change in the meter's rate, or in settings that call for other leads."""
        state = self.state
        assert state.grid and state.forecaster and state.period
        last = state.forecaster.last
        step, settled = step_for(state.period), state.forecaster.slots > state.grid.per_day
        if step != state.grid.step and not (settled and 0.7 < step / state.grid.step < 1.4):
            self._rebuild(SlotGrid.start(step, state.period, time))
        elif not self.plan.suits(state.forecaster) or (last and last.curves.shape[2] != len(self.plan.points)):
            self._rebuild(state.grid)

    def change_recipe(self) -> None:
        self.state.weather = Weather()
        if self.state.grid:
            self._rebuild(self.state.grid)

    def _rebuild(self, grid: SlotGrid) -> None:
        """Start a new forecaster, and teach it the load history of the old one."""
        state, old_grid, old = self.state, self.state.grid, self.state.forecaster
        assert old_grid and old
        times = old_grid.times(1 - len(old.history), 0)[old.history.seen]
        loads = grid.resample(times, old.history.load[old.history.seen], old_grid.step)
        state.grid, state.others, state.schedule, state.generation = grid, [], ForecastSchedule(), state.generation + 1
        state.forecaster = forecaster = self.plan.new_forecaster()
        self.memory.versions.drop_models()
        plan = self.plan
        loads = loads[-plan.capacity :]
        if np.isnan(loads).all():
            state.grid = state.forecaster = None
            return
        loads = loads[np.isnan(loads).argmin() :]
        for start in range(0, len(loads), 7 * grid.per_day):
            part = loads[start : start + 7 * grid.per_day]
            last = start + len(part) - len(loads)
            readings = SlotReadings(part, np.empty((len(part), 0)), np.empty((len(part), 1 + len(plan.leads), 0)))
            days = self.days(last + 1 - len(part) - forecaster.reach, last + int(plan.leads[-1]))
            forecaster.take(readings, days, None, plan.points, plan.capacity)
        state.schedule.checked = forecaster.slots
        if self.options.fitted_experts and forecaster.screen.readings >= FIRST_FIT_DAYS * grid.per_day:
            state.schedule.ask(forecaster, "after a change of settings or of the meter's rate")
            self.retrain.request(state.schedule.cause)

    def learn(self, label: WeatherForecast) -> None:
        self.state.weather.learn(label, self.memory.clock)

    def amend(self, rows: Rows) -> None:
        """Rows are kept as they were answered."""

    def next_fit(self, cause: str) -> Job | None:
        state, options, forecaster, schedule = self.state, self.options, self.state.forecaster, self.state.schedule
        if forecaster is None or not len(forecaster.history) or not self.plan.suits(forecaster):
            return None
        series, lineup, errand = None, ExpertSelection((), ()), None
        if schedule.guest_wanted and options.pretrained:
            errand = schedule.guest_errand(forecaster, options.pretrained, self.fitted, self.days)
        elif not schedule.cause and options.fitted_experts:
            schedule.ask(forecaster, "on request")
        if schedule.cause:
            days = self.days(1 - len(forecaster.history), int(forecaster.leads[-1]))
            series, schedule.begun = Series(forecaster.history, days, forecaster.per_day, forecaster.leads), True
            lineup = schedule.lineup(forecaster, options, self.fitted)
        if series is None and errand is None:
            return None
        previous = self.fitted if series else None
        return partial(run_job, Fitted(state.generation, schedule.cause), series, lineup, previous, errand)

    def finish_fit(self, outcome: FitResult) -> None:
        result: Fitted = outcome.carry
        forecaster, schedule = self.state.forecaster, self.state.schedule
        if forecaster is None or result.generation != self.state.generation:
            return
        if result.guest or result.guest_error:
            forecaster.guest, schedule.guest_error = result.guest, result.guest_error
            schedule.guest_wanted = self.retrain.due and not result.guest_error  # another hour may have passed
            if result.guest_error:
                schedule.guest_after = forecaster.slots + forecaster.per_day
        if result.cause and schedule.begun:
            schedule.cause, schedule.begun = "", False
        if (panel := result.panel) is None:
            return
        schedule.rested = {name: schedule.rested.get(name, 0) + 1 for name in result.resting}
        evidence = {"horizons": self.expert_figures(panel), "resting": list(result.resting)}
        recipe = self.options.served_alone or "blend"
        if panel.experts:
            why = f"Refitted {result.cause}; {', '.join(panel.experts)} passed the check against the backbone."
            super().finish_fit(FitResult(panel, why, recipe, result.real, result.virtual, evidence))
        else:
            why = "No expert's fit came near the backbone's error."
            super().finish_fit(FitResult(None, why, recipe, result.real, 0, evidence))

    def expert_figures(self, panel: Any) -> list[dict[str, Any]]:
        """For each lead: the experts' weights."""
        forecaster = self.state.forecaster
        assert forecaster
        return [
            {"lead": lead * self.plan.step, "weights": dict(zip(forecaster.names, shares))}
            for lead, shares in zip(forecaster.leads.tolist(), forecaster.shares(panel).round(4).tolist())
        ]
