"""A package of its own that adds one part of each kind."""

from dataclasses import dataclass

import numpy as np

from plantwatch.connectors.formats import Entry, Format
from plantwatch.models.stored import stored

SIZES = (0,)


@stored("example.slopes")
@dataclass
class Slopes:
    slopes: np.ndarray

    def predict(self, x):
        return x @ self.slopes


def fit(x, y, size, rng):
    return Slopes(np.linalg.lstsq(x, y, rcond=1e-3)[0])


def jitter(x, y, count, rng, teach, near=None):
    virtual = x[rng.integers(len(x), size=count)] + 0.1 * x.std(axis=0) * rng.standard_normal((count, x.shape[1]))
    return virtual, teach(virtual)


class Pairs(Format):
    """Messages such as `time=2025-01-06T00:00:00Z flow=3.2`."""

    def entries(self, message):
        yield Entry(dict(pair.split("=") for pair in message.value.decode().split()))


@stored("example.no_change")
@dataclass
class NoChange:
    leads: int

    def predict(self, cases):
        return np.zeros((len(cases.slots), self.leads))


def fit_no_change(training_set, previous):
    return NoChange(len(training_set.cases.series.leads))
