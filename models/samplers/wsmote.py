"""WSMOTE as a scikit-learn sampler."""

from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.samplers.smote import SMOTE, nearest


class WSMOTE(SMOTE):
    """Weighted SMOTE: balance classes, but keep virtual rows away from other classes and from noise.

    A row is interior if its k nearest neighbours all share its class, isolated if none does, and border otherwise.
    In a small class, an interior row is interpolated towards any of the k, a border row towards the nearest of its
    own class, and an isolated row is kept but seeds nothing. In any other class, isolated rows are removed as noise.

    Our readings of the paper: seeds take turns until the class is as large as the largest; "small" is a share of the
    largest class; and a class is never removed whole. Distances are Euclidean, so scale the columns first. Among many
    noisy columns most rare rows are isolated, and a class with nothing but isolated rows is left as it is.

    Parameters
    ----------
    k_neighbors : int, default=3
    small_share : float, default=1.0
        A class is small if it has less than this share of the largest class's rows.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_ : ndarray
    sample_indices_ : ndarray
        The real rows that are kept. They come first in what `fit_resample` returns.
    n_virtual_ : int
        How many virtual rows follow them.

    References
    ----------
    Han and Wang, 2016, doi 10.3969/j.issn.1673-629X.2016.09.010.

    Examples
    --------
    >>> x = np.array([[0.0], [0.1], [0.2], [0.3], [0.4], [5.0], [5.1]])
    >>> WSMOTE(random_state=0).fit_resample(x, [0, 0, 0, 0, 0, 1, 1])[1].tolist()
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """

    def __init__(self, k_neighbors: int = 3, *, small_share: float = 1.0, random_state: Any = None) -> None:
        super().__init__(k_neighbors, small_share=small_share, random_state=random_state)

    def _plan(self, rows: Floats, classes: Ints, small: Mask) -> tuple[Mask, Ints]:
        near = nearest(rows, self.k_neighbors)
        same = classes[near] == classes[:, None]
        interior, isolated = same.all(axis=1), ~same.any(axis=1)
        partners = np.where(interior[:, None], near, -1)
        if len(border := np.flatnonzero(~interior & ~isolated)):
            partners[border, 0] = near[border, same[border].argmax(axis=1)]
        all_isolated = np.bincount(classes, ~isolated) == 0
        return small | ~isolated | all_isolated[classes], partners
