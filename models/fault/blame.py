"""Which tags are behind an alarm, which way they went, and whether the process or one sensor is at fault.

Blame rests on misfit, the reconstruction-based contribution of Alcala and Qin (2009). Unlike a plain contribution,
it cannot put a healthy tag ahead of the only faulty one.
"""

from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.fault.detection.detector import Detector, Signs

MOST_BLAMED = 3
LEAST_SHARE = 0.5  # of the first tag's blame
INNOCENT = 2  # blame that a healthy tag reaches by chance
ERRATIC = 0.6  # a logarithm: about twice the usual noise


class Blame(NamedTuple):
    tags: list[int]  # most to blame first
    directions: list[str]  # "high", "low", "erratic" or "frozen"
    sensor: bool  # the first tag is wrong, and everything else is in order


def clues(signs: Signs) -> Floats:
    """[row, clue]: what `assign` needs, once it has been smoothed."""
    return np.hstack([signs.misfit, signs.misfit**2, signs.level, signs.unrest, signs.energy, signs.distance])


def assign(detector: Detector, smooth_clues: Floats, still: Ints) -> list[Blame]:
    misfit, square, level, unrest, energy = np.split(smooth_clues[:, :-1], 5, axis=1)
    frozen = still >= detector.limit("still")
    weight = (
        np.log1p(square / detector.usual_misfit)
        + 0.3 * np.log1p(level**2)
        + 0.3 * np.log1p(np.maximum(energy, 0))
        + 2 * np.maximum(unrest - ERRATIC, 0)
    )
    weight += frozen * (weight.max(axis=1, keepdims=True) + INNOCENT)
    ranked = np.argsort(-weight, axis=1, kind="stable")[:, :MOST_BLAMED]
    rows = np.arange(len(ranked))[:, None]
    blamed = weight[rows, ranked] >= np.maximum(LEAST_SHARE * weight[rows, ranked[:, :1]], INNOCENT)
    blamed[:, 0] = True

    # A tag far from its usual range is high or low by that. Otherwise it is so for what the other tags imply.
    lean = np.where(np.abs(level) > 3, level, misfit)
    erratic = (unrest > ERRATIC) & (misfit**2 < 0.6 * square)
    directions = np.select([frozen, erratic, lean > 0], ["frozen", "erratic", "high"], "low")[rows, ranked]

    # Leaving a tag out takes its squared misfit off the distance. If leaving out another would do as well, as with
    # a valve and its flow, or if no other tag can vouch for it, a real change cannot be ruled out.
    first = rows, ranked[:, :1]
    in_order = smooth_clues[:, -1:] - square[first] < 1.5 * detector.usual_distance
    rivals = (square > 0.8 * square[first]).sum(axis=1, keepdims=True) > 1
    singled_out = detector.normal.vouched_for[ranked[:, :1]] & ~rivals & (square[first] > 0.5 * smooth_clues[:, -1:])
    alone = frozen.sum(axis=1, keepdims=True) == frozen[first]
    sensor = in_order & alone & (frozen[first] | singled_out)
    return [
        Blame(tags[:count], ways[:count], verdict)
        for tags, ways, count, (verdict,) in zip(
            ranked.tolist(), directions.tolist(), blamed.sum(axis=1).tolist(), sensor.tolist()
        )
    ]
