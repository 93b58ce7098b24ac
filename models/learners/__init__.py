"""Learners for a numeric target. Each module is one learner, named after it, and follows `Learner`.

A learner imports scikit-learn or torch only while it fits. What it returns is plain arrays, and predicts with NumPy.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from plantwatch.models.arrays import Floats


class Predictor(Protocol):
    def predict(self, x: Floats) -> Floats: ...


class Learner(Protocol):
    SIZES: tuple[int, ...]  # for validation to choose from; the first is the default

    def fit(self, x: Floats, y: Floats, size: int, rng: np.random.Generator) -> Predictor:
        """Both come roughly centred. `y` has a variance near 1, and so have the columns of `x` taken together."""


@cache
def learners() -> dict[str, Learner]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))
    return {name: cast(Learner, import_module(f"{__name__}.{name}")) for name in names}
