"""What each rival predicted for real labels before they arrived, and what follows from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.selection import winner
from plantwatch.models.soft.training_set import TrainingSet
from plantwatch.models.stored import stored

REMEMBERED = 80  # labels
_WORST = 3.0  # times the typical error; a label that all rivals miss by more says little about any
_TEMPER = 0.4  # of the Bayesian evidence: rivals err alike and none is the truth, so the full amount overreacts
_EVEN_SHARE = 0.1  # is spread evenly, whatever the record


@stored("track_record")
@dataclass
class TrackRecord:
    """Rivals' latest predictions. They are not kept as errors, so a corrected or withdrawn label needs no undoing."""

    serials: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    predicted: dict[str, Floats] = field(default_factory=dict)

    def extended(self, serials: Ints, predicted: dict[str, Floats]) -> "TrackRecord":
        if not len(serials) or not predicted:
            return self
        if predicted.keys() != self.predicted.keys():
            return TrackRecord(serials[-REMEMBERED:], {name: new[-REMEMBERED:] for name, new in predicted.items()})
        joined = {name: np.append(self.predicted[name], new)[-REMEMBERED:] for name, new in predicted.items()}
        return TrackRecord(np.append(self.serials, serials)[-REMEMBERED:], joined)

    def errors(self, names: Sequence[str], samples: TrainingSet) -> Floats:
        """[rival, label], on the labels that still stand. Empty unless all these rivals have been judged."""
        if not set(names) <= self.predicted.keys():
            return np.zeros((len(names), 0))
        _, own, theirs = np.intersect1d(self.serials, samples.serials[samples.exact], return_indices=True)
        return np.array([self.predicted[name][own] for name in names]) - samples.y[samples.exact][theirs]


def _losses(errors: Floats) -> Floats:
    """Squared errors, with each label's scaled down together where even the best rival was far off."""
    squares = errors**2
    limit = _WORST**2 * squares.mean() + 1e-300
    return squares * (limit / np.maximum(squares.min(axis=0), limit)) + 1e-300


def blend_shares(errors: Floats) -> Floats:
    rivals, labels = errors.shape
    if not labels:
        return np.full(rivals, 1 / rivals)
    loss = _losses(errors).mean(axis=1)
    odds = (loss.min() / loss) ** (_TEMPER * labels / 2)
    return _EVEN_SHARE / rivals + (1 - _EVEN_SHARE) * odds / odds.sum()


def leader(errors: Floats) -> int:
    """The first rival, unless another has beaten it convincingly."""
    return winner(_losses(errors)) if errors.shape[1] else 0
