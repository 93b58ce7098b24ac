"""Fill the gaps in a load's history with rows that came late."""

from dataclasses import replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.screening import MeterKind, MeterScreen
from plantwatch.models.forecast.series import LoadHistory


def with_late_loads(
    history: LoadHistory, back: Ints, loads: Floats, screen: MeterScreen, meter: MeterKind
) -> tuple[LoadHistory, Mask]:
    """The history with these rows' loads where it had no reading, and which of its slots those are.

    `back` is each row's slot, counted from the last. A load outside the recent range is measured, but not learned.
    """
    gaps = np.isnan(history.measured[np.clip(back - 1, -len(history), -1)])
    if not gaps.any():  # as with most late rows of a fast meter
        return history, np.zeros(len(history), bool)
    loads = np.where([screen.plausible(load, meter) for load in loads.tolist()], loads, np.nan)
    means = _slot_means(len(history), back, loads[:, None])[:, 0]
    # A value that repeats may be a frozen meter's, which was left out on purpose.
    repeated = np.append(False, means[1:] == means[:-1]) | np.append(means[1:] == means[:-1], False)
    filled = np.isnan(history.measured) & (means == means) & ~(repeated & ~np.isin(means, screen.rests))
    learned = filled & screen.in_range(means)
    measured, load = np.where(filled, means, history.measured), np.where(learned, means, history.load)
    return replace(history, measured=measured, load=load, seen=history.seen | learned), filled


def with_late_values(kept: Floats, back: Ints, values: Floats) -> Floats:
    """[slot, tag] values that end with the last slot, with the gaps filled from these rows."""
    tail = kept[len(kept) - int(np.clip(1 - back[0], 0, len(kept))) :]
    means = _slot_means(len(tail), back, values)
    if not (filled := np.isnan(tail) & (means == means)).any():
        return kept
    return np.concatenate([kept[: len(kept) - len(tail)], np.where(filled, means, tail)])


def _slot_means(count: int, back: Ints, values: Floats) -> Floats:
    """[slot, column] for the last `count` slots; NaN where no row has a value."""
    within = (back > -count) & (back <= 0)
    slots, values = back[within] + count - 1, values[within]
    sums = np.zeros((2, count, values.shape[1]))
    np.add.at(sums[0], slots, np.nan_to_num(values))
    np.add.at(sums[1], slots, values == values)
    return (sums[0] / np.where(sums[1] > 0, sums[1], np.nan)).astype(np.float32)
