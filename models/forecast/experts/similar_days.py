"""What followed on similar days, moved by how far today runs above or below them."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.forecast.analogues import Analogy, Likeness
from plantwatch.models.forecast.experts import Cases, ForecastTrainingSet
from plantwatch.models.stored import stored

_MOST_CASES = 1200


@stored("load_similar_days")
@dataclass(frozen=True)
class SimilarDays:
    analogies: list[Analogy]  # by lead

    def predict(self, cases: Cases) -> Floats:
        pairs = zip(self.analogies, cases.series.leads.tolist())
        return np.column_stack([analogy.predict(cases.likeness.choice(lead)) for analogy, lead in pairs])


def fit(training: ForecastTrainingSet, previous: SimilarDays | None, carried: bool = True) -> SimilarDays:
    series, taught = training.cases.series, np.flatnonzero(training.weights.any(axis=1))
    chosen = np.sort(np.random.default_rng(0).permutation(taught)[:_MOST_CASES])
    likeness, analogies = Likeness(series, training.cases.slots[chosen]), []
    changes, weights = training.changes[chosen], training.weights[chosen] * len(taught) / len(chosen)
    for index, lead in enumerate(series.leads.tolist()):
        prior = Analogy.prior(lead / series.per_day, carried)
        start = previous.analogies[index] if previous else prior
        penalty = 2 * lead**0.8  # cases at a long lead overlap, so each counts for less
        analogies.append(start.fitted(likeness.choice(lead), changes[:, index], weights[:, index], penalty, prior))
    return SimilarDays(analogies)
