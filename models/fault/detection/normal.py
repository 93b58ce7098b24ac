"""A model of normal operation, and what it leaves unexplained in a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.series import previous
from plantwatch.models.stored import stored

FARTHEST = 1e6  # standard deviations; a wilder reading says no more, and its square must stay finite
EXTRAPOLATION = 0.003  # the autoregression's added variance for each squared deviation of the row it starts from
# The plant is on the move when this share of its tags, of at least so many, change at this multiple of their pace.
MOVERS, LEAST_TAGS, HASTE = 0.4, 5, 2
BROAD = 5  # a direction in which normal rows spread over this many times the noise runs between operating points


@dataclass(slots=True)
class Residuals:
    """Each is [row, tag], and zero where the reading is missing."""

    level: Floats  # from the tag's normal mean, in its standard deviations
    relation: Floats  # from what a few related tags imply, discounted where those are unusual themselves
    misfit: Floats  # from what all the other tags of its group imply
    innovation: Floats  # from what the last two rows imply, whitened so that each column is still one tag
    step: Floats  # since the last row; NaN where there is no telling
    jolt: Floats  # the size of the change in the step, which a ramp lacks; NaN likewise
    distance: Floats  # the tag's share of the row's squared Mahalanobis distance
    present: Mask

    def __getitem__(self, rows: slice | Ints | Mask) -> "Residuals":
        return Residuals(*(getattr(self, name)[rows] for name in self.__slots__))

    def __setitem__(self, rows: Mask, other: "Residuals") -> None:
        for name in self.__slots__:
            getattr(self, name)[rows] = getattr(other, name)

    @staticmethod
    def join(parts: list["Residuals"]) -> "Residuals":
        return Residuals(*(np.concatenate([getattr(part, name) for part in parts]) for name in Residuals.__slots__))


@stored("fault_tag_group")
@dataclass
class Group:
    """Tags that are modelled together. Groups are of bounded size, so the cost grows only linearly with the tags."""

    columns: Ints
    mean: Floats
    precision: Floats  # [tag, tag]
    parents: Ints  # [tag, place]: the tags that explain it
    weights: Floats  # [tag, place]; zero in an unused place
    noise: Floats  # [tag]: the standard deviation that they leave
    reach: Floats  # [tag, place, place]: whitens the parents, so that their length is 1 on a typical row
    pace: Floats  # [tag]: its mean change over two rows
    dynamics: Floats  # [lag and tag, tag]: from this row and the last ones to the innovation

    @cached_property
    def _relations(self) -> Floats:
        matrix = np.eye(len(self.columns))
        np.subtract.at(matrix, (self.parents, np.arange(len(matrix))[:, None]), self.weights)
        return matrix

    def residuals(self, scaled: Floats, before: Ints) -> tuple[Floats, ...]:
        """Level, relation, misfit, innovation and distance. `before` gives each row's previous one."""
        level, doubt = fill_missing(scaled - self.mean, self.precision)
        leverage = np.square(level[:, self.parents].transpose(1, 0, 2) @ self.reach).sum(axis=2).T
        relation = level @ self._relations / np.sqrt(1 + leverage)
        pull = level @ self.precision
        innovation = with_lags(level, before) @ self.dynamics
        innovation /= np.sqrt(1 + EXTRAPOLATION * np.square(level[before]).sum(axis=1, keepdims=True))
        if len(self.pace) >= LEAST_TAGS:
            # Relations hold at rest. While many tags are on the move, each arrives in its own time.
            paces = np.sort(np.abs(level - level[before[before]]) / self.pace)
            haste = np.maximum(paces[:, int(len(self.pace) * (1 - MOVERS)), None] / HASTE, 1)
            relation, innovation = relation / haste, innovation / haste
        if doubt is not None:  # what rests on a guessed reading counts for less
            relation /= np.sqrt(1 + doubt @ np.square(self._relations / self.noise))
            innovation /= np.sqrt(1 + with_lags(doubt, before) @ np.square(self.dynamics))
        return level, relation, pull / np.sqrt(self.precision.diagonal()), innovation, pull * level

    def tight_part(self, level: Floats) -> Floats:
        """The part of a deviation that moving between operating points does not explain."""
        stiffness = BROAD**2 * self.precision * np.outer(self.noise, self.noise)
        return self.noise * np.linalg.solve(np.eye(len(level)) + stiffness, stiffness @ (level / self.noise))


@stored("fault_normal_model")
@dataclass
class NormalModel:
    centre: Floats
    scale: Floats
    groups: list[Group]

    @cached_property
    def vouched_for(self) -> Mask:
        """The tags of whose variance others explain more than half."""
        explained = np.empty(len(self.centre), bool)
        for group in self.groups:
            explained[group.columns] = group.noise**2 < 0.5
        return explained

    def residuals(self, values: Floats, follows: Mask) -> Residuals:
        scaled = standardise(values, self.centre, self.scale)
        before, present = previous(follows), ~np.isnan(scaled)
        parts = np.empty((5, *scaled.shape))
        for group in self.groups:
            parts[:, :, group.columns] = group.residuals(scaled[:, group.columns], before)
        step = scaled - scaled[before]
        step[before == np.arange(len(before))] = np.nan
        level, relation, misfit, innovation, distance = parts * present
        innovation[~has_lags(before)] = 0
        return Residuals(level, relation, misfit, innovation, step, np.abs(step - step[before]), distance, present)

    def offset(self, reading: Floats, most: float = np.inf) -> Floats:
        """How far one typical row is from normal operation, in each tag's own unit; at `most` so many noises."""
        scaled, offset = standardise(reading, self.centre, self.scale), np.zeros(len(reading))
        for group in self.groups:
            level, _ = fill_missing(scaled[None, group.columns] - group.mean, group.precision)
            offset[group.columns] = np.clip(group.tight_part(level[0]), -most * group.noise, most * group.noise)
        return np.where(np.isnan(reading), 0, offset * self.scale)


def standardise(values: Floats, centre: Floats, scale: Floats) -> Floats:
    return np.clip((values - centre) / scale, -FARTHEST, FARTHEST)


def has_lags(before: Ints) -> Mask:
    return before[before] == np.arange(len(before)) - 2


def with_lags(rows: Floats, before: Ints) -> Floats:
    return np.hstack([rows, rows[before], rows[before[before]]])


def fill_missing(level: Floats, precision: Floats) -> tuple[Floats, Floats | None]:
    """Put in what the other tags imply for each NaN. Also gives the variance of those guesses, if there are any."""
    missing = np.isnan(level)
    if not missing.any():
        return level, None
    level, doubt = np.where(missing, 0, level), np.zeros(level.shape)
    patterns: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(missing.any(axis=1)).tolist():
        patterns.setdefault(missing[row].tobytes(), []).append(row)
    for members in patterns.values():
        rows, gone = np.array(members)[:, None], np.flatnonzero(missing[members[0]])
        spread = np.linalg.inv(precision[gone[:, None], gone])
        level[rows, gone] = -level[members] @ precision[:, gone] @ spread
        doubt[rows, gone] = spread.diagonal()
    return level, doubt
