"""The fitted experts that make up one model version."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.experts import EXPERTS, Cases, Expert, ForecastTrainingSet
from plantwatch.models.forecast.series import Series
from plantwatch.models.stored import stored

_INSANE = 2.0  # times the backbone's error, on the very cases that the expert was fitted to
_CHECKED = 500  # cases
_AT_ONCE = 1500  # cases; a long gap brings weeks of slots in one block, and each case takes tens of kilobytes


@stored("load_panel")
@dataclass(frozen=True)
class Panel:
    experts: dict[str, Expert]
    tags: tuple[int, int]  # how many other tags and weather tags there were; later ones come after them
    span: float  # of the load; no expert is let further from the backbone than this

    def opinions(self, series: Series, first: int) -> dict[str, Floats]:
        """Each expert's forecasts as [slot, lead], for the slots from `first` on."""
        history = series.history
        known = replace(history, others=history.others[:, : self.tags[0]], outlook=history.outlook[..., : self.tags[1]])
        changes = _changes(self.experts, replace(series, history=known), first)
        load, backbone = (column[first:].astype(np.float64) for column in (history.load, history.backbone))
        return {
            name: np.clip(load[:, None] + change, backbone - self.span, backbone + self.span)
            for name, change in changes.items()
        }


def _changes(experts: dict[str, Expert], series: Series, first: int) -> dict[str, Floats]:
    parts = []
    for start in range(first, len(series.history), _AT_ONCE):
        cases = Cases(replace(series, history=series.history[: start + _AT_ONCE]), start)
        parts.append({name: expert.predict(cases) for name, expert in experts.items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in experts}


def fit_panel(
    lessons: ForecastTrainingSet, names: Sequence[str], resting: Sequence[str], previous: Panel | None
) -> Panel:
    """Fit the named experts, but for those `resting`, which keep their last model. An insane fit is left out."""
    history = lessons.cases.series.history
    tags = history.others.shape[1], history.outlook.shape[2]
    before = previous.experts if previous and previous.tags == tags else {}
    experts = {}
    for name in names:
        fitted = None if name in resting and name in before else EXPERTS[name](lessons, before.get(name))
        if fitted and _sane(fitted, lessons):
            experts[name] = fitted
        elif name in before:
            experts[name] = before[name]
    return Panel(experts, tags, float(np.ptp(history.load)))


def _sane(expert: Expert, lessons: ForecastTrainingSet) -> bool:
    cases = lessons.cases
    count = min(len(lessons.changes), _CHECKED + int(cases.series.leads[-1]))
    history, first = cases.series.history, len(cases.series.history) - count
    changes, real = lessons.changes[-count:], lessons.weights[-count:] > 0
    predicted = _changes({"checked": expert}, cases.series, first)["checked"]
    real = real & ~np.isnan(predicted)
    backbone = history.backbone[first:] - history.load[first:, None]
    allowed = _INSANE * np.abs(backbone - changes)[real].sum() + 0.05 * np.abs(changes)[real].sum()
    return bool(real.any() and np.abs(predicted - changes)[real].sum() <= allowed)
