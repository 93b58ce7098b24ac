"""One fit of a soft sensor: judge the last fit's rivals on the new labels, refit them all, and pick the leader."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.learners import Predictor
from plantwatch.models.selection import FEWEST_TO_JUDGE
from plantwatch.models.soft.explanation import picture, ranked_tags
from plantwatch.models.soft.inputs.scaling import Scaling, choose_tags
from plantwatch.models.soft.model import SoftModel
from plantwatch.models.soft.recipes import Recipe, rivals
from plantwatch.models.soft.record import TrackRecord, leader
from plantwatch.models.soft.student import Distillation
from plantwatch.models.soft.teacher.kernel import Points
from plantwatch.models.soft.teacher.training import TeacherMemory, train_teacher
from plantwatch.models.soft.training_set import TrainingSet
from plantwatch.models.soft.warp import Warp
from plantwatch.models.stored import stored
from plantwatch.models.versions import FitResult

_INSANE = 2.0  # times the error of the plain mean, on the very samples that it was trained on
_FAVOURED = 8  # of the last ranking keep their place when there are too many tags


@stored("soft_carry")
@dataclass
class Carry:
    """What one fit hands to the next."""

    teacher: TeacherMemory = field(default_factory=TeacherMemory)
    model: SoftModel | None = None
    networks: dict[str, Predictor] = field(default_factory=dict)  # by recipe; each can stand in `model`
    record: TrackRecord = field(default_factory=TrackRecord)
    favoured: tuple[str, ...] = ()


def fit(everything: TrainingSet, carry: Carry, augment: str, learner: str) -> FitResult:
    """Its `carry` is the next fit's `Carry`, and the picture of the samples if there is a new one."""
    favoured = np.array([tag in carry.favoured for tag in everything.tags], dtype=bool)
    chosen = choose_tags(everything.means, everything.unlabelled, everything.y, everything.usable, favoured)
    if not len(chosen):
        return FitResult(
            None, "No tag both has readings and varies.", real_samples=len(everything.y), carry=(carry, None)
        )
    lessons, seed = _narrowed(everything, chosen), int(everything.serials.max())
    record = carry.record.extended(*_foretold(carry, everything))
    room, teacher_memory = _classroom(lessons, carry.teacher, seed)
    recipes, plain = rivals(augment, learner)
    networks = room.train(list(dict.fromkeys([*recipes, plain])), np.random.default_rng(seed))
    errors = dict(zip(networks, record.errors(list(networks), lessons)))
    best = recipes[leader(np.array([errors[recipe.name] for recipe in recipes]))]
    model, ranking = room.model(networks[best.name]), ranked_tags(room)
    if not _sane(model, room):
        return FitResult(
            None, "It does not fit its own samples.", best.name, len(lessons.y), best.count, carry=(carry, None)
        )
    evidence = _evidence(errors, best, plain)
    evidence |= {"inputs": ranking, "experts": {name: round(share, 3) for name, share in room.teacher.shares.items()}}
    carry = Carry(teacher_memory, model, networks, record, tuple(entry["tag"] for entry in ranking[:_FAVOURED]))
    why = _why(best == recipes[0], evidence["judged_on"])
    drawn = picture(room, best.sampler, best.count)
    return FitResult(model, why, best.name, len(lessons.y), best.count, evidence, (carry, drawn))


def _narrowed(lessons: TrainingSet, tags: Ints) -> TrainingSet:
    means = lessons.means[:, :, tags].astype(np.float64)
    return replace(
        lessons,
        tags=tuple(lessons.tags[tag] for tag in tags),
        usable=lessons.usable[tags],
        means=means,
        filled=lessons.filled[:, tags],
        unlabelled=lessons.unlabelled[:, :, tags].astype(np.float64),
    )


def _classroom(lessons: TrainingSet, memory: TeacherMemory, seed: int) -> tuple[Distillation, TeacherMemory]:
    scaling = Scaling.of(np.concatenate([lessons.means, lessons.unlabelled]))
    scale = Warp(lessons.spread)
    points = Points(scaling.with_moves(scaling.levels(lessons.means)), lessons.clock(lessons.times), lessons.regimes)
    teacher, memory = train_teacher(memory, lessons, points, scale, seed)
    return Distillation(teacher, lessons, scaling, points, scale), memory


def _foretold(carry: Carry, lessons: TrainingSet) -> tuple[Ints, dict[str, Floats]]:
    """What each of the last fit's networks makes of the samples that have come since."""
    model = carry.model
    if model is None or not np.array_equal(model.edges, lessons.edges) or not set(model.tags) <= set(lessons.tags):
        return lessons.serials[:0], {}
    new = lessons.serials > model.last_serial
    if not new.any():
        return lessons.serials[:0], {}
    means = lessons.means[new][:, :, [lessons.tags.index(tag) for tag in model.tags]]
    asked = means, lessons.times[new], lessons.modes[new]
    return lessons.serials[new], {
        name: replace(model, network=network).estimate_samples(*asked).value for name, network in carry.networks.items()
    }


def _sane(model: SoftModel, room: Distillation) -> bool:
    error = np.mean((model.network.predict(room.see(room.real)) - room.real_targets) ** 2)
    numbers = [model.lens.projection, model.experience.growth, *model.drift.values(), *model.drift_variance.values()]
    return bool(error <= _INSANE**2 * max(room.real_targets.var(), 1)) and all(
        np.isfinite(each).all() for each in numbers
    )


def _evidence(errors: dict[str, Floats], best: Recipe, plain: Recipe) -> dict[str, Any]:
    judged = len(errors[best.name])
    rmse = {name: float(np.sqrt(np.mean(own**2))) for name, own in errors.items() if judged}
    gain = 1 - rmse[best.name] / rmse[plain.name] if judged and rmse[plain.name] else None
    return {
        "judged_on": judged,
        "rmse": {name: float(f"{error:.4g}") for name, error in rmse.items()},
        "virtual_gain": None if gain is None else round(gain, 3),
    }


def _why(is_default: bool, judged: int) -> str:
    if judged < FEWEST_TO_JUDGE:
        return "The default recipe serves until enough lab results have judged the others."
    if is_default:
        return f"No other recipe clearly beat the default on the last {judged} lab results."
    return f"This recipe clearly beat the default on the last {judged} lab results."
