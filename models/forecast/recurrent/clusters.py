"""K-means on the windows, with k chosen by how well one linear model a cluster does on held-out rows."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.forecast.recurrent.network import memberships

_CHOICES = (2, 4, 8)
_MOST_ROWS = 3000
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

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an idle meter has fewer distinct windows than clusters
        found = [KMeans(k, n_init=1, max_iter=20, random_state=0).fit(flat).cluster_centers_ for k in _CHOICES]
    return min(found, key=held_out_error)
