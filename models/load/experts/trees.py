"""Boosted trees with absolute loss, grown by LightGBM and kept as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.load.experts import EachLead, Lessons, lean
from plantwatch.models.load.features import Features
from plantwatch.models.stored import stored

_TREES = 100
_GRAIN = 2.0**-12  # of a column's spread; rounding to it keeps a tie a tie, whatever the order of summation
_SETTINGS = {
    "objective": "l1",
    "learning_rate": 0.1,
    "num_leaves": 24,
    "max_depth": 10,
    "max_bin": 63,
    "feature_fraction": 0.3,
    "use_missing": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


@stored("load_trees")
@dataclass(frozen=True)
class Trees:
    """All trees' nodes in one table. A leaf is its own left child, with a column of -1."""

    lean: float
    scales: Floats  # [column]
    roots: Ints
    columns: Ints
    values: Floats  # a split's threshold, or a leaf's change in the load's unit
    lefts: Ints  # the right child follows the left

    def predict(self, features: Features) -> Floats:
        x = _rounded(features.table(), self.scales)
        rows, nodes = np.arange(len(x))[:, None], np.tile(self.roots, (len(x), 1))
        while (splits := (columns := self.columns[nodes]) >= 0).any():
            nodes = self.lefts[nodes] + (splits & (x[rows, columns] > self.values[nodes]))
        return self.lean * features.backbone + self.values[nodes].sum(axis=1, dtype=np.float64)


def fit(lessons: Lessons, previous: object) -> EachLead:
    return EachLead.fit(lessons, fit_lead)


def fit_lead(features: Features, changes: Floats, weights: Floats, lead: int, per_day: int) -> Trees:
    import lightgbm

    table, leaning = features.table(), lean(lead, per_day)
    scales = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), np.inf)
    targets = changes - leaning * features.backbone
    unit = float(np.abs(targets).mean()) or 1.0
    settings = _SETTINGS | {"min_data_in_leaf": int(min(max(20, lead), len(table) / 8) + 1)}
    data = lightgbm.Dataset(
        _rounded(table, scales), targets / unit, weight=weights, params={"feature_pre_filter": False}
    )
    grown = lightgbm.train(settings, data, _TREES).dump_model()["tree_info"]
    return Trees(leaning, scales, *_flattened([tree["tree_structure"] for tree in grown], unit))


def _rounded(table: Floats, scales: Floats) -> Floats:
    return np.rint(np.clip(table / scales / _GRAIN, -(2.0**22), 2.0**22)).astype(np.float32)


def _flattened(trees: list[dict[str, Any]], unit: float) -> tuple[Ints, Ints, Floats, Ints]:
    nodes, rows = list(trees), []
    for place, node in enumerate(nodes):  # children are appended as they are met
        if "leaf_value" in node:
            rows.append((-1, node["leaf_value"] * unit, place))
        else:
            rows.append((node["split_feature"], np.floor(node["threshold"]), len(nodes)))
            nodes += [node["left_child"], node["right_child"]]
    columns, values, lefts = zip(*rows)
    return np.arange(len(trees)), np.array(columns, np.int16), np.array(values, np.float32), np.array(lefts, np.int16)
