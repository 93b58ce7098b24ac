"""Each tag's means over windows of its past, which is how a soft sensor sees dead time and lag."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints

# Steps before now at which the windows meet. They widen with age, as a long delay is also a blurred one.
_LADDER = np.array([0, 1, 2, 4, 6, 9, 13, 18, 26, 42, 68])
SHORTEST_REACH = int(_LADDER[-1])  # steps, unless the user says that delays are shorter


def window_edges(step: int, reach: int) -> Ints:
    """Ages at which the windows meet, in the unit of `step`: one step for the newest, and `reach` for them all."""
    stretch = np.log(max(reach / step, 1.0001)) / np.log(SHORTEST_REACH)
    return step * np.unique(np.round(_LADDER**stretch).astype(np.int64))


def window_means(times: Ints, values: Floats, ends: Ints, edges: Ints) -> Floats:
    """[end, window, tag]. A row stands for the time since the row before it, and the first also for all before that."""
    values = values.astype(np.float64)
    if np.isnan(values[0]).any():  # a tag that began later; once begun, it has no gaps
        unseen = np.isnan(values)
        values = np.where(unseen, values[unseen.argmin(axis=0), np.arange(values.shape[1])], values)
    step, totals = edges[1], np.zeros(values.shape)
    np.cumsum(values[1:] * ((times[1:] - times[:-1]) / step)[:, None], axis=0, out=totals[1:])
    moments = ends[:, None] - edges
    rows = times.searchsorted(moments)
    reached, overshoot = totals.take(rows, axis=0), times[rows] - moments
    if overshoot.any():
        reached -= values.take(rows, axis=0) * (overshoot / step)[:, :, None]
    means = reached[:, :-1] - reached[:, 1:]
    means *= np.repeat(step / (edges[1:] - edges[:-1]), values.shape[1]).reshape(means.shape[1:])
    return means


def rewindow(means: Floats, edges: Ints, new_edges: Ints) -> Floats:
    """Means [..., window, tag] for other windows. The oldest is taken to have lasted for ever."""
    if np.array_equal(edges, new_edges):
        return means
    ends = np.append(edges[1:-1], max(edges[-1], new_edges[-1]))
    overlap = np.maximum(np.minimum(new_edges[1:, None], ends) - np.maximum(new_edges[:-1, None], edges[:-1]), 0)
    return ((overlap / overlap.sum(axis=1, keepdims=True)) @ means).astype(means.dtype)
