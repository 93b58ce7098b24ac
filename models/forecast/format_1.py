"""Read what plantwatch 0.1.0 stored of a forecast.

The history, the backbone, the fitted versions, the bands and the alerts' counts carry over. The scorecard does not, as
it scored its rivals on rows that they could not forecast.
"""

import math
from dataclasses import fields, replace
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from plantwatch.models.forecast.bands import Bands
from plantwatch.models.forecast.blend import Blend
from plantwatch.models.forecast.demand import BillingPeriod, Demand
from plantwatch.models.forecast.fitting import FitNotes, panel_result
from plantwatch.models.forecast.forecaster import Forecaster, Issued
from plantwatch.models.forecast.other_tags import TagTrial
from plantwatch.models.forecast.peaks import Watch
from plantwatch.models.forecast.recurrent.network import RecurrentNetwork
from plantwatch.models.forecast.schedule import ForecastSchedule
from plantwatch.models.forecast.screening import MeterScreen
from plantwatch.models.forecast.series import LoadHistory
from plantwatch.models.forecast.state import ForecastState
from plantwatch.models.stored import migrates, retired
from plantwatch.models.versions import FitResult

T = TypeVar("T")

retired("load_blend", "load_bands", "load_scorecard", "load_issued", from_format=1)


def _carried(cls: type[T], old: SimpleNamespace, **changed: Any) -> T:
    """With the old fields that the class still has."""
    kept = {field.name: getattr(old, field.name) for field in fields(cls) if hasattr(old, field.name)}  # type: ignore[arg-type]
    return cls(**kept | changed)


@migrates("forecast", from_format=1)
def _state(old: SimpleNamespace) -> ForecastState:
    if old.forecaster:
        old.forecaster.history = replace(old.forecaster.history, tags=tuple(old.others))
    return _carried(ForecastState, old, trial=TagTrial(tuple(old.others)))


@migrates("load_forecaster", from_format=1)
def _forecaster(old: SimpleNamespace) -> Forecaster:
    blend, last = Blend.start(old.per_day, old.leads, len(old.names)), None
    blend.misses = old.blend.misses
    blend.review(0)
    if old.last:
        limits, lately = np.array([[old.screen.lowest, old.screen.highest]]), old.bands.lately[None]
        measured = old.history.measured[-1:].astype(np.float64)
        last = _carried(Issued, old.last, measured=measured, limits=limits, dead=np.zeros(1, bool), lately=lately)
    changed = {"blend": blend, "bands": _bands(old.bands), "last": last, "reviewed": old.smoothers.slot}
    return _carried(Forecaster, old, pretrained=old.guest, **changed)


def _bands(old: SimpleNamespace) -> Bands:
    bands, day = Bands.start(old.per_day, old.leads), max(old.per_day, 24)
    bands.scores, bands.tails = old.scores, old.tails
    bands.pending.waiting[:], bands.pending_bounds.waiting[:] = old.pending[:, :1], old.pending[:, 1:]
    # Means were kept, where there are now sums and counts.
    for sums, means, counts in (
        (bands.lately, old.lately, np.minimum(old.counts, day / 4)),
        (bands.overall, old.overall, np.minimum(old.counts, 4 * day)),
        (bands.hourly, old.hourly, np.minimum(old.hourly_counts, 10 * day / 24)),
    ):
        sums[:] = means * counts, counts
    bands.review(0)
    return bands


@migrates("load_history", from_format=1)
def _history(old: SimpleNamespace) -> LoadHistory:
    return _carried(LoadHistory, old, measured=np.where(old.seen, old.load, np.nan))


@migrates("load_screen", from_format=1)
def _screen(old: SimpleNamespace) -> MeterScreen:
    return _carried(MeterScreen, old, largest=max(abs(old.lowest), abs(old.highest)) if old.readings else 0.0)


@migrates("kmeans_rnn_network", from_format=1)
def _network(old: SimpleNamespace) -> RecurrentNetwork:
    names = {
        "gru.weight_ih_l0": "gates_of_input",
        "gru.weight_hh_l0": "gates_of_state",
        "gru.bias_ih_l0": "input_offset",
        "gru.bias_hh_l0": "state_offset",
    }
    weights = {names.get(name, name): array.T.copy() if name in names else array for name, array in old.weights.items()}
    return _carried(RecurrentNetwork, old, weights=weights)


@migrates("load_schedule", from_format=1)
def _schedule(old: SimpleNamespace) -> ForecastSchedule:
    return ForecastSchedule(old.checked, {}, old.retired, old.guest_after, old.guest_error)


@migrates("load_fit", from_format=1)
def _fit(old: SimpleNamespace) -> FitResult:
    """A fit that came back after the last snapshot, and so is in the journal."""
    notes = FitNotes(old.generation, 0, old.resting if old.panel else None, old.guest, old.guest_error)
    return panel_result(old.panel, old.cause, old.real, notes) if old.panel else FitResult(None, "", carry=notes)


@migrates("peak_watch", from_format=1)
def _watch(old: SimpleNamespace) -> Watch:
    crossed = old.last_over if old.opened is not None and old.came_true else None
    return _carried(Watch, old, crossed=crossed, true_warnings=min(old.caught, old.alerts - old.false_alerts))


@migrates("demand", from_format=1)
def _demand(old: SimpleNamespace) -> Demand:
    periods = {} if math.isnan(old.peak) else {old.period: BillingPeriod(old.period, old.peak, None, old.peak)}
    return _carried(Demand, old, periods=periods)
