"""Recursions down the rows."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask


def smooth(gains: Floats, keep: Floats | float, start: Floats | float = 0) -> Floats:
    """state = keep * state + gain, row by row. The states take the place of `gains`."""
    last = start
    for state in gains:
        state += keep * last
        last = state
    return gains


def smooth_within(gains: Floats, keep: Floats | float, start: Floats, bound: float) -> Floats:
    """As `smooth`, with the state held within a bound either way, so that it comes back soon from any push."""
    last = start
    for state in gains:
        state += keep * last
        last = np.maximum(np.minimum(state, bound, out=state), -bound, out=state)
    return gains


def run_lengths(holds: Mask, start: Ints | int = 0) -> Ints:
    """For how many rows in a row each column has been true. `start` is the count before the first row."""
    counts = holds.astype(int)
    for count in counts:
        count *= start + 1
        start = count
    return counts


def runs(holds: Mask, follows: Mask) -> list[slice]:
    """The unbroken stretches of rows where something holds. `follows` is false on a row that comes after a gap."""
    joined = holds & follows & np.append(False, holds[:-1])
    starts, lasts = np.flatnonzero(holds & ~joined), np.flatnonzero(holds & ~np.append(joined[1:], False))
    return [slice(start, last + 1) for start, last in zip(starts.tolist(), lasts.tolist())]


def with_gaps(values: Floats, follows: Mask, width: int) -> tuple[Floats, Ints]:
    """With so many empty rows in each gap and at the start. Also gives the places of the real rows."""
    places = np.arange(len(values)) + width * np.cumsum(~np.append(False, follows[1:]))
    spread = np.full((places[-1] + 1, values.shape[1]), np.nan)
    spread[places] = values
    return spread, places


def column_means(values: Floats) -> Floats:
    """NaN for a tag with no reading."""
    known = values == values
    readings = known.sum(axis=0)
    return np.where(known, values, 0).sum(axis=0, dtype=float) / np.where(readings, readings, np.nan)


def column_quantiles(values: Floats, share: Floats | float) -> Floats:
    """The reading with this share of its column below it. NaN for a column with none."""
    ranks = (share * np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)).round().astype(int)
    return np.take_along_axis(np.sort(values, axis=0), ranks[None], axis=0)[0]
