"""The same trees on a short history that MD-MTD has enlarged.

Trees cannot reach beyond the few days they have seen. Virtual rows fill the gaps between and around those days, with
targets from the linear expert, which can.
"""

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.experts import EachLead, ForecastTrainingSet, linear, trees
from plantwatch.models.forecast.features import Features
from plantwatch.models.samplers.regression.md_mtd import draw_along_components

_MOST_VIRTUAL = 1500


def virtual_count(real: int) -> int:
    return min(real, _MOST_VIRTUAL)


def fit(training: ForecastTrainingSet, previous: object) -> EachLead:
    return EachLead.fit(training, fit_lead)


def fit_lead(features: Features, changes: Floats, weights: Floats, lead: int, per_day: int) -> trees.Trees:
    teacher = linear.fit_lead(features, changes, weights, lead, per_day)
    table, count = features.table(), virtual_count(len(features))
    virtual = draw_along_components(table, count, np.random.default_rng(0))
    return trees.fit_lead(
        features.from_table(np.vstack([table, virtual])),
        np.concatenate([changes, teacher.predict(features.from_table(virtual))]),
        np.concatenate([weights, np.full(count, weights.mean())]),
        lead,
        per_day,
    )
