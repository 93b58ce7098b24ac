"""A radial network with direct links: its units sit on training rows. Its size is the number of units."""

from dataclasses import dataclass, replace

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.learners._shapes import Plane, last_layer, squared_distances
from plantwatch.models.stored import stored

SIZES = (48, 16)
_WIDTH = 2.0  # squared; about the squared distance between two rows taken at random


@stored("radial_network")
@dataclass
class RadialNetwork:
    centres: Floats  # [unit, input]
    width: float
    output: Floats
    direct: Plane

    def hidden(self, x: Floats) -> Floats:
        # The inverse quadratic has a Matern kernel's long tails, and costs a division instead of an exponential.
        squares = squared_distances(x, self.centres)
        squares += self.width
        return np.divide(self.width, squares, out=squares)

    def predict(self, x: Floats) -> Floats:
        return self.hidden(x) @ self.output + self.direct.predict(x)


def fit(x: Floats, y: Floats, size: int, rng: np.random.Generator) -> RadialNetwork:
    """The units take the first rows, so put the real ones first."""
    network = RadialNetwork(x[:size].astype(np.float32), _WIDTH, np.zeros(0), Plane(np.zeros(0), 0.0))
    output, direct = last_layer(x, network.hidden(x), y)
    return replace(network, output=output, direct=direct)
