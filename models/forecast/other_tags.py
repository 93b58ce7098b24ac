"""Which other tags, such as measured weather and neighbouring meters, are kept beside the load."""

from dataclasses import dataclass, field, replace

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.forecast.meter import LARGEST
from plantwatch.models.forecast.series import LoadHistory
from plantwatch.models.stored import stored

MOST_OTHER_TAGS = 16
_TRIAL_SLOTS = 48, 2016  # the fewest and the most
_TRIAL_CELLS = 250_000
_MARGIN = 2.0  # standard errors by which a tag must beat one in use, which has the longer history


@stored("load_tag_trial")
@dataclass
class TagTrial:
    """Every other tag's latest readings, while there are more tags than the history has room for."""

    tags: tuple[str, ...] = ()  # all that have been seen, in order of appearance
    values: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # [slot, tag], up to the last slot

    @property
    def needed(self) -> bool:
        return len(self.tags) > MOST_OTHER_TAGS

    def meet(self, tags: tuple[str, ...], history: LoadHistory) -> LoadHistory:
        """Note these tags. Returns the history with a column for each new one that there is room for."""
        known = set(self.tags)
        if not (new := tuple(tag for tag in tags if tag not in known)):
            return history
        self.tags += new
        if self.needed:
            values = self.values if self.values.shape[1] else history.others[-self._room :]
            self.values = _widened(values, len(self.tags))
        kept = (*history.tags, *new)[:MOST_OTHER_TAGS]
        return replace(history, tags=kept, others=_widened(history.others, len(kept)))

    def values_of(self, tags: tuple[str, ...], values: Floats) -> Floats:
        """[row, tag] values, with a column for each tag that has been met instead."""
        columns = {tag: index for index, tag in enumerate(tags)}
        values = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)[
            :, [columns.get(tag, -1) for tag in self.tags]
        ]
        return np.where(np.abs(values) < LARGEST, values, np.nan)

    def kept(self, values: Floats, history: LoadHistory) -> Floats:
        """The columns of `values_of` that the history has."""
        return values[:, [self.tags.index(tag) for tag in history.tags]]

    def add(self, values: Floats) -> None:
        self.values = np.concatenate([self.values, values], dtype=np.float32)[-self._room :]

    def choose(self, history: LoadHistory, leads: Ints) -> LoadHistory:
        """The history with the tags that say most about what the backbone goes on to miss."""
        count = min(len(self.values), len(history))
        if not self.needed or count < 2:
            return history
        values, kept, others = self.values[-count:], list(history.tags), history.others.copy()
        scores = dict(zip(self.tags, _scores(values, history[-count:], leads).tolist()))
        weakest = sorted(range(len(kept)), key=lambda column: scores[kept[column]])
        for column, tag in zip(
            weakest, sorted((tag for tag in self.tags if tag not in kept), key=lambda t: -scores[t])
        ):
            if scores[tag] > scores[kept[column]] + _MARGIN:
                kept[column], others[:, column] = tag, np.nan
                others[-count:, column] = values[:, self.tags.index(tag)]
        return replace(history, tags=tuple(kept), others=others)

    @property
    def _room(self) -> int:
        return min(max(_TRIAL_CELLS // len(self.tags), _TRIAL_SLOTS[0]), _TRIAL_SLOTS[1])


def _widened(values: Floats, width: int) -> Floats:
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)


def _scores(values: Floats, history: LoadHistory, leads: Ints) -> Floats:
    """For each tag: the strongest link of its value or its change with the misses at any lead, in standard errors."""
    known, values = values == values, values.astype(np.float64)
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1))
    changes, scores = np.nan_to_num(np.diff(values, axis=0, prepend=values[:1])), np.zeros(values.shape[1])
    for index, lead in enumerate(leads[leads < len(values)].tolist()):
        real = history.seen[lead:] & history.seen[:-lead]
        misses = (history.load[lead:] - history.backbone[:-lead, index]).astype(np.float64) * real
        limit = 2 * np.abs(misses).mean()
        misses = np.clip(misses, -limit, limit)
        misses -= misses.mean()
        for x in (centred[:-lead], changes[:-lead]):
            # Misses at a lead of n slots overlap, so there are about 1/n as many independent ones.
            spread = np.sqrt(lead * (misses**2 @ x**2))
            scores = np.maximum(scores, np.abs(misses @ x) / np.where(spread > 0, spread, np.inf))
    return scores
