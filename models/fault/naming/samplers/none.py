"""Real rows alone."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask


def enlarge(rows: Floats, classes: Ints) -> tuple[Floats, Ints, Mask]:
    return rows, classes, np.zeros(len(rows), bool)
