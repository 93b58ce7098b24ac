"""A linear model of how tags behave together, and what it leaves unexplained in a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.stored import stored

LARGEST_GROUP = 64
FLOOR = 1e-5  # added to variances of 1, so that copies of a tag and exact sums stay solvable
RIDGE = 1e-3  # no tag is trusted to follow the others to within less than this share of its variance
LAG_RIDGE, WHITENING_FLOOR = 0.03, 1e-2
LEAST_READINGS, LEAST_SHARE = 20, 0.2  # that a tag needs in order to be watched
BROAD = 5  # a direction in which normal rows spread over this many times the noise runs between operating points
_LINKS = 11  # of a tag, that are tried when groups are formed
_KEPT_PATTERNS = 8  # of missing tags


class Residuals(NamedTuple):
    """The errors in a window of rows, [row, tag]. All but the level start at its third row."""

    level: Floats  # in standard deviations, with missing readings inferred
    relation: Floats  # from what the other tags of its group imply, in deviations of that error
    others: Floats  # the mean square distance of those others from normal, about 1
    # [row, 2, tag]: from what the last step implies, which no offset can change, and from what the last two rows
    # imply. Both are whitened so that each column is still one tag.
    innovation: Floats
    relation_doubt: Floats | float = 0  # the variance that inferred readings add
    innovation_doubt: Floats | float = 0


@stored("fault_relations")
@dataclass
class Relations:
    """The model of one group of tags, in standard deviations. Groups are bounded, so cost is linear in the tags."""

    first: int  # column
    precision: Floats  # [tag, tag]
    dynamics: Floats  # [lag and tag, innovation and tag]: from this row and the two before it

    @classmethod
    def fit(cls, first: int, lagged: Floats, whole: Mask, least_variance: Floats) -> "Relations":
        """From each centred row beside the two before it. `whole` marks the rows for which those are real."""
        precision = precision_of(lagged[:, : len(least_variance)], least_variance)
        return cls(first, precision, _fit_dynamics(lagged[whole], least_variance))

    @cached_property
    def columns(self) -> slice:
        return slice(self.first, self.first + len(self.precision))

    @cached_property
    def noise(self) -> Floats:
        """[tag]: the standard deviation that the others leave."""
        return self.precision.diagonal() ** -0.5

    @property
    def gains(self) -> Floats:
        """[innovation, tag]: how far a tag's own reading moves its innovation."""
        size = len(self.precision)
        return self.dynamics[:size].reshape(size, 2, size).diagonal(axis1=0, axis2=2)

    @cached_property
    def witnessed(self) -> Mask:
        """The tags of whose variance the others explain over half, even with any one of those gone."""
        partial = (self.precision * np.outer(self.noise, self.noise)) ** 2
        np.fill_diagonal(partial, 0)
        return self.noise**2 / (1 - partial.max(axis=1)) < 0.5

    @cached_property
    def tight(self) -> Floats:
        """Takes from a deviation the part that moving between operating points does not explain."""
        stiffness = BROAD**2 * self.precision * np.outer(self.noise, self.noise)
        return np.linalg.solve(np.eye(len(stiffness)) + stiffness, stiffness) * self.noise / self.noise[:, None]

    @cached_property
    def _inferences(self) -> dict[bytes, tuple[Ints, Floats, Floats]]:
        return {}

    def errors(self, lagged: Floats) -> tuple[Floats, Floats, Floats]:
        """Relation, others and innovation, as in `Residuals`. From each whole row beside the two before it."""
        size = len(self.precision)
        level = lagged[:, :size]
        pull = level.dot(self.precision)
        relation = pull * self.noise
        # Leaving a tag out takes its squared relation off the Mahalanobis distance.
        distance = np.add.reduce(pull * level, axis=1, keepdims=True)
        return (
            relation,
            (distance - np.square(relation)) / max(size - 1, 1),
            lagged.dot(self.dynamics).reshape(-1, 2, size),
        )

    def residuals(self, window: Floats, has_gaps: bool) -> Residuals:
        level = window[:, self.columns]
        if not has_gaps:
            return Residuals(level, *self.errors(with_lags(level)))
        level, doubt = fill_missing(level, self.precision, self._inferences)
        relation_doubt = doubt[2:] @ np.square(self.precision * self.noise)
        innovation_doubt = (with_lags(doubt) @ np.square(self.dynamics)).reshape(len(relation_doubt), 2, -1)
        return Residuals(level, *self.errors(with_lags(level)), relation_doubt, innovation_doubt)

    def inferred(self, level: Floats) -> Floats:
        """Deviations from any normal row, with what the other tags imply in place of each NaN."""
        return fill_missing(level, self.precision, self._inferences)[0]


def residuals_of(groups: list[Relations], window: Floats, has_gaps: bool) -> Residuals:
    parts = [group.residuals(window, has_gaps) for group in groups]
    if len(parts) == 1:
        return parts[0]
    return Residuals(*(np.concatenate(fields, axis=-1) if np.ndim(fields[0]) else 0 for fields in zip(*parts)))  # type: ignore[arg-type]


def with_lags(rows: Floats) -> Floats:
    """Each row from the third on, beside the two before it."""
    return np.concatenate((rows[2:], rows[1:-1], rows[:-2]), axis=1)


def usable_columns(values: Floats) -> Ints:
    """The tags that are read often enough, and that move."""
    readings = (~np.isnan(values)).sum(axis=0)
    moves = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    return np.flatnonzero(moves & (readings >= max(LEAST_READINGS, LEAST_SHARE * len(values))))


def group_columns(scaled: Floats) -> list[Ints]:
    """Join the most correlated tags first, as long as their group stays within the size."""
    count = scaled.shape[1]
    if count <= LARGEST_GROUP:
        return [np.arange(count)]
    filled = np.nan_to_num(scaled)
    likeness = np.abs(filled.T @ filled)
    others = np.argsort(-likeness, axis=1, kind="stable")[:, :_LINKS].ravel()
    tags = np.repeat(np.arange(count), _LINKS)
    groups = [[column] for column in range(count)]  # by tag; tags of one group share a list
    for pair in np.argsort(-likeness[tags, others], kind="stable"):
        one, other = groups[tags[pair]], groups[others[pair]]
        if one is not other and len(one) + len(other) <= LARGEST_GROUP:
            one += other
            for column in other:
                groups[column] = one
    packed: list[list[int]] = []
    for group in sorted({group[0]: group for group in groups}.values(), key=len, reverse=True):
        if room := next((part for part in packed if len(part) + len(group) <= LARGEST_GROUP), None):
            room += group
        else:
            packed.append(group)
    return [np.sort(group) for group in packed]


def covariance_of(centred: Floats) -> Floats:
    return centred.T @ centred / len(centred) + FLOOR * np.eye(centred.shape[1])


def precision_of(centred: Floats, least_variance: Floats) -> Floats:
    """With few rows for its tags, a covariance holds relations that are mere chance, and so it is shrunk."""
    covariance, (rows, size) = covariance_of(centred), centred.shape
    return np.linalg.inv(
        covariance + np.diag(covariance.diagonal() * (RIDGE + 0.3 * (size / rows) ** 2) + least_variance)
    )


def complete(scaled: Floats) -> Floats:
    """With each missing reading guessed from the other tags, by a few rounds of expectation maximisation."""
    filled, doubt = np.nan_to_num(scaled), np.isnan(scaled).mean(axis=0)
    for _ in range(3 if doubt.any() else 0):
        mean = filled.mean(axis=0)
        level, variances = fill_missing(scaled - mean, np.linalg.inv(covariance_of(filled - mean) + np.diag(doubt)), {})
        filled, doubt = level + mean, variances.mean(axis=0)
    return filled


def fill_missing(
    level: Floats, precision: Floats, known: dict[bytes, tuple[Ints, Floats, Floats]]
) -> tuple[Floats, Floats]:
    """Put in what the other tags imply for each NaN. Also gives the variance of those guesses.

    `known` keeps the sums for the last patterns of missing tags, as a dead tag makes the same one on every row.
    """
    missing = np.isnan(level)
    level, doubt = np.where(missing, 0, level), np.zeros(level.shape)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[row].tobytes(), []).append(row)
    for pattern, members in patterns.items():
        if pattern not in known:
            if len(known) >= _KEPT_PATTERNS:
                del known[next(iter(known))]
            gone: Ints = np.flatnonzero(missing[members[0]])
            spread = np.linalg.inv(precision[gone[:, None], gone])
            known[pattern] = gone, -precision[:, gone] @ spread, spread.diagonal().copy()
        (gone, weights, variances), rows = known[pattern], np.array(members)
        level[rows[:, None], gone], doubt[rows[:, None], gone] = level[rows] @ weights, variances
    return level, doubt


def _fit_dynamics(lagged: Floats, least_variance: Floats) -> Floats:
    """Ridge regressions of each step: on the last step alone, and on the last level too.

    Their errors are whitened by ZCA. With too few rows, nothing is ever an innovation.
    """
    size = len(least_variance)
    if len(lagged) < LEAST_READINGS:
        return np.zeros((3 * size, 2 * size))
    step, last_level, last_step = np.split(np.kron([[1, 0, 0], [-1, 1, 1], [0, 0, -1]], np.eye(size)), 3, axis=1)
    moments, floor, parts = covariance_of(lagged), WHITENING_FLOOR + (size / len(lagged)) ** 4, []
    for past in (last_step, np.hstack([last_level, last_step])):
        weighted = past.T @ moments
        among = weighted @ past
        errors = step - past @ np.linalg.solve(among + LAG_RIDGE * np.diag(among.diagonal()), weighted @ step)
        covariance = errors.T @ moments @ errors + np.diag(least_variance)
        sizes = np.sqrt(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
        parts.append(errors / sizes @ (axes / np.sqrt(np.maximum(variances, 0) + floor)) @ axes.T)
    return np.hstack(parts)
