"""K-means on the windows, with k chosen by how well one linear model a cluster does on held-out rows."""

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.forecast.recurrent.network import distances, memberships

_CHOICES = (2, 4, 8)
_MOST_ROWS = 1500
_ROUNDS = 6
_RIDGE = 10.0


def find_centres(windows: Floats, targets: Floats, usable: Mask, held_out: Mask) -> Floats:
    """`targets` and `usable` are [row, lead]."""
    rows = np.random.default_rng(0).permutation(len(windows))[:_MOST_ROWS]
    windows, targets, usable, held_out = windows[rows], targets[rows], usable[rows], held_out[rows]
    flat = windows.reshape(len(windows), -1).astype(np.float64)
    x = np.column_stack([flat, np.ones(len(flat))])

    def held_out_error(centres: Floats) -> float:
        predicted = np.zeros(targets.shape)
        for share in memberships(windows, centres).T:
            weighted = x.T * (share * ~held_out)
            slopes = np.linalg.solve(weighted @ x + _RIDGE * np.eye(x.shape[1]), weighted @ (targets * usable))
            predicted += share[:, None] * (x @ slopes)
        return float((np.abs(predicted - targets) * usable)[held_out].sum())

    return min((_k_means(flat, count) for count in _CHOICES), key=held_out_error)


def _k_means(points: Floats, count: int) -> Floats:
    """Lloyd's rounds, from the first of some shuffled points. A centre that has no points stays where it is."""
    centres = points[:count]
    for _ in range(_ROUNDS):
        members = np.eye(len(centres))[distances(points, centres).argmin(axis=1)]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes > 0, members.T @ points / np.maximum(sizes, 1), centres)
    return centres
