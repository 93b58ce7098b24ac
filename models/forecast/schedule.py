"""Which experts each fit takes in, and when the pretrained model is asked."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.forecast import pretrained
from plantwatch.models.forecast.fitting import ExpertSelection, PretrainedRequest
from plantwatch.models.forecast.forecaster import PRETRAINED, Forecaster
from plantwatch.models.forecast.options import ENLARGED, ForecastOptions
from plantwatch.models.forecast.panel import Panel
from plantwatch.models.forecast.series import Days, slots_in
from plantwatch.models.stored import stored

YOUNG_DAYS = 28  # MD-MTD is tried for this long, and afterwards only while it wins
_IDLE_SHARE = 0.02  # an expert with less weight than this at every lead is idle
_IDLE_WAIT = 2  # times the usual wait, for an idle expert
_IDLE_HOURS = 4  # between the forecasts of an idle pretrained model
_PRETRAINED_HOURS = 6  # for which one pretrained forecast can serve
# With four weeks of history: the days between routine fits of each costly expert. A new day matters less the more
# there have been, while a fit costs more, so the wait grows faster than the history.
_WAIT_DAYS = {"similar_days": 4, "kmeans_rnn": 5, "trees": 5, ENLARGED: 5}
_WAIT_GROWTH = 1.5
_FULL_DAYS = 84  # of history, beyond which the wait grows no further


@stored("load_schedule")
@dataclass
class ForecastSchedule:
    """Counted in slots, so that a replay and the live daemon fit at the same rows."""

    checked: int = 0  # the slot of the last look at whether a fit is due
    fitted: dict[str, int] = field(default_factory=dict)  # the slot up to which each expert was last fitted
    retired: bool = False  # the MD-MTD expert
    pretrained_after: int = 0  # slot
    pretrained_error: str | None = None

    def next_check(self, per_day: int, options: ForecastOptions) -> int:
        every = slots_in(1, per_day) if options.pretrained else per_day
        return min((self.checked // every + 1) * every, (self.checked // per_day + 1) * per_day)

    def selection(
        self, forecaster: Forecaster, options: ForecastOptions, panel: Panel | None, routine: bool
    ) -> ExpertSelection:
        """Only in a `routine` fit may the costly experts keep their models."""
        names, days = list(options.fitted_experts), forecaster.screen.readings / forecaster.per_day
        if options.model != "auto":
            return ExpertSelection(tuple(names))
        shares = dict(zip(forecaster.names, forecaster.shares(panel).T))
        if options.augment == "auto" and {ENLARGED, "trees"} <= set(names):
            if days > YOUNG_DAYS:
                self.retired |= bool(shares[ENLARGED].mean() <= shares["trees"].mean()) or days > 2 * YOUNG_DAYS
            names = [name for name in names if name != ENLARGED or not self.retired]
        resting, growth = (
            [],
            (min(len(forecaster.history) / forecaster.per_day, _FULL_DAYS) / YOUNG_DAYS) ** _WAIT_GROWTH,
        )
        for name in names if routine else ():
            wait = _WAIT_DAYS.get(name, 0) * growth * (_IDLE_WAIT if 0 < shares[name].max() < _IDLE_SHARE else 1)
            if name in self.fitted and forecaster.slots - self.fitted[name] < wait * forecaster.per_day:
                resting.append(name)
        return ExpertSelection(tuple(names), tuple(resting))

    def wants_pretrained(self, forecaster: Forecaster) -> bool:
        ready = forecaster.screen.readings >= forecaster.per_day and forecaster.age == 0
        return ready and forecaster.slots >= self.pretrained_after

    def pretrained_request(
        self, forecaster: Forecaster, name: str, panel: Panel | None, calendar: Callable[[int, int], Days]
    ) -> PretrainedRequest:
        """`calendar` gives the days from one slot to another, counted from the last."""
        per_day, history = forecaster.per_day, forecaster.history[-pretrained.context_slots(forecaster.per_day) :]
        share = forecaster.shares(panel)[:, forecaster.names.index(PRETRAINED)].max()
        wait = slots_in(1, per_day) * (_IDLE_HOURS if 0 < share < _IDLE_SHARE else 1)
        self.pretrained_after = forecaster.slots + wait
        load = np.where(history.seen, history.load, np.nan)
        load[-1] = history.load[-1]
        days = calendar(1 - len(load), int(forecaster.leads[-1]) + slots_in(_PRETRAINED_HOURS, per_day))
        return PretrainedRequest(name, load, days, per_day, forecaster.slots - 1)
