"""The width of the margins, chosen for each plant on all the other plants."""

from collections.abc import Mapping
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.faults.replays import HEALTHY, LABELLED, Rates
from benchmarks.scenario import print_table, scenarios, scorer, target
from plantwatch.models.fault.detection import detector
from plantwatch.models.fault.labels import FaultReport
from plantwatch.models.fault.model import FaultModel
from plantwatch.models.fault.options import FaultOptions
from plantwatch.models.rows import Rows

WIDTHS = (0.75, 1, 1.33)  # times the shipped margins
MOST_FALSE = {"healthy": 2, "labelled": 4}  # per cent


def run() -> bool:
    groups = {
        "healthy": [folder for folder in scenarios("fault-") if folder.name.startswith(HEALTHY)],
        "labelled": [folder for folder in scenarios("fault-") if folder.name in LABELLED],
    }
    rates = {
        width: {folder: _rates(folder, width) for group in groups.values() for folder in group} for width in WIDTHS
    }
    rows, met = [], []
    for name, group in groups.items():
        chosen = {folder: _best_width(rates, groups, without=_plant(folder)) for folder in group}
        left_out = Rates.mean(rates[width][folder] for folder, width in chosen.items())
        fixed = (Rates.mean(rates[width][folder] for folder in group) for width in WIDTHS)
        met.append((name, left_out.false_alarms))
        rows.append((name, *fixed, left_out, " ".join(map(str, chosen.values()))))
    header = ("Plants", *(f"Margins times {width}" for width in WIDTHS), "Each plant left out", "Widths chosen")
    print_table("False alarms / detected, %", header, rows)
    results = [
        target(
            f"{name} plants left out, at most {MOST_FALSE[name]} % false alarms",
            f"{rate:.1f} %",
            rate <= MOST_FALSE[name],
        )
        for name, rate in met
    ]
    return all(results)


def _plant(folder: Path) -> str:
    """The turbine and the refinery each give two scenarios."""
    return folder.name.removeprefix("fault-").removeprefix("quiet-").removeprefix("seeded-")


def _best_width(rates: Mapping[float, Mapping[Path, Rates]], groups: Mapping[str, list[Path]], without: str) -> float:
    """The narrowest that keeps both groups' false alarms within their targets, or else the widest."""

    def is_quiet(width: float) -> bool:
        return all(
            Rates.mean(rates[width][one] for one in group if _plant(one) != without).false_alarms <= MOST_FALSE[name]
            for name, group in groups.items()
        )

    return next(filter(is_quiet, WIDTHS), WIDTHS[-1])


def _rates(folder: Path, width: float) -> Rates:
    """By the model alone, in this process, so that its margins can be changed."""
    widened = {
        name: tuple(
            one._replace(growth=width * one.growth, margin=width * one.margin) for one in getattr(detector, name)
        )
        for name in ("TAG_CHANNELS", "PLANT_CHANNELS")
    }
    table = pd.read_csv(folder / "process.csv", index_col="time")
    times = _micros(table.index.to_series())
    rows = Rows(times, tuple(table.columns), table.to_numpy(float), int(np.median(np.diff(times))))
    model, alarms = FaultModel(FaultOptions()), list[bool | None]()
    with patch.multiple(detector, **widened):
        for known, label in [*_labels(folder), (times[-1] + 1, None)]:
            for answers in model.run(rows[len(alarms) : int(times.searchsorted(known))]):
                alarms += answers.columns["alarm"]
            if label:
                model.learn(label)
    return Rates.of(
        scorer().score(folder, pd.DataFrame({"time": table.index, "alarm": alarms, "fault": None})).values()
    )


def _labels(folder: Path) -> list[tuple[int, FaultReport]]:
    if not (folder / "faults.csv").exists() or (table := pd.read_csv(folder / "faults.csv", dtype=str)).empty:
        return []
    columns = zip(table.fault, *(_micros(table[name]).tolist() for name in ("time", "end", "reported")))
    labels = [(max(known, end + 1), FaultReport(start, fault, end)) for fault, start, end, known in columns]
    return sorted(labels, key=lambda entry: entry[0])


def _micros(column: pd.Series) -> np.ndarray:
    return scorer().utc(column).dt.as_unit("us").astype("int64").to_numpy()
