"""A scenario as a careless plant would deliver it."""

from pathlib import Path

import numpy as np
import pandas as pd

MISSING, SPIKED, SLIPPED = 0.05, 0.002, 0.05
SPIKE = 10  # standard deviations, up or down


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
