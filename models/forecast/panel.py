"""The fitted experts that make up one model version."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.experts import EXPERTS, Cases, Expert, ForecastTrainingSet
from plantwatch.models.forecast.series import Series
from plantwatch.models.stored import stored

_INSANE = 2.0  # times the backbone's error, on the very cases that the expert was fitted to
_CHECKED = 150  # cases


@stored("load_panel")
@dataclass(frozen=True)
class Panel:
    experts: dict[str, Expert]
    tags: tuple[int, int]  # how many other tags and weather tags there were; later ones come after them
    span: float  # of the load; no expert is let further from the backbone than this
    others: tuple[str, ...] | None = None  # the other tags' names; a column that has since changed hands is not read
    leads: int | None = None  # how many of the leads, from the nearest, it was fitted for

    def opinions(self, series: Series, first: int) -> dict[str, Floats]:
        """Each expert's forecasts as [slot, lead], for the slots from `first` on."""
        history = series.history
        others = history.others[:, : self.tags[0]]
        if self.others is not None and self.others != history.tags[: len(self.others)]:
            others = np.where([then == now for then, now in zip(self.others, history.tags)], others, np.nan)
        known = replace(history, others=others, outlook=history.outlook[..., : self.tags[1]])
        cases = Cases(replace(series, history=known, leads=series.leads[: self.leads]), first)
        load, backbone = (column[first:].astype(np.float64) for column in (history.load, history.backbone))
        changes = np.full((len(self.experts), *backbone.shape), np.nan)
        for change, expert in zip(changes, self.experts.values()):
            change[:, : self.leads] = expert.predict(cases)
        return dict(zip(self.experts, np.clip(load[:, None] + changes, backbone - self.span, backbone + self.span)))


def fit_panel(
    training: ForecastTrainingSet, names: Sequence[str], resting: Sequence[str], previous: Panel | None
) -> Panel:
    """Fit the named experts, but for those `resting`, which keep their last model. An insane fit is left out."""
    history = training.cases.series.history
    tags = history.others.shape[1], history.outlook.shape[2]
    inputs = tags, history.tags, len(training.cases.series.leads)
    before = previous.experts if previous and (previous.tags, previous.others, previous.leads) == inputs else {}
    experts, checked = {}, _checked_cases(training)
    for name in names:
        fitted = None if name in resting and name in before else EXPERTS[name](training, before.get(name))
        if fitted and _sane(fitted, training, checked):
            experts[name] = fitted
        elif name in before:
            experts[name] = before[name]
    return Panel(experts, tags, float(np.ptp(history.load)), *inputs[1:])


def _checked_cases(training: ForecastTrainingSet) -> Cases:
    """The latest, back to where every lead has some whose outcome is known."""
    series, taught = training.cases.series, [np.flatnonzero(weights) for weights in training.weights.T]
    end = min(cases[-1] for cases in taught if len(cases))
    return Cases(series, training.cases.first + max(int(end) - _CHECKED, 0))


def _sane(expert: Expert, training: ForecastTrainingSet, cases: Cases) -> bool:
    history, first, count = cases.series.history, cases.first, len(cases.slots)
    changes, real = training.changes[-count:], training.weights[-count:] > 0
    predicted = expert.predict(cases)
    real = real & ~np.isnan(predicted)
    backbone = history.backbone[first:, : changes.shape[1]] - history.load[first:, None]
    allowed = _INSANE * np.abs(backbone - changes)[real].sum() + 0.05 * np.abs(changes)[real].sum()
    return bool(real.any() and np.abs(predicted - changes)[real].sum() <= allowed)
