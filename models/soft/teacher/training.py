"""Bring a soft sensor's teacher up to date with its lessons."""

from dataclasses import dataclass, field, replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.soft.lessons import Lessons
from plantwatch.models.soft.record import TrackRecord, blend_shares
from plantwatch.models.soft.teacher.chain import LEAPS, Chain, Walk
from plantwatch.models.soft.teacher.experts import Expert, Teacher
from plantwatch.models.soft.teacher.kernel import Layout, Points
from plantwatch.models.soft.teacher.priors import PROCESS_EXPERTS, Prior
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored

_WORK = 0.25  # CPU-seconds of sampling in a fit, by `moves_within`
_FEWEST_MOVES, _MOST_MOVES = 6, 50
_DRAWS_KEPT = 3  # of each expert until the next fit, to judge it by
_FRESH_START = 3  # times the usual moves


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
    evaluation = 9e-5 + labels**2 * (1.2e-8 + 5e-11 * (features + labels))
    return int(np.clip(seconds / (evaluation * (LEAPS + 1)), _FEWEST_MOVES, _MOST_MOVES))


def own_points(prior: Prior, points: Points) -> Points:
    levels = points.features.shape[1] // 2
    return points if prior.moves is not None else replace(points, features=points.features[:, :levels].copy())


def train_teacher(
    memory: TeacherMemory, lessons: Lessons, points: Points, scale: Warp, seed: int
) -> tuple[Teacher, TeacherMemory]:
    """`points` hold levels and moves. `scale` standardises the target."""
    y = scale.forward(lessons.y)
    windows, known = len(lessons.edges) - 1, np.isin(lessons.serials, memory.serials)
    place = {serial: index for index, serial in enumerate(memory.serials.tolist())}
    earlier = np.array([place[serial] for serial in lessons.serials[known].tolist()], dtype=int)
    fresh = lessons.serials > memory.serials.max(initial=-1)
    comparable = memory.tags == lessons.tags and memory.windows == windows and known.sum() > 2 and fresh.any()
    experts, chains, foretold = {}, {}, {}
    for number, (name, prior) in enumerate(PROCESS_EXPERTS.items()):
        own, layout = own_points(prior, points), Layout(prior, windows, len(lessons.tags))
        moves = moves_within(_WORK / len(PROCESS_EXPERTS), *own.features.shape)
        start = Chain(np.zeros(layout.size), np.ones(len(y), np.float32))
        last = memory.chains.get(name) if memory.windows == windows else None
        if last:
            start.position, start.skew, start.step = (
                _carried(last, memory.tags, lessons.tags, layout),
                last.skew,
                last.step,
            )
            start.tails[known] = last.tails[earlier]
        if not last or known.sum() < len(y) / 2:
            moves *= _FRESH_START
        walk = Walk(start, layout, own, y, lessons.filled, np.random.default_rng([seed, number]))
        if last and comparable:
            draws = [replace(draw, tails=draw.tails[earlier]) for draw in last.draws]
            before = Expert(draws, own[known], y[known], walk.blur[known])
            if before.parts:
                foretold[name] = scale.back(before.means(own[fresh]).mean(axis=0))
        chain = walk.run(moves, kept=max(moves // 3, 5) if moves < _MOST_MOVES else _MOST_MOVES // 3)
        experts[name] = Expert(chain.draws, own, y, walk.blur)
        chains[name] = replace(chain, draws=chain.draws[::-1][:: max(len(chain.draws) // _DRAWS_KEPT, 1)][:_DRAWS_KEPT])
    record = memory.record.extended(lessons.serials[fresh], foretold if len(foretold) == len(experts) else {})
    shares = dict(zip(experts, blend_shares(record.errors(list(experts), lessons)).tolist()))
    teacher = Teacher(experts, shares, {name: prior.tails for name, prior in PROCESS_EXPERTS.items()})
    return teacher, TeacherMemory(lessons.tags, windows, lessons.serials, chains, record)


def _carried(chain: Chain, old_tags: tuple[str, ...], tags: tuple[str, ...], layout: Layout) -> Floats:
    """The chain's position for another set of tags. A new tag starts at its prior's centre."""
    by_tag = dict(zip(old_tags, chain.position[layout.shared :].reshape(len(old_tags), -1)))
    blank = np.zeros(1 + layout.windows)
    return np.concatenate([chain.position[: layout.shared], *(by_tag.get(tag, blank) for tag in tags)])
