"""Robust ridge regression: one model for the whole day, and one for every other hour that is shrunk towards it."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.experts import EachLead, ForecastTrainingSet, lean
from plantwatch.models.forecast.features import Features
from plantwatch.models.stored import stored

_KNOTS = 12
_OUTSIDE_LIMIT = 5  # root mean squares: other tags are not screened for spikes
_SIGNIFICANT = 3.0  # standard errors, with each day as one observation


@stored("load_linear")
@dataclass(frozen=True)
class Linear:
    scales: Floats  # [column]
    slopes: Floats  # [knot, column], on the scaled columns

    def predict(self, features: Features) -> Floats:
        position = features.turn * len(self.slopes)
        before = np.floor(position).astype(int)
        share = (position - before)[:, None]
        slopes = (1 - share) * self.slopes[before % len(self.slopes)]
        slopes += share * self.slopes[(before + 1) % len(self.slopes)]
        return (_scaled(features, self.scales) * slopes).sum(axis=1)


def fit(training: ForecastTrainingSet, previous: object) -> EachLead:
    return EachLead.fit(training, fit_lead)


def fit_lead(
    features: Features, changes: Floats, weights: Floats, lead: int, per_day: int, hourly: bool = True
) -> Linear:
    own, outside = (np.sqrt((part**2).mean(axis=0)) for part in (features.own, features.outside))
    own = np.maximum(own, 0.5 * own[1])  # a weekly column that has only just appeared must not explode
    scales = np.concatenate([own, outside])
    scales = np.where(scales > 0, scales, 1)
    x = _scaled(features, scales)
    prior = np.zeros(len(scales))
    prior[0] = lean(lead, per_day) * scales[0]

    # Errors at neighbouring slots overlap, so a lead of n slots has about 1/n as many independent cases.
    used, penalty = np.arange(len(own)), 6.0 * lead * (1 + 5 * min(lead / per_day, 1))
    overall = _robust_ridge(x[:, : len(own)], changes, weights, penalty, prior[used], 4)
    helpful = _helpful(x[:, len(own) :], changes - x[:, : len(own)] @ overall, max(min(per_day, 6 * lead), lead))
    if helpful.any():
        used = np.concatenate([used, len(own) + np.flatnonzero(helpful)])
        start = np.pad(overall, (0, len(used) - len(own)))
        overall = _robust_ridge(x[:, used], changes, weights, penalty, prior[used], 2, start)

    knots, x = min(_KNOTS, per_day) if hourly else 1, x[:, used]
    slopes = np.zeros((knots, len(scales)))
    slopes[:, used] = overall
    for knot in range(knots if knots > 1 else 0):
        share = 1 - np.abs((features.turn * knots - knot + knots / 2) % knots - knots / 2)
        if (near := share > 0.02).any():
            nearness = (weights * share)[near]
            slopes[knot, used] = _robust_ridge(x[near], changes[near], nearness, 30.0 * lead**0.8, overall, 2)
    return Linear(scales, slopes.astype(np.float32))


def _scaled(features: Features, scales: Floats) -> Floats:
    x = np.hstack([features.own, features.outside]) / scales
    outside = x[:, features.own.shape[1] :]
    np.clip(outside, -_OUTSIDE_LIMIT, _OUTSIDE_LIMIT, out=outside)
    return x


def _helpful(outside: Floats, misses: Floats, block: int) -> Floats:
    """Which columns go with what the load's own past leaves unexplained, block after block."""
    limit = 2 * np.abs(misses).mean()
    sums = np.add.reduceat(outside * np.clip(misses, -limit, limit)[:, None], np.arange(0, len(misses), block))
    return np.abs(sums.sum(axis=0)) > _SIGNIFICANT * np.sqrt(((sums - sums.mean(axis=0)) ** 2).sum(axis=0))


def _robust_ridge(
    x: Floats, y: Floats, weights: Floats, penalty: float, prior: Floats, rounds: int, start: Floats | None = None
) -> Floats:
    """Huber's loss by reweighting, shrunk towards `prior`."""
    slopes = prior if start is None else start
    for _ in range(rounds):
        misses = np.abs(y - x @ slopes)
        corner = 0.3 * (misses @ weights) / weights.sum()
        if not corner > 0:
            break
        trust = weights / np.maximum(misses / corner, 1)
        roots = np.sqrt(trust * (weights.sum() / trust.sum()))
        weighted = x * roots[:, None]  # a matrix times its own transpose takes half the work
        slopes = np.linalg.solve(
            weighted.T @ weighted + penalty * np.eye(len(prior)), (y * roots) @ weighted + penalty * prior
        )
    return slopes
