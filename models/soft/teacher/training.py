"""Bring a soft sensor's teacher up to date with its lessons."""

from dataclasses import dataclass, field, replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.soft.record import TrackRecord, blend_shares
from plantwatch.models.soft.teacher.chain import LEAPS, Chain, Walk
from plantwatch.models.soft.teacher.experts import GaussianProcess, Teacher
from plantwatch.models.soft.teacher.kernel import ParameterLayout, Points
from plantwatch.models.soft.teacher.priors import PROCESS_EXPERTS, Prior
from plantwatch.models.soft.training_set import TrainingSet
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored

_WORK = 0.13  # CPU-seconds of sampling in a fit, by `moves_within`
_FEWEST_MOVES, _FRESH_MOVES, _MOST_MOVES = 4, 24, 30
_DRAWS, _DRAWS_JUDGED = 7, 3  # of each expert
_FEW_LABELS = 50
_MOSTLY = 0.8  # of the labels must be old ones for the old draws to stand


@stored("teacher_memory")
@dataclass
class TeacherMemory:
    tags: tuple[str, ...] = ()
    windows: int = 0
    serials: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of the labels that the chains have seen
    chains: dict[str, Chain] = field(default_factory=dict)
    record: TrackRecord = field(default_factory=TrackRecord)


def moves_within(seconds: float, labels: int, features: int) -> int:
    """By a formula for the cost, not by the clock, so that a fit repeats exactly."""
    evaluation = 1.5e-4 + labels**2 * (1.2e-8 + 6e-11 * (features + labels))
    return int(np.clip(seconds / (evaluation * (LEAPS + 1)), _FEWEST_MOVES, _MOST_MOVES))


def own_points(prior: Prior, points: Points) -> Points:
    levels = points.features.shape[1] // 2
    return points if prior.moves is not None else replace(points, features=points.features[:, :levels].copy())


def train_teacher(
    memory: TeacherMemory, lessons: TrainingSet, points: Points, scale: Warp, seed: int
) -> tuple[Teacher, TeacherMemory]:
    """`points` hold levels and moves. `scale` standardises the target."""
    y, windows = scale.forward(lessons.departures), len(lessons.edges) - 1
    known, fresh = np.isin(lessons.serials, memory.serials), lessons.serials > memory.serials.max(initial=-1)
    order = memory.serials.argsort()
    earlier = order[memory.serials.searchsorted(lessons.serials[known], sorter=order)]

    def tails_now(tails: Floats) -> Floats:
        spread = np.ones(len(y), np.float32)
        spread[known] = tails[earlier]
        return spread

    experts, chains, foretold = {}, {}, {}
    for number, (name, prior) in enumerate(PROCESS_EXPERTS.items()):
        own, layout = own_points(prior, points), ParameterLayout(prior, windows, len(lessons.tags))
        moves = moves_within(_WORK / len(PROCESS_EXPERTS), *own.features.shape)
        start, old = Chain(np.zeros(layout.size), np.ones(len(y), np.float32)), []
        if memory.windows == windows and (last := memory.chains.get(name)):
            start = Chain(
                _carried(last, memory.tags, lessons.tags, layout), tails_now(last.tails), last.skew, last.step
            )
            if memory.tags == lessons.tags and known.sum() > len(y) / 2:
                old = [replace(draw, tails=tails_now(draw.tails)) for draw in last.draws]
        walk = Walk(start, layout, own, y, lessons.filled, np.random.default_rng([seed, number]))
        if old and fresh.any():
            draws = [replace(draw, tails=draw.tails[known]) for draw in old[-_DRAWS_JUDGED:]]
            if (before := GaussianProcess(draws, own[known], y[known], walk.blur[known])).parts:
                foretold[name] = lessons.own_levels[fresh] + scale.back(before.means(own[fresh]).mean(axis=0))
        # Among many labels one more hardly moves the settings, so a long buffer's few moves are pooled over fits.
        pool = _DRAWS if len(y) > _FEW_LABELS else 2 * _DRAWS
        if not old or known.sum() < _MOSTLY * len(y):
            chain = walk.run(max(moves, _FRESH_MOVES), pool)
        else:
            chain = walk.run(moves, min(max(moves // 2, 2), pool))
            chain.draws = [*old, *chain.draws][-pool:]
        experts[name], chains[name] = (
            GaussianProcess(chain.draws, own, y, walk.blur),
            replace(chain, draws=chain.draws[-_DRAWS:]),
        )
    record = memory.record.extended(lessons.serials[fresh], foretold if len(foretold) == len(experts) else {})
    shares = dict(zip(experts, blend_shares(record.errors(list(experts), lessons)).tolist()))
    teacher = Teacher(experts, shares)
    return teacher, TeacherMemory(lessons.tags, windows, lessons.serials, chains, record)


def _carried(chain: Chain, old_tags: tuple[str, ...], tags: tuple[str, ...], layout: ParameterLayout) -> Floats:
    """The chain's position for another set of tags. A new tag starts at its prior's centre."""
    by_tag = dict(zip(old_tags, chain.position[layout.shared :].reshape(len(old_tags), -1)))
    blank = np.zeros(1 + layout.windows)
    return np.concatenate([chain.position[: layout.shared], *(by_tag.get(tag, blank) for tag in tags)])
