"""The experiments of the MD-MTD and small-sample CNN papers, rerun. They set no target: losses are reported too."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from benchmarks.scenario import print_table, scenarios_folder
from plantwatch.models import MDMTD
from plantwatch.models.arrays import Floats
from plantwatch.models.learners import Predictor, bp, cnn, elm, linear, svr
from plantwatch.models.samplers.regression import SAMPLERS
from plantwatch.models.samplers.regression.md_mtd import draw
from plantwatch.models.tables.estimation import estimate
from plantwatch.models.tables.methods import methods

Split: TypeAlias = tuple[Floats, Floats, Floats, Floats]  # inputs and targets to train on, then to test on
Fit: TypeAlias = Callable[[Floats, Floats, int, np.random.Generator], Predictor]
Predict: TypeAlias = Callable[[Floats], Floats]

RUNS, DRAWS, VIRTUAL, TEST_ROWS = 5, 3, 100, 250
# The papers allow 5,000 of each. These keep the whole benchmark to about two minutes.
BP_EPOCHS, CNN_STEPS = 2000, 500
TABLES, ENLARGED = 2, 300


def run() -> bool:
    md_mtd_trials()
    cnn_trials()
    return True


def trained(fit: Fit, size: int, x: Floats, y: Floats, rng: np.random.Generator) -> Predict:
    centre, spread = x.mean(axis=0), x.std(axis=0) * np.sqrt(x.shape[1])
    fitted = fit((x - centre) / spread, (y - y.mean()) / y.std(), size, rng)
    return lambda new: y.mean() + y.std() * fitted.predict((new - centre) / spread)


def _function(x: Floats) -> Floats:
    return 5 + 2 * np.sin(3 * x[:, 0]) + 3 * x[:, 1] ** 2 + 2 * x[:, 0] * x[:, 2] + np.exp(-2 * x[:, 2])


def orthogonal(rng: np.random.Generator) -> Split:
    first, second = np.divmod(np.arange(25), 5)
    x, test = np.column_stack([first, second, (first + second) % 5]) / 4, rng.random((TEST_ROWS, 3))  # L25
    return x, _function(x), test, _function(test)


def uneven(rng: np.random.Generator) -> Split:
    x, test = rng.random((25, 3)), rng.random((TEST_ROWS, 3))
    x[:20] *= 0.2 ** (1 / 3)  # a corner with a fifth of the volume
    return x, _function(x), test, _function(test)


def real_rows(name: str) -> Callable[[np.random.Generator], Split]:
    process, truth = (pd.read_csv(scenarios_folder() / name / file) for file in ("process.csv", "truth.csv"))
    table = process.merge(truth[["time", "value"]]).drop(columns="time").dropna().to_numpy()

    def split(rng: np.random.Generator) -> Split:
        train, test = np.split(table[rng.choice(len(table), 30 + TEST_ROWS, replace=False)], [30])
        return train[:, :-1], train[:, -1], test[:, :-1], test[:, -1]

    return split


def md_mtd_trials() -> None:
    """The same learner teaches, as published, or a Gaussian process does. No gate is applied to the teacher."""
    designs = {"Orthogonal": orthogonal, "Uneven": uneven}
    designs |= {
        "Turbine, 30 rows": real_rows("soft-turbine-nox"),
        "Debutanizer, 30 rows": real_rows("soft-debutanizer"),
    }
    fits: dict[str, Fit] = {"BP": partial(bp.fit, epochs=BP_EPOCHS), "ELM": elm.fit_as_published}
    rows = []
    for design, make in designs.items():
        splits = [make(np.random.default_rng(seed)) for seed in range(RUNS)]
        taught = [MDMTD(VIRTUAL, min_skill=None, random_state=0).fit_resample(*split[:2]) for split in splits]
        for name, fit in fits.items():
            alone, published, by_process = np.mean([_trial(fit, *both) for both in zip(splits, taught)], axis=0)
            shown = f"MAPE {alone:.1%}" if _relative(splits[0]) else f"MAE {alone:.3g}"
            rows.append((design, name, shown, f"{published / alone - 1:+.0%}", f"{by_process / alone - 1:+.0%}"))
    print_table("MD-MTD", ("Design", "Learner", "Real rows alone", "As published", "Gaussian-process teacher"), rows)


def _relative(split: Split) -> bool:
    """MAPE means nothing for a target that comes near zero."""
    return bool(split[3].min() > split[3].mean() / 4)


def _trial(fit: Fit, split: Split, taught: tuple[Floats, Floats]) -> tuple[float, float, float]:
    (x, y, test, truth), rng, units = split, np.random.default_rng(0), 10

    def error(predict: Predict) -> float:
        return float(np.mean(np.abs(predict(test) - truth) / (truth if _relative(split) else 1)))

    alone = trained(fit, units, x, y, rng)
    draws = (draw(x, VIRTUAL, rng) for _ in range(DRAWS))
    enlarged = [error(trained(fit, units, np.vstack([x, new]), np.append(y, alone(new)), rng)) for new in draws]
    return error(alone), float(np.mean(enlarged)), error(trained(fit, units, *taught, rng))


def cost_table(rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Eight projects with nine attributes that grow with their size, and a cost that is a power law of three."""
    x = np.exp(0.5 * rng.normal(size=(8, 1)) + 0.25 * rng.normal(size=(8, 9)))
    return x, 1000 * x[:, 0] ** 0.5 * x[:, 1] ** 0.3 * x[:, 2] ** 0.2 * np.exp(0.05 * rng.normal(size=8))


def cnn_trials() -> None:
    """Each of eight rows is estimated from the other seven, which are enlarged afresh."""
    network: Fit = partial(cnn.fit, steps=CNN_STEPS)
    rivals: dict[str, tuple[str | None, Fit, int]] = {
        "Linear": (None, linear.fit, 0),
        "BP": (None, partial(bp.fit, epochs=BP_EPOCHS), bp.SIZES[0]),
        "SVR": (None, svr.fit, svr.SIZES[0]),
        "CNN, bicubic": ("bicubic", network, cnn.SIZES[0]),
        "CNN, inverse distance": ("inverse_distance", network, cnn.SIZES[0]),
    }
    rng = np.random.default_rng(0)
    tables, rows = [cost_table(rng) for _ in range(TABLES)], []
    truth = np.concatenate([y for _, y in tables])
    for name, rival in rivals.items():
        errors = np.abs([_left_out(x, y, row, *rival, rng) for x, y in tables for row in range(8)] - truth)
        rows.append((name, f"{errors.mean():.0f}", f"{(errors / truth).mean():.1%}"))
    blends = [estimate(x, y, x[:0], methods("auto", "auto", True, False)).scores[0] for x, y in tables]
    mae, relative = np.mean([(blend.mae, blend.relative_error or 0) for blend in blends], axis=0)
    rows.append(("`plantwatch estimate`", f"{mae:.0f}", f"{relative:.1%}"))
    print_table("Seven rows estimate the eighth", ("Method", "MAE", "Relative error"), rows)


def _left_out(
    x: Floats, y: Floats, row: int, enlargement: str | None, fit: Fit, size: int, rng: np.random.Generator
) -> float:
    unit = (x - x.min(axis=0)) / np.ptp(x, axis=0)
    x, y, wanted = np.delete(unit, row, axis=0), np.delete(y, row), unit[[row]]
    if enlargement:  # neither of the two needs a teacher
        more_x, more_y = SAMPLERS[enlargement](x, y, ENLARGED - len(y), rng, np.zeros_like, wanted)
        x, y = np.vstack([x, more_x]), np.append(y, more_y)
    return float(trained(fit, size, x, y, rng)(wanted)[0])
