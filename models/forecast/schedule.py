"""When to fit, and the job that the trainer process runs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast import pretrained
from plantwatch.models.forecast.experts import FEWEST_LESSONS, ForecastTrainingSet
from plantwatch.models.forecast.experts.trees_md_mtd import virtual_count
from plantwatch.models.forecast.forecaster import PRETRAINED, Forecaster, PretrainedForecast
from plantwatch.models.forecast.options import ENLARGED, ForecastOptions
from plantwatch.models.forecast.panel import Panel, fit_panel
from plantwatch.models.forecast.series import Days, Series, slots_in
from plantwatch.models.stored import stored
from plantwatch.models.versions import FitResult

FIRST_FIT_DAYS = 2
YOUNG_DAYS = 28  # MD-MTD is tried for this long, and afterwards only while it wins
_IDLE_SHARE = 0.03  # an expert with less weight than this at every lead is fitted less often
_IDLE_TURNS = 3  # that it sits out
_GUEST_HOURS = 6  # for which one pretrained forecast can serve
_SLOW = ("kmeans_rnn", "trees")
_ON_SCHEDULE = "on schedule"
_DRIFT = 2.0  # times the usual error


@stored("load_schedule")
@dataclass
class ForecastSchedule:
    """Counted in slots and readings, so that a replay and the live daemon fit at the same rows."""

    checked: int = 0  # the slot of the last look at it
    fitted: int = 0  # the slot of the last fit asked for
    fitted_readings: int = 0
    cause: str = ""  # of a fit of the experts that is wanted or under way
    begun: bool = False
    rested: dict[str, int] = field(default_factory=dict)  # turns that each expert has sat out
    retired: bool = False  # the MD-MTD expert
    guest_wanted: bool = False
    guest_after: int = 0  # slot
    guest_error: str | None = None

    def next_check(self, per_day: int, options: ForecastOptions) -> int:
        every = slots_in(1, per_day) if options.pretrained else per_day
        return (self.checked // every + 1) * every

    def check(self, forecaster: Forecaster, options: ForecastOptions, every: int) -> bool:
        """Whether a job is due. `every` is the longest time between fits, in slots."""
        slot, per_day, readings = forecaster.slots, forecaster.per_day, forecaster.screen.readings
        new_day, self.checked = slot // per_day > self.checked // per_day, slot
        if self.begun:
            self.cause, self.begun = "", False  # it has failed, or will report by itself
        enough = readings >= FIRST_FIT_DAYS * per_day * 0.9 and readings - self.fitted_readings >= per_day / 2
        if new_day and enough and options.fitted_experts:
            # Each day matters while there are few, so the wait grows with the history.
            days = min(max(readings // per_day // 7, 1), every // per_day)
            if slot // per_day - self.fitted // per_day >= days:
                self.ask(forecaster, _ON_SCHEDULE)
            elif slot - self.fitted >= 2 * per_day and forecaster.drifting(_DRIFT):
                self.ask(forecaster, "as errors had grown")
        if options.pretrained and slot >= self.guest_after and readings >= per_day and forecaster.age == 0:
            self.guest_wanted = True
        return bool(self.cause) or self.guest_wanted

    def ask(self, forecaster: Forecaster, cause: str) -> None:
        self.cause, self.fitted, self.fitted_readings = cause, forecaster.slots, forecaster.screen.readings

    def lineup(self, forecaster: Forecaster, options: ForecastOptions, panel: Panel | None) -> "ExpertSelection":
        shares = dict(zip(forecaster.names, forecaster.shares(panel).T))
        names, grown = list(options.fitted_experts), forecaster.screen.readings > 2 * YOUNG_DAYS * forecaster.per_day
        if options.model == "auto" and options.augment == "auto":
            if forecaster.screen.readings > YOUNG_DAYS * forecaster.per_day:
                self.retired |= shares[ENLARGED].mean() <= shares["trees"].mean()
                self.retired |= grown
            names = [name for name in names if name != ENLARGED or not self.retired]
        idle = [name for name in names if options.model == "auto" and 0 < shares[name].max() < _IDLE_SHARE]
        resting = [name for name in idle if self.rested.get(name, 0) < _IDLE_TURNS]
        if options.model == "auto" and grown and self.cause == _ON_SCHEDULE:
            # One week changes little of a long buffer, so the two slow experts take turns.
            resting.append(min(_SLOW, key=lambda name: self.rested.get(name, 0)))
        return ExpertSelection(tuple(names), tuple(dict.fromkeys(resting)))

    def guest_errand(
        self, forecaster: Forecaster, name: str, panel: Panel | None, calendar: Callable[[int, int], Days]
    ) -> "PretrainedRequest":
        """`calendar` gives the days from one slot to another, counted from the last."""
        per_day, history = forecaster.per_day, forecaster.history[-pretrained.context_slots(forecaster.per_day) :]
        share = forecaster.shares(panel)[:, forecaster.names.index(PRETRAINED)].max()
        wait = slots_in(1, per_day) * (1 + _IDLE_TURNS * bool(0 < share < _IDLE_SHARE))
        self.guest_after = forecaster.slots + wait
        load = np.where(history.seen, history.load, np.nan)
        load[-1] = history.load[-1]
        days = calendar(1 - len(load), int(forecaster.leads[-1]) + slots_in(_GUEST_HOURS, per_day))
        return PretrainedRequest(name, load, days, per_day, forecaster.slots - 1)


@dataclass(frozen=True)
class ExpertSelection:
    names: tuple[str, ...]
    resting: tuple[str, ...]


@dataclass(frozen=True)
class PretrainedRequest:
    """A forecast to ask of the pretrained model."""

    name: str
    load: Floats
    days: Days  # of the load's slots, and of those to forecast
    per_day: int
    slot: int  # of the last load


@stored("load_fit")
@dataclass
class Fitted:
    generation: int  # of the forecaster that it is for
    cause: str = ""
    panel: Panel | None = None
    resting: tuple[str, ...] = ()
    real: int = 0
    virtual: int = 0
    guest: PretrainedForecast | None = None
    guest_error: str | None = None


def run_job(
    fitted: Fitted,
    series: Series | None,
    lineup: ExpertSelection,
    previous: Panel | None,
    errand: PretrainedRequest | None,
) -> FitResult:
    """`fitted` says what the job is for, and a copy comes back filled in."""
    result = Fitted(fitted.generation, fitted.cause, resting=lineup.resting)
    if series is not None:
        lessons = ForecastTrainingSet.of(series)
        if (real := int(lessons.counts.max())) >= FEWEST_LESSONS:
            result.panel = fit_panel(lessons, lineup.names, lineup.resting, previous)
            result.real, result.virtual = real, virtual_count(real) * (ENLARGED in result.panel.experts)
    if errand is not None:
        try:
            path = pretrained.forecast_path(errand.name, errand.load, errand.days, errand.per_day)
            result.guest = PretrainedForecast(errand.slot, path)
        except Exception as error:  # a hub that is out of reach, or a damaged folder, must not cost the fit
            result.guest_error = f"{type(error).__name__}: {error}"[:300]
    return FitResult(None, "", carry=result)
