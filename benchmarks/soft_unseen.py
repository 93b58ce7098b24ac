"""Soft sensors on targets that played no part in choosing the teacher's priors: other columns of the public data.

The rivals are refitted at every lab result, like the scenarios' own baselines. There is no target.
"""

import warnings
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.scenario import print_table, scenarios_folder
from benchmarks.soft.driving import Driver
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.samplers.md_mtd import default_teacher

FIRST, LAST = 15, 50  # lab results known
# The file, the target, the first row, the rows between results, and the columns that would give the answer away.
TASKS = (
    ("fault-tep/process.csv", "purge_pct_a", 12_000, 30, "_pct_"),
    ("fault-cranfield/process.csv", "riser_density", 12_000, 40, "riser_density"),
    ("load-tetouan-1/load.csv", "zone2", 30_000, 55, "zone2"),
    ("soft-turbine-nox/process.csv", "after_temp", 4000, 45, "after_temp"),
    ("soft-sru-h2s/process.csv", "sws_air_flow", 3000, 35, "sws_air_flow"),
)


def run() -> bool:
    rows, ratios = [], []
    for file, name, start, spacing, hidden in TASKS:
        table = pd.read_csv(scenarios_folder() / file, index_col="time").ffill()[start : start + LAST * spacing]
        x, truth = table.drop(columns=table.filter(like=hidden).columns), table[name].to_numpy()
        drawn = np.arange(spacing // 2, len(x) - spacing, spacing)
        known = drawn + spacing - spacing // 2
        driver, scored = Driver(x.to_numpy()), slice(known[FIRST - 1], None)
        driver.learn(zip(drawn, known, truth[drawn]))
        driver.observe(len(x))
        predicted = _rivals(x, truth[drawn], drawn, known) | {"own": driver.column("value")[scored]}
        errors = {rival: float(np.sqrt(np.mean((values - truth[scored]) ** 2))) for rival, values in predicted.items()}
        own, best = errors.pop("own"), min(errors, key=errors.__getitem__)
        coverage = np.mean(((driver.column("low") <= truth) & (truth <= driver.column("high")))[scored])
        ratios.append((own / errors[best], own / errors["PLS with bias"]))
        rows.append((f"{file.partition('/')[0]}: {name}", best, *ratios[-1], f"{coverage:.0%}"))
    rows.append(("Geometric mean", "", *map(geometric_mean, zip(*ratios)), ""))
    print_table("Other targets, 15 to 49 lab results", ("Target", "Best rival", "To best", "To PLS", "Coverage"), rows)
    return True


def _rivals(x: pd.DataFrame, y: Floats, drawn: Ints, known: Ints) -> dict[str, Floats]:
    past = [x, x.shift(4).bfill(), x.shift(16).bfill(), *(x.ewm(halflife=life).mean() for life in (2, 8, 32))]
    now, lagged = x.to_numpy(), np.hstack(past)
    periods = list(enumerate(np.split(np.arange(len(x)), known)))[FIRST:]

    def replay(make: Callable[[int], Any], inputs: Floats, bias_gain: float = 0) -> Floats:
        values = []
        for count, rows in periods:
            seen = inputs[drawn[:count]]
            model = make_pipeline(StandardScaler(), make(inputs.shape[1])).fit(seen, y[:count])
            bias = (y[:count] - model.predict(seen)) @ (bias_gain * (1 - bias_gain) ** np.arange(count)[::-1])
            values.append(model.predict(inputs[rows]) + bias)
        return np.concatenate(values)

    def ridge(columns: int) -> RidgeCV:
        return RidgeCV(np.logspace(-2, 4, 25))

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return {
            "last result": np.concatenate([np.full(len(rows), y[count - 1]) for count, rows in periods]),
            "PLS with bias": replay(lambda columns: PLSRegression(min(3, columns)), now, 0.3),
            "ridge": replay(ridge, now),
            "ridge, lagged": replay(ridge, lagged),
            "Gaussian process": replay(default_teacher, now),
            "Gaussian process, lagged": replay(default_teacher, lagged),
            "extra trees, lagged": replay(
                lambda _: ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0), lagged
            ),
        }
