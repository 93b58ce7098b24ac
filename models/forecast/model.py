"""The load forecast: put rows on a grid, answer them, watch for peaks, and decide when to refit."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY
from plantwatch.models.forecast.answers import BLIND_DAYS, REASONS, SlotAnswers, at_horizons, curve_entries
from plantwatch.models.forecast.demand import Tariff
from plantwatch.models.forecast.features import REACH_DAYS
from plantwatch.models.forecast.feed import GriddedRows, MeterFeed
from plantwatch.models.forecast.fitting import FitNotes, PanelRequest, run_job
from plantwatch.models.forecast.forecaster import Forecaster, ForecastRequest, Issued, SlotReadings
from plantwatch.models.forecast.late_rows import with_late_loads, with_late_values
from plantwatch.models.forecast.meter import SlotGrid, step_for
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.other_tags import TagTrial
from plantwatch.models.forecast.plan import Plan
from plantwatch.models.forecast.schedule import ForecastSchedule
from plantwatch.models.forecast.screening import ERROR_CODES, ReadingQuality
from plantwatch.models.forecast.series import Series
from plantwatch.models.forecast.state import ForecastState
from plantwatch.models.forecast.watching import CHANCE_FIELDS, Finding, SlotWatcher, watched_kinds
from plantwatch.models.forecast.weather import Weather, WeatherForecast
from plantwatch.models.online import Job, ModelMemory, OnlineModel
from plantwatch.models.retraining import RetrainSchedule
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.versions import FitResult

_FIRST_FIT_DAYS = 1.8  # of good readings
_WAIT = 1 / 7  # days between fits for each day of history, as each day matters while there are few
_DRIFT = 2.0  # times the usual error
_ON_SCHEDULE, _ON_DRIFT, _FOR_PRETRAINED = "on schedule", "as errors had grown", "for the pretrained model"


class ForecastModel(OnlineModel[ForecastOptions, ForecastState, WeatherForecast]):
    """One meter's forecasts, and the warnings that follow from them.

    >>> from plantwatch.models.durations import HOUR
    >>> hours = np.arange(72)
    >>> rows = Rows(hours * HOUR, ("load",), 100 + 50 * np.sin(hours[:, None] * np.pi / 12), period=HOUR)
    >>> *_, answers = ForecastModel(ForecastOptions("load", horizons=(7 * HOUR,), model="smoothing")).run(rows)
    >>> round(float(answers.columns["value"][-1]))
    150
    """

    reasons = REASONS

    def __init__(self, options: ForecastOptions, memory: ModelMemory[ForecastState] | None = None) -> None:
        super().__init__(options, memory)
        self.findings: list[Finding] = []  # in the rows last answered
        self.lost_pin: int | None = None  # the pinned version, if those rows made it useless
        self.feed = MeterFeed(options, self.state)
        self._horizons = np.array(options.horizons)
        self._retraining = RetrainSchedule(_WAIT, 1, options.retrain_every // DAY)
        self._chance_fields = [CHANCE_FIELDS[kind] for kind in watched_kinds(options)]
        self._plan: Plan | None = None
        self._followed_period: int | None = None
        self._standing: SlotAnswers | None = None  # of the last slot, for the rows until the next one closes

    def new_state(self) -> ForecastState:
        return ForecastState()

    @property
    def plan(self) -> Plan:
        assert self.state.grid
        if self._plan is None or self._plan.step != self.state.grid.step:
            self._plan = Plan.of(self.options, self.state.grid.step)
        return self._plan

    @property
    def is_answering(self) -> bool:
        """False before the first slot, and after weeks with no reading."""
        forecaster = self.state.forecaster
        return bool(forecaster and forecaster.last and forecaster.age <= BLIND_DAYS * forecaster.per_day)

    def predict(self, rows: Rows) -> Answers:
        state, self.findings, self.lost_pin = self.state, [], None
        state.period = rows.period or state.period
        if state.grid and state.period != self._followed_period:
            self._follow_options(int(rows.times[0]))
        readings = self.feed.readings(rows)
        if state.forecaster and state.forecaster.last and self._standing is None:
            self._standing = self._standing_answers(state.forecaster.last)
        if state.grid:
            return self._answer(rows, self.feed.fill_grid(rows.times, readings))
        time, reading = int(rows.times[0]), float(readings[0])
        load = self.feed.load(state.counter, time, math.nan if reading in ERROR_CODES else reading)
        if not rows.period or math.isnan(load):
            return self._answer(rows, GriddedRows([load], [0], [], [], []))
        state.grid = SlotGrid.start(step_for(rows.period), rows.period, time)
        state.forecaster = Forecaster.start(self.plan.per_day, self.plan.leads, self.options.all_experts)
        slots = state.grid.add(time, load, rows.period)
        return self._answer(rows, GriddedRows([load], [len(slots)], slots, [0] * len(slots), [0.0] * len(slots)))

    def learn(self, label: WeatherForecast) -> None:
        self.state.weather.learn(label, self.memory.clock)

    def amend(self, rows: Rows) -> None:
        """Fits and the billing peak get the readings. Forecasts already made, and their scores, stand."""
        state, grid, forecaster = self.state, self.state.grid, self.state.forecaster
        if not (grid and forecaster and state.period and len(forecaster.history) and len(rows)):
            return
        loads = self.feed.late_loads(rows)
        back, values = grid.slots_of(rows.times, state.period), self._other_values(rows, slice(None))
        history, filled = with_late_loads(forecaster.history, back, loads, forecaster.screen, self.feed.kind())
        forecaster.history = replace(
            history, others=with_late_values(history.others, back, state.trial.kept(values, history))
        )
        if state.trial.needed:
            state.trial.values = with_late_values(state.trial.values, back, values)
        if self.options.demand and filled.any():
            tariff = Tariff.of(
                self.options.demand, self.options.calendar, self.feed.middles(grid.times(1 - len(history), 1))
            )
            state.demand.restate(tariff, history.measured.astype(np.float64), filled)

    def begin_fit(self) -> Job | None:
        if self.retrain.cause != _FOR_PRETRAINED:
            return super().begin_fit()
        self.retrain.cause = ""  # it is no fit of the experts, so their wait goes on
        return self.next_fit(_FOR_PRETRAINED)

    def next_fit(self, cause: str) -> Job | None:
        state, options, forecaster, schedule = self.state, self.options, self.state.forecaster, self.state.schedule
        if forecaster is None or not len(forecaster.history) or not self.plan.suits(forecaster):
            return None
        forecaster.set_experts(options.all_experts)
        panel = asked = None
        if options.pretrained and schedule.wants_pretrained(forecaster):
            asked = schedule.pretrained_request(forecaster, options.pretrained, self.fitted, self.feed.days)
        if options.fitted_experts and cause != _FOR_PRETRAINED:
            if not self.versions.pinned:
                forecaster.history = state.trial.choose(forecaster.history, forecaster.leads)
            days = self.feed.days(1 - len(forecaster.history), int(forecaster.leads[-1]))
            series = Series(forecaster.history, days, forecaster.per_day, self.plan.fitted_leads)
            experts = schedule.selection(forecaster, options, self.fitted, routine=cause in (_ON_SCHEDULE, _ON_DRIFT))
            panel = PanelRequest(cause or "on request", forecaster.slots, series, experts, self.fitted)
        return partial(run_job, state.generation, panel, asked) if panel or asked else None

    def finish_fit(self, result: FitResult) -> None:
        forecaster, schedule = self.state.forecaster, self.state.schedule
        notes: FitNotes = result.carry
        if forecaster is None or notes.generation != self.state.generation:
            return
        if notes.pretrained or notes.pretrained_error:
            forecaster.pretrained, schedule.pretrained_error = notes.pretrained, notes.pretrained_error
            if notes.pretrained_error:
                schedule.pretrained_after = forecaster.slots + forecaster.per_day
        if notes.resting is not None:
            schedule.fitted |= {name: notes.slot for name in self.options.fitted_experts if name not in notes.resting}
            shares = forecaster.shares(result.model).mean(axis=0).round(3).tolist()
            result.recipe = self.options.served_alone or "blend"
            result.evidence = {"weights": dict(zip(forecaster.names, shares)), "resting": list(notes.resting)}
            super().finish_fit(result)

    def change_recipe(self) -> None:
        """Follow a change of tags, horizons, experts, calendar or weather. The load's history is kept."""
        self.state.weather = Weather()
        if self.state.grid:
            self._rebuild(self.state.grid)

    def _answer(self, rows: Rows, gridded: GriddedRows) -> Answers:
        """Each row is answered from the last slot that had closed with it."""
        state, options, forecaster = self.state, self.options, self.state.forecaster
        times, measured = rows.times[: len(gridded.loads)], np.array(gridded.loads) * self.feed.output_factor
        places, last = np.array(gridded.closed), forecaster.last if forecaster else None
        if (known := self._standing) is None:
            early = gridded.closed.count(0)
            known = SlotAnswers.naive(measured[:early], len(self._horizons))
            known.columns.update(dict.fromkeys(self._chance_fields, np.full(known.answered.shape, np.nan)))
            places = np.where(places > 0, places + early - 1, np.arange(len(places)))
        issued = None
        if gridded.slots:
            issued, fresh = self._take(rows, gridded)
            known, self._standing = known.followed_by(fresh), None
        answers = known.for_rows(times, measured, self._horizons, places)
        if options.pretrained and state.schedule.pretrained_error is not None:
            answers.notes["no_pretrained"] = np.ones(len(answers.times), bool)
        if options.curve:
            self._add_curves(answers, times, gridded.closed, last, issued)
        if gridded.slots:
            self._check_schedule()
        return answers

    def _standing_answers(self, last: Issued) -> SlotAnswers:
        assert self.state.grid
        watches, chances = self.state.watches, dict.fromkeys(self._chance_fields, np.full(1, np.nan))
        chances |= {
            CHANCE_FIELDS[k]: np.array([w.latest_chance]) for k, w in watches.items() if CHANCE_FIELDS[k] in chances
        }
        return self._slot_answers(last, np.array([self.state.grid.scatter]), chances)

    def _slot_answers(self, issued: Issued, scatter: Floats, chances: dict[str, Floats]) -> SlotAnswers:
        forecasts = at_horizons(issued, self.plan, scatter) * self.feed.output_factor
        return SlotAnswers.of(issued, self.plan, forecasts, self.state.record.behind(self._horizons), chances)

    def _take(self, rows: Rows, gridded: GriddedRows) -> tuple[Issued, SlotAnswers]:
        """Forecast from the slots that have closed, score the forecasts that were for them, and look for trouble."""
        state, options, plan = self.state, self.options, self.plan
        grid, forecaster = state.grid, state.forecaster
        assert grid and forecaster
        count, closers, first = len(gridded.slots), np.array(gridded.closers), forecaster.slots
        times, values = grid.times(1 - count, 0), self._other_values(rows, closers)
        values[:-1][closers[1:] == closers[:-1]] = np.nan  # a gap's slots are closed by the row after it
        if state.trial.needed:
            state.trial.add(values)
        outlook = state.weather.at(self.feed.middles(times)[:, None] + grid.step * np.array([0, *plan.leads]))
        readings = SlotReadings(np.array(gridded.slots), state.trial.kept(values, forecaster.history), outlook)
        days = self.feed.days(1 - count - len(forecaster.history), plan.reach)
        request = ForecastRequest(plan.points, self.fitted, options.served_alone, self.feed.kind())
        issued = forecaster.take(readings, days, request)
        if options.weather and not state.weather.tags:
            assert forecaster.last
            issued.unforeseen[:] = forecaster.last.unforeseen[:] = True

        self.retrain.new_samples += int(np.count_nonzero(issued.quality == ReadingQuality.GOOD))
        state.spikes += int(np.isin(issued.quality, (ReadingQuality.SPIKE, ReadingQuality.IMPLAUSIBLE)).sum())
        state.record.add(first, times, grid.step, plan.horizons, at_horizons(issued, plan), forecaster.history.measured)
        watcher = SlotWatcher(options, state, plan, self.feed.middles, issued, times, rows.times[closers])
        self.findings, chances = watcher.look()
        published = {CHANCE_FIELDS[kind]: chance for kind, chance in chances.items()}
        return issued, self._slot_answers(issued, np.array(gridded.scatter), published)

    def _other_values(self, rows: Rows, chosen: Ints | slice) -> Floats:
        """[row, tag] of the `chosen` rows, for every other tag that has been met."""
        forecaster, trial = self.state.forecaster, self.state.trial
        assert forecaster
        forecaster.history = trial.meet(
            tuple(tag for tag in rows.tags if tag != self.options.target), forecaster.history
        )
        return trial.values_of(rows.tags, rows.values[chosen])

    def _add_curves(
        self, answers: Answers, times: Ints, closed: list[int], last: Issued | None, fresh: Issued | None
    ) -> None:
        """Put a curve to the end of the site's tomorrow on the longest horizon of the rows that are due one."""
        state, every, calendar = self.state, self.options.curve_every, self.options.calendar
        curves = answers.columns["curve"] = [None] * len(answers.times)
        for row, (time, count) in enumerate(zip(times.tolist(), closed)):
            place, issued = (row + 1) * len(self._horizons) - 1, fresh if count else last
            due = state.last_curve is None or time // every > state.last_curve // every
            if due and issued and answers.answered[place]:
                assert state.grid
                plan, slot_time = self.plan, state.grid.time + state.grid.step * (count - closed[-1])
                targets = slot_time + plan.step * plan.points[plan.curve]
                # It ends with the first point that is tomorrow's last slot, or beyond it.
                today = calendar.local(np.array([time]))[0] // DAY
                end = 1 + np.count_nonzero(calendar.local(self.feed.middles(targets + plan.step)) // DAY <= today + 1)
                curve = issued.curves[count - 1][:, plan.curve[:end]] * self.feed.output_factor
                curves[place], state.last_curve = curve_entries(targets[:end], curve), time

    def _check_schedule(self) -> None:
        state, options, schedule = self.state, self.options, self.state.schedule
        grid, forecaster = state.grid, state.forecaster
        assert grid and forecaster
        if forecaster.slots < schedule.next_check(grid.per_day, options):
            return
        days, schedule.checked = forecaster.slots // grid.per_day - schedule.checked // grid.per_day, forecaster.slots
        if days:
            self.retrain.step += days
            self._end_day(forecaster)
            state.weather.forget_before(grid.time)
        if options.pretrained and schedule.wants_pretrained(forecaster):
            self.retrain.request(_FOR_PRETRAINED)

    def _end_day(self, forecaster: Forecaster) -> None:
        retrain, per_day = self.retrain, forecaster.per_day
        needed = (REACH_DAYS + 1) * per_day + int(forecaster.leads[-1])
        forecaster.history = forecaster.history[-max(self.plan.capacity, needed) :]
        self.state.record.review()
        for watch in self.state.watches.values():
            if watch.chance:
                watch.chance.review()
        days = forecaster.screen.readings / per_day
        if self.options.fitted_experts and days >= _FIRST_FIT_DAYS and retrain.new_samples >= per_day / 2:
            if forecaster.bands.growth > _DRIFT and retrain.step - retrain.fitted_step >= 2:
                self._request_fit(_ON_DRIFT)
            elif retrain.has_waited(self._retraining, int(days)):
                self._request_fit(_ON_SCHEDULE)

    def _request_fit(self, cause: str) -> None:
        if self.retrain.cause == _FOR_PRETRAINED:  # a fit of the experts asks it too
            self.retrain.cause = ""
        self.retrain.request(cause)

    def _follow_options(self, time: int) -> None:
        """Follow a change in the meter's rate, or in options that call for other leads or points."""
        state = self.state
        forecaster = state.forecaster
        assert state.grid and forecaster and state.period
        self._followed_period, step = state.period, step_for(state.period)
        if self.options.meter == "energy":
            self._standing = None  # an amount of energy is for one period
        if step != state.grid.step and not (
            forecaster.slots > state.grid.per_day and 0.7 < step / state.grid.step < 1.4
        ):
            self._rebuild(SlotGrid.start(step, state.period, time))
        elif not self.plan.suits(forecaster):
            self._rebuild(state.grid)
        else:
            if forecaster.set_experts(self.options.all_experts) and self.fitted:
                self._request_fit("after a change of experts")
            if forecaster.last and forecaster.last.curves.shape[2] != len(self.plan.points):
                curve = forecaster.curve(self.feed.days(0, self.plan.reach), self.plan.points)
                forecaster.last = replace(forecaster.last, curves=curve[None])

    def _rebuild(self, grid: SlotGrid) -> None:
        """Start a new forecaster, and teach it the load history of the old one."""
        state = self.state
        old_grid, old = state.grid, state.forecaster
        assert old_grid and old
        real = ~np.isnan(old.history.measured)
        loads = grid.resample(old_grid.times(1 - len(real), 0)[real], old.history.measured[real], old_grid.step)
        state.grid, state.trial, state.schedule, state.record.pending = grid, TagTrial(), ForecastSchedule(), None
        state.generation, self._standing, plan = state.generation + 1, None, self.plan
        self.lost_pin = self.versions.serving_number if self.versions.pinned else None
        self.versions.drop_models()
        loads = loads[-plan.capacity :]
        if np.isnan(loads).all():
            state.grid = state.forecaster = None
            return
        loads = loads[np.isnan(loads).argmin() :]
        state.forecaster = forecaster = Forecaster.start(plan.per_day, plan.leads, self.options.all_experts)
        readings = SlotReadings(loads, np.empty((len(loads), 0)), np.empty((len(loads), 1 + len(plan.leads), 0)))
        days, request = self.feed.days(1 - len(loads), plan.reach), ForecastRequest(meter=self.feed.kind())
        forecaster.take(readings, days, request)
        assert forecaster.last
        forecaster.last = replace(
            forecaster.last, curves=forecaster.curve(self.feed.days(0, plan.reach), plan.points)[None]
        )
        state.schedule.checked = forecaster.slots
        if self.options.fitted_experts and forecaster.screen.readings >= _FIRST_FIT_DAYS * grid.per_day:
            self._request_fit("after a change of settings or of the meter's rate")
