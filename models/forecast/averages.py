"""Weighted averages of each row of a table."""

import numpy as np

from plantwatch.models.arrays import Floats


def weighted_mean(values: Floats, weights: Floats, otherwise: Floats) -> Floats:
    """`otherwise` stands where a row has no weight."""
    total = weights.sum(axis=1)
    return np.where(total > 0, np.einsum("ij,ij->i", values, weights) / np.maximum(total, 1e-300), otherwise)


def weighted_median(values: Floats, weights: Floats, otherwise: Floats) -> Floats:
    """`otherwise` stands where a row has no weight."""
    order, rows = np.argsort(values, axis=1), np.arange(len(values))
    mass = np.cumsum(weights[rows[:, None], order], axis=1)
    middle = (mass < 0.4999 * mass[:, -1:]).sum(axis=1)  # not a half, where rounding would settle ties
    return np.where(mass[:, -1] > 0, values[rows, order[rows, middle]], otherwise)
