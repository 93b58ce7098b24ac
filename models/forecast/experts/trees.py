"""Boosted trees with absolute loss, grown by LightGBM and kept as arrays."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.forecast.experts import FEWEST_CASES, EachLead, ForecastTrainingSet, lean
from plantwatch.models.forecast.features import Features
from plantwatch.models.stored import stored

_TREES = 50
_MOST_ROWS = 8000
_GRAIN = 2.0**-12  # of a column's spread; rounding to it keeps a tie a tie, whatever the order of summation
_SETTINGS = {
    "objective": "l1",
    "learning_rate": 0.17,
    "num_leaves": 20,
    "max_depth": 10,
    "max_bin": 31,
    "bin_construct_sample_cnt": 600,
    "feature_fraction": 0.25,
    "use_missing": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@stored("load_forest")
@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one table, the roots first. A leaf is its own left child, with a column of -1."""

    trees: int
    columns: Ints
    values: Floats  # a split's threshold, or a leaf's value
    lefts: Ints  # the right child follows the left

    @classmethod
    def of(cls, dumped: dict[str, Any], unit: float) -> "Forest":
        """From LightGBM's dump of a model on whole numbers."""
        nodes, rows = [tree["tree_structure"] for tree in dumped["tree_info"]], []
        for place, node in enumerate(nodes):  # children are appended as they are met
            if "leaf_value" in node:
                rows.append((-1, node["leaf_value"] * unit, place))
            else:
                rows.append((node["split_feature"], np.floor(node["threshold"]), len(nodes)))
                nodes += [node["left_child"], node["right_child"]]
        columns, values, lefts = (np.array(a, kind) for a, kind in zip(zip(*rows), (np.int16, np.float32, np.int16)))
        return cls(len(dumped["tree_info"]), columns, values, lefts)

    def predict(self, x: Floats) -> Floats:
        rows = np.arange(len(x))[:, None]
        nodes: Ints = np.tile(np.arange(self.trees), (len(x), 1))
        while (splits := (columns := self.columns[nodes]) >= 0).any():
            nodes = self.lefts[nodes] + (splits & (x[rows, columns] > self.values[nodes]))
        return self.values[nodes].sum(axis=1, dtype=np.float64)


@stored("load_trees")
@dataclass(frozen=True)
class Trees:
    lean: float
    scales: Floats  # [column]
    forest: Forest

    def predict(self, features: Features) -> Floats:
        return self.lean * features.backbone + self.forest.predict(_rounded(features.table(), self.scales))


def fit(training: ForecastTrainingSet, previous: object) -> EachLead:
    return EachLead.fit(training, fit_lead)


def fit_lead(features: Features, changes: Floats, weights: Floats, lead: int, per_day: int) -> Trees:
    lightgbm = _lightgbm()
    # Sampling by weight is much quicker than weighted medians. Rows at a long lead overlap, so fewer lose little.
    count, leaning = _MOST_ROWS / lead**0.25, lean(lead, per_day)
    chosen = np.random.default_rng(0).random(len(weights)) < weights * min(count / weights.sum(), 2.5 / weights.max())
    chosen |= chosen.sum() < FEWEST_CASES
    features, changes = features[chosen], changes[chosen]
    table = features.table()
    scales = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), np.inf)
    targets = changes - leaning * features.backbone
    unit = float(np.abs(targets).mean()) or 1.0
    settings = _SETTINGS | {"min_data_in_leaf": int(min(max(20, lead / 3), len(table) / 8) + 1)}
    data = lightgbm.Dataset(_rounded(table, scales), targets / unit, params={"feature_pre_filter": False})
    grown = lightgbm.train(settings, data, round(_TREES * (1 - 0.8 * leaning)))
    return Trees(leaning, scales, Forest.of(grown.dump_model(), unit))


@cache
def _lightgbm() -> Any:
    """LightGBM without scikit-learn and pandas, which are optional to it and take three seconds to import.

    This copy is kept out of `sys.modules`, so whoever imports the library later gets the whole of it.
    """
    if "lightgbm" in sys.modules:
        return sys.modules["lightgbm"]
    hidden = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_module("lightgbm")
    finally:
        for name in [*hidden, *(name for name in sys.modules if name.partition(".")[0] == "lightgbm")]:
            del sys.modules[name]


def _rounded(table: Floats, scales: Floats) -> Floats:
    return np.rint(np.clip(table / scales / _GRAIN, -(2.0**22), 2.0**22)).astype(np.float32)
