"""A scenario as a careless plant would deliver it."""

from pathlib import Path

import numpy as np
import pandas as pd

MISSING, SPIKED, SLIPPED, WRONG = 0.05, 0.002, 0.05, 0.05
SPIKE = 10  # standard deviations, up or down


def wrong_results(scenario: Path, folder: Path) -> dict[str, str]:
    """Write the lab's file with some results off by 3 to 10 of their standard deviations, up or down."""
    lab = pd.read_csv(scenario / "lab.csv")
    rng, values = np.random.default_rng(len(lab)), lab.iloc[:, -1].to_numpy(float, copy=True)
    wrong = rng.choice(len(lab), round(WRONG * len(lab)), replace=False)
    values[wrong] += rng.choice([-1, 1], len(wrong)) * rng.uniform(3, 10, len(wrong)) * values.std()
    lab.assign(**{lab.columns[-1]: values}).to_csv(folder / "lab.csv", index=False)
    return {"SOURCES__LAB__FILE": str(folder / "lab.csv")}


def damaged_copy(scenario: Path, folder: Path, frozen: str) -> dict[str, str]:
    """Write the damaged files, and return the settings that point at them. One tag freezes for the middle tenth."""
    rng = np.random.default_rng(0)
    process, lab = pd.read_csv(scenario / "process.csv", index_col="time"), pd.read_csv(scenario / "lab.csv")
    values, start = process.to_numpy(float, copy=True), len(process) * 45 // 100
    column = process.columns.get_loc(frozen)
    stuck = values[start, column]
    values += (rng.random(values.shape) < SPIKED) * rng.choice([-SPIKE, SPIKE], values.shape) * values.std(axis=0)
    values[start : start + len(values) // 10, column] = stuck
    values[rng.random(values.shape) < MISSING] = np.nan
    lab.iloc[rng.choice(len(lab), round(SLIPPED * len(lab)), replace=False), -1] *= 10
    pd.DataFrame(values, process.index, process.columns).to_csv(folder / "process.csv")
    lab.to_csv(folder / "lab.csv", index=False)
    return {"SOURCES__DCS__FILE": str(folder / "process.csv"), "SOURCES__LAB__FILE": str(folder / "lab.csv")}
