"""Experts: models that are fitted to the buffer, and whose forecasts are blended with the backbone's.

A new expert is one module here with `fit(training, previous)`, which returns a stored dataclass that has `predict`.
`previous` is its last model on the same columns, or None. Libraries that are only needed to fit are imported there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.forecast.analogues import Likeness
from plantwatch.models.forecast.features import Features, features
from plantwatch.models.forecast.series import Series
from plantwatch.models.registry import Registry
from plantwatch.models.stored import stored

_MOST_ROWS = 12_500
_HALF_LIFE_DAYS = 42


@dataclass(frozen=True)
class Cases:
    """The slots of a series from `first` on, to forecast from."""

    series: Series
    first: int

    @cached_property
    def features(self) -> list[Features]:
        """One for each lead."""
        return features(self.series, self.first)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.series, self.slots)

    @property
    def slots(self) -> Ints:
        return np.arange(self.first, len(self.series.history))


@dataclass(frozen=True)
class ForecastTrainingSet:
    """Cases, and what followed them."""

    cases: Cases
    changes: Floats  # [case, lead]: the load at the target less the load at issue
    weights: Floats  # [case, lead]: zero where either was not a real reading

    @classmethod
    def of(cls, series: Series) -> "ForecastTrainingSet":
        history, per_day = series.history, series.per_day
        cases = Cases(series, min(per_day, len(history) - 1))
        slots, last = cases.slots[:, None], len(history) - 1
        targets = np.minimum(slots + series.leads, last)
        real = history.seen[slots] & history.seen[targets] & (slots + series.leads <= last)
        real &= ~series.days.shutdown[slots] & ~series.days.shutdown[targets]
        # The first days' features rest on few earlier days, so they are unlike those that will be served.
        weights = real * 0.5 ** ((last - slots) / per_day / _HALF_LIFE_DAYS) * np.minimum(slots / per_day / 8, 1)
        if len(slots) > _MOST_ROWS:
            weights *= np.random.default_rng(0).random(slots.shape) < _MOST_ROWS / len(slots)
        return cls(cases, history.load[targets].astype(np.float64) - history.load[slots], weights)

    def at(self, index: int) -> tuple[Features, Floats, Floats]:
        """The features, changes and weights of one lead's usable cases."""
        usable = self.weights[:, index] > 0
        return self.cases.features[index][usable], self.changes[usable, index], self.weights[usable, index]

    @property
    def counts(self) -> Ints:
        return (self.weights > 0).sum(axis=0)


class Expert(Protocol):
    def predict(self, cases: Cases) -> Floats:
        """[case, lead]: the change from the load at issue; NaN for a lead that it had too few cases for."""


Fit: TypeAlias = Callable[[ForecastTrainingSet, Any], Expert]
FEWEST_CASES = 12  # for a lead
EXPERTS = Registry[Fit](__name__, "plantwatch.forecast_experts", "fit")


class LeadModel(Protocol):
    def predict(self, features: Features) -> Floats: ...


@stored("load_each_lead")
@dataclass(frozen=True)
class EachLead:
    """An expert that has a model of its own for each lead."""

    models: list[LeadModel | None]

    @classmethod
    def fit(
        cls, training: ForecastTrainingSet, fit_lead: Callable[[Features, Floats, Floats, int, int], LeadModel]
    ) -> "EachLead":
        """`fit_lead` takes the features, changes, weights, the lead, and the slots in a day."""
        series = training.cases.series
        return cls(
            [
                fit_lead(*training.at(index), int(lead), series.per_day) if count >= FEWEST_CASES else None
                for index, (lead, count) in enumerate(zip(series.leads, training.counts))
            ]
        )

    def predict(self, cases: Cases) -> Floats:
        pairs = zip(self.models, cases.features)
        return np.column_stack([model.predict(x) if model else np.full(len(x), np.nan) for model, x in pairs])


def lean(lead: int, per_day: int) -> float:
    """How much of the backbone's forecast a learner starts from. Near leads have cases enough to do without."""
    return min(lead / per_day, 1.0) ** 0.5 if 30 * lead > per_day else 0.0
