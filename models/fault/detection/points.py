"""Operating points: the places where the plant stays for a while."""

from dataclasses import dataclass

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.stored import stored

MOST_POINTS, ROWS_A_POINT = 8, 120
LEAST_ROWS = 16  # at a point
PRIOR_ROWS = 24  # what holds for the whole plant counts as so many rows at each point


@stored("fault_operating_points")
@dataclass
class OperatingPoints:
    """Cluster centres. Distance is measured against how rows move within minutes, so that a lasting shift is far."""

    directions: Floats  # [tag, point]
    offsets: Floats  # [point]

    @classmethod
    def fit(cls, level: Floats, whitening: list[tuple[slice, Floats]]) -> "OperatingPoints":
        """`whitening` holds a matrix for each group of columns."""
        whitened = np.hstack([level[:, columns] @ matrix for columns, matrix in whitening])
        centres = _bisect(whitened, min(MOST_POINTS, len(level) // ROWS_A_POINT + 1))
        directions = np.vstack([matrix @ centres[:, columns].T for columns, matrix in whitening])
        return cls(directions, -0.5 * np.square(centres).sum(axis=1))

    def nearest(self, level: Floats) -> Ints:
        return (level.dot(self.directions) + self.offsets).argmax(axis=1)


def local_means(values: Floats, members: Floats, default: float = 0) -> Floats:
    """[point, tag], drawn towards the whole plant's mean. `members` is [point, row], of ones and zeros."""
    known = ~np.isnan(values)
    sums, counts = members @ np.where(known, values, 0), members @ known
    overall = np.where(counts.any(axis=0), sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1), default)
    return (sums + PRIOR_ROWS * overall) / (counts + PRIOR_ROWS)


def _bisect(rows: Floats, most: int) -> Floats:
    """K-means, splitting the widest cluster along its main axis each time. It needs no random start."""
    centres, nearest, lengths = rows.mean(axis=0, keepdims=True), np.zeros(len(rows), int), np.square(rows).sum(axis=1)
    for _ in range(most - 1):
        counts = np.bincount(nearest, minlength=len(centres))
        scatter = np.bincount(nearest, lengths, len(centres)) - counts * np.square(centres).sum(axis=1)
        widest = (scatter * (counts >= 4 * LEAST_ROWS)).argmax()
        own = rows[nearest == widest] - centres[widest]
        axis = own[np.square(own).sum(axis=1).argmax()]
        for _ in range(4):
            axis = own.T @ (own @ axis)
            axis /= np.linalg.norm(axis) + 1e-30
        half = 0.8 * (own @ axis).std() * axis
        centres = np.vstack([centres, centres[widest] + half])
        centres[widest] -= half
        for _ in range(2):
            nearest = (rows @ centres.T - 0.5 * np.square(centres).sum(axis=1)).argmax(axis=1)
            members = (nearest == np.arange(len(centres))[:, None]).astype(float)
            centres = members @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)
    counts = np.bincount(nearest, minlength=len(centres))
    return centres[counts >= min(LEAST_ROWS, counts.max())]
