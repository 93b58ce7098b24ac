"""The soft sensor's teacher, for rows that have no time."""

from dataclasses import replace

import numpy as np

from plantwatch.models.arrays import Floats
from plantwatch.models.soft.teacher.chain import Chain, Draw, Walk
from plantwatch.models.soft.teacher.experts import GaussianProcess, Teacher
from plantwatch.models.soft.teacher.kernel import ParameterLayout, Points
from plantwatch.models.soft.teacher.priors import ABSENT, Prior
from plantwatch.models.soft.teacher.training import moves_within

# Someone chose these columns because they matter, so their weights differ less than those of a plant's tags.
_EXPERTS = {
    "straight": Prior(linear=0.0, curved=-3.0, noise=-3.5, drift=ABSENT, creep=ABSENT, tag_sd=1.2, pair_sd=0),
    "curved": Prior(linear=-1.0, curved=-0.5, noise=-3.5, drift=ABSENT, creep=ABSENT, tag_sd=1.8, pair_sd=0),
}
_WORK, _FEWEST_MOVES, _DRAWS = 0.05, 14, 6


def points(x: Floats) -> Points:
    return Points((x * np.sqrt(x.shape[1])).astype(np.float32), np.zeros(len(x)), np.zeros(len(x), int))


def sample_settings(x: Floats, y: Floats, rng: np.random.Generator) -> dict[str, list[Draw]]:
    """`y` is standardised."""
    draws = {}
    for name, prior in _EXPERTS.items():
        layout = ParameterLayout(prior, 1, x.shape[1])
        start = Chain(np.zeros(layout.size), np.ones(len(y), np.float32))
        walk = Walk(start, layout, points(x), y, np.zeros(x.shape, np.float32), rng)
        draws[name] = walk.run(max(moves_within(_WORK, *x.shape), _FEWEST_MOVES), _DRAWS).draws
    return draws


def teacher_for(settings: dict[str, list[Draw]], x: Floats, y: Floats) -> Teacher:
    """The first rows are those that the settings were sampled on."""
    experts = {}
    for name, draws in settings.items():
        padded = [replace(d, tails=np.pad(d.tails, (0, len(y) - len(d.tails)), constant_values=1)) for d in draws]
        experts[name] = GaussianProcess(padded, points(x), y)
    return Teacher(experts, dict.fromkeys(experts, 1.0))
