"""Recursions down the rows. `follows` is false on a row that comes after a gap, where each of them restarts."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask


def previous(follows: Mask) -> Ints:
    """The index of the row before each row, or its own where there is none."""
    return np.maximum(np.arange(len(follows)) - follows, 0)


def smooth(gains: Floats, keep: Floats | float, follows: Mask, start: Floats | None = None) -> Floats:
    """state = keep * state + gain, row by row."""
    states = np.array(gains, float)
    last = np.zeros(gains.shape[1:]) if start is None else start
    for state, carries_on in zip(states, follows.tolist()):
        if carries_on:
            state += keep * last
        last = state
    return states


def smooth_within(gains: Floats, keep: Floats, follows: Mask, start: Floats, low: Floats, high: Floats) -> Floats:
    """As `smooth`, with the state held between bounds, so that it comes back soon however far it was pushed."""
    states, last = np.array(gains, float), start
    for state, carries_on in zip(states, follows.tolist()):
        if carries_on:
            state += keep * last
        last = np.maximum(np.minimum(state, high, out=state), low, out=state)
    return states


def run_lengths(holds: Mask, start: Ints | int = 0) -> Ints:
    """For how many rows in a row each column has been true. `start` is the count before the first row."""
    row = np.arange(1, len(holds) + 1)[:, None]
    return row - np.maximum.accumulate(np.where(holds, -start, row), axis=0)


def runs(holds: Mask, follows: Mask) -> list[slice]:
    """The unbroken stretches of rows where something holds."""
    joined = holds & follows & np.append(False, holds[:-1])
    starts, lasts = np.flatnonzero(holds & ~joined), np.flatnonzero(holds & ~np.append(joined[1:], False))
    return [slice(start, last + 1) for start, last in zip(starts.tolist(), lasts.tolist())]
