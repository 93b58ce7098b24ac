"""From labelled rows to a fault model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.detection.detector import Signs
from plantwatch.models.fault.detection.fitting import usable_columns
from plantwatch.models.fault.detection.limits import fit_detector
from plantwatch.models.fault.detection.screening import without_glitches
from plantwatch.models.fault.model import LIMIT, FaultModel
from plantwatch.models.fault.naming.matched_filters import capped, fit_lookout
from plantwatch.models.fault.naming.recipes import Example, Naming, NamingRecipe, fit_naming
from plantwatch.models.fault.naming.symptoms import Symptoms, smoothed

LEAST_ALARMED = 3  # rows; with fewer, the whole episode stands for its fault


class NormalRows(NamedTuple):
    values: Floats
    follows: Mask
    excused: Mask  # they raised an alarm, and someone has said that it was false


class FaultRows(NamedTuple):
    """What is kept of one labelled episode."""

    fault: str
    values: Floats
    follows: Mask
    length: int  # of the whole episode, in rows


@dataclass
class Trained:
    model: FaultModel
    columns: Ints  # those that it watches
    naming: Naming | None = None
    caught: dict[str, float] = field(default_factory=dict)  # by fault: the share of its rows that the detector sees


def train(
    tags: Sequence[str], normal: NormalRows, episodes: Sequence[FaultRows], recipes: Sequence[NamingRecipe]
) -> Trained | None:
    """None if no tag is read often enough and moves. `episodes` are in the order in which they happened."""
    values = without_glitches(normal.values, normal.excused)
    if not len(columns := usable_columns(values)):
        return None
    glitchy = float((np.isnan(values) != np.isnan(normal.values)).any(axis=1).mean())
    detector, held_out = fit_detector(values[:, columns], normal.follows, normal.excused, glitchy)
    symptoms = Symptoms.fit(held_out, detector.limit("still"))
    watched, no_lookouts = tuple(tags[column] for column in columns), np.empty((len(detector.rates), 0))
    model = FaultModel(watched, detector, symptoms, no_lookouts, np.empty(0, int), normal_rows=len(values))
    trained = Trained(model, columns)
    if episodes:
        episodes = [episode._replace(values=episode.values[:, columns]) for episode in episodes]
        _learn_faults(trained, held_out, episodes, recipes)
    return trained


def _learn_faults(
    trained: Trained, normal: Signs, episodes: Sequence[FaultRows], recipes: Sequence[NamingRecipe]
) -> None:
    model = trained.model
    examples, pressures, missed = [], [], []
    for fault, values, follows, length in episodes:
        assessment = model.assess(model.new_tracker(), values, follows)
        alarmed = assessment.pressure > LIMIT
        shown = np.flatnonzero(alarmed) if alarmed.sum() >= LEAST_ALARMED else np.arange(len(values))
        examples.append(Example(fault, assessment.patterns(shown), length * len(shown) / len(values)))
        pressures.append(capped(model.detector.pressures(model.signs(model.new_tracker(), values, follows))))
        missed.append(~alarmed)
    calm = model.symptoms.patterns(smoothed(model.symptoms.of(normal), np.ones(len(normal.level), bool)))
    trained.naming = naming = fit_naming(examples, calm, recipes)

    lookouts, usual = {}, capped(model.detector.pressures(normal))
    for number, fault in enumerate(naming.namer.names):
        own = [index for index, episode in enumerate(episodes) if episode.fault == fault]
        rows, misses = np.vstack([pressures[index] for index in own]), np.concatenate([missed[index] for index in own])
        trained.caught[fault] = round(1 - float(misses.mean()), 3)
        if (weights := fit_lookout(rows, misses, usual, model.detector.margin)) is not None:
            lookouts[number] = weights
    trained.model = FaultModel(
        model.tags,
        model.detector,
        model.symptoms,
        np.column_stack([model.lookouts, *lookouts.values()]),
        np.array(list(lookouts), int),
        naming.namer,
        model.normal_rows,
        picture=naming.picture,
    )
