"""The K-means RNN as an expert. It learns what a plain ridge regression leaves, so a short history does it no harm."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.experts import Cases, EachLead, ForecastTrainingSet, linear
from plantwatch.models.forecast.recurrent.network import Inputs, RecurrentNetwork
from plantwatch.models.forecast.recurrent.training import Task, train
from plantwatch.models.forecast.series import KINDS, slots_in
from plantwatch.models.stored import stored

_WINDOW = 6  # steps
_WAVES = np.array([1, 2, 3, 4, 6, 8, 12, 24])  # cycles a day
_HELD_OUT = 11  # one stretch of four hours in so many, which moves through the day and the week
_LIMIT = 8  # root mean squares
_ROWS_AN_UPDATE = 60
_UPDATES = 20, 160  # the fewest and the most in one fit


@stored("load_kmeans_rnn")
@dataclass(frozen=True)
class KMeansRnn:
    ridge: EachLead
    level: float
    window_scales: Floats  # [step, channel]
    linear_scales: Floats  # [lead, 1, column]
    setting_scales: Floats  # [lead, 1, column]
    units: Floats  # [lead]: of the output
    network: RecurrentNetwork | None = None

    def predict(self, cases: Cases) -> Floats:
        assert self.network
        return self.ridge.predict(cases) + self.units * self.network.predict(self.inputs(cases))

    def inputs(self, cases: Cases) -> Inputs:
        own = np.clip(_own(cases) / self.linear_scales, -_LIMIT, _LIMIT)
        setting = np.clip(_setting(cases, self.level) / self.setting_scales, -_LIMIT, _LIMIT)
        turns = 2 * np.pi * _WAVES * np.array([x.turn for x in cases.features])[..., None]
        kinds = np.array([x.kind for x in cases.features])[..., None] == np.arange(KINDS)
        context = np.concatenate([np.arcsinh(own), setting, 1.4 * np.sin(turns), 1.4 * np.cos(turns), kinds], axis=2)
        return Inputs(np.arcsinh(_windows(cases, self.level) / self.window_scales), own, context)


def fit(
    training: ForecastTrainingSet, previous: KMeansRnn | None, clustered: bool = True, updates: int | None = None
) -> KMeansRnn:
    cases, series = training.cases, training.cases.series
    ridge, level = EachLead.fit(training, partial(linear.fit_lead, hourly=False)), float(series.history.load.mean())
    misses = np.nan_to_num(training.changes - ridge.predict(cases))
    units = 2 * (np.abs(misses) * (training.weights > 0)).sum(axis=0) / np.maximum(training.counts, 1)
    own_scales = _spread(_own(cases), 1)
    own_scales = np.maximum(own_scales, 0.5 * own_scales[..., 1:2])  # as in the linear expert
    scales = _spread(_windows(cases, level), 0)[0], own_scales, _spread(_setting(cases, level), 1)
    scaled = KMeansRnn(ridge, level, *scales, units)

    # Stretches are told by the clock, so that a warm start has never been trained on them either.
    held_out = series.days.clock[cases.slots] // slots_in(4, series.per_day) % _HELD_OUT == 0
    task = Task(scaled.inputs(cases), misses / np.where(units > 0, units, 1), training.weights, held_out, series.leads)
    updates = updates or int(np.clip(training.counts.max() // _ROWS_AN_UPDATE, *_UPDATES))
    return replace(scaled, network=train(task, updates, previous.network if previous else None, clustered))


def _windows(cases: Cases, level: float) -> Floats:
    """Steps widen into the past, from the last slots to about six hours back."""
    history, furthest = cases.series.history, max(slots_in(6, cases.series.per_day), _WINDOW)
    lags = np.maximum(np.rint(np.geomspace(1, furthest + 1, _WINDOW + 1)).astype(int) - 1, np.arange(_WINDOW + 1))
    slots = np.maximum(cases.slots[:, None] - lags[::-1], 0)
    load = history.load[slots].astype(np.float64)
    offset = load - history.usual[slots]
    return np.stack([np.diff(load), np.diff(offset), load[:, 1:] - level], axis=2)


def _own(cases: Cases) -> Floats:
    return np.array([x.own for x in cases.features])


def _setting(cases: Cases, level: float) -> Floats:
    return np.array([x.circumstances(level) for x in cases.features])


def _spread(values: Floats, axis: int) -> Floats:
    """A column with none is scaled to zero, whatever it holds later."""
    spread = np.sqrt((values**2).mean(axis=axis, keepdims=True))
    return np.where(spread > 1e-9 * spread.max(), spread, np.inf)
