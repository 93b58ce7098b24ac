"""What a version was made from, kept for its validation record."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.stored import stored


@stored("soft_provenance")
@dataclass(slots=True)
class Provenance:
    """The tags, samples and config behind one version."""

    last_serial: int  # it has seen no sample with a higher one
    tags: tuple[str, ...]
    step: int  # between rows
    # [tag, 4]: its share of the effect, negative if it lowers the target; its delay in steps; and its lowest and
    # highest reading among the samples.
    table: Floats
    sample_times: Ints | None  # this and `sample_values` are dropped with the version's model
    sample_values: Floats | None
    config: str = ""

    def ranking(self, most: int | None = None) -> list[dict[str, Any]]:
        """Most telling first: `tag`, `weight` (a share of 1), `delay`, and whether more of it `raises` the target."""
        ranking = []
        for place in np.argsort(-np.abs(self.table[:, 0]), kind="stable")[:most]:
            weight, delay = self.table[place, :2].tolist()
            entry = {"tag": self.tags[place], "weight": round(abs(weight), 3)}
            ranking.append(entry | {"delay": int(delay) * self.step, "raises": weight > 0})
        return ranking
