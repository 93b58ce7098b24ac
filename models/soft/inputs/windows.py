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


def running_totals(times: Ints, values: Floats, ends: Ints, edges: Ints) -> Floats:
    """[end, edge, tag]: each tag summed over time, in steps, up to that edge's age before that end.

    A row stands for the time since the row before it, and the first also for all time before that.
    """
    step, totals = edges[1], np.zeros(values.shape)
    totals[1:] = values[1:]
    if np.count_nonzero((gaps := times[1:] - times[:-1]) != step):
        totals[1:] *= (gaps / step)[:, None]
    np.add.accumulate(totals, axis=0, out=totals)
    moments = ends - edges[:, None]  # in this order they rise, which makes the search quicker
    rows = times.searchsorted(moments)
    reached, overshoot = totals.take(rows.T, axis=0), times.take(rows) - moments
    if np.count_nonzero(overshoot):
        rest = values.take(rows.T, axis=0)
        rest *= (overshoot.T / step)[:, :, None]
        reached -= rest
    return reached


def window_means(times: Ints, values: Floats, ends: Ints, edges: Ints) -> Floats:
    """[end, window, tag]"""
    totals = running_totals(times, backfilled(values.astype(np.float64)), ends, edges)
    return (totals[:, :-1] - totals[:, 1:]) * (edges[1] / np.diff(edges))[:, None]


def weights_on_totals(weights: Floats, edges: Ints) -> Floats:
    """Weights [window and tag, output] on the window means, as weights on `running_totals`."""
    by_window = weights.reshape(len(edges) - 1, -1) * (edges[1] / np.diff(edges))[:, None]
    return np.diff(by_window, axis=0, prepend=0, append=0).reshape(-1, weights.shape[1])


def backfilled(values: Floats) -> Floats:
    """A tag that began later takes its first reading for the rows before. Once begun, a tag has no gaps."""
    if not np.count_nonzero(np.isnan(values[0])):
        return values
    unseen = np.isnan(values)
    return np.where(unseen, values[unseen.argmin(axis=0), np.arange(values.shape[1])], values)


def rewindow(means: Floats, edges: Ints, new_edges: Ints) -> Floats:
    """Means [..., window, tag] for other windows. The oldest is taken to have lasted for ever."""
    if np.array_equal(edges, new_edges):
        return means
    ends = np.append(edges[1:-1], max(edges[-1], new_edges[-1]))
    overlap = np.maximum(np.minimum(new_edges[1:, None], ends) - np.maximum(new_edges[:-1, None], edges[:-1]), 0)
    return ((overlap / overlap.sum(axis=1, keepdims=True)) @ means).astype(means.dtype)
