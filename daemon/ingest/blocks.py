"""Gather rows into arrays, and give each monitor its columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from math import nan
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np

from plantwatch.connectors.parsing.names import NameSet
from plantwatch.connectors.records import Value, fold, spelling
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.rows import Rows

_MOST_CHOICES = 10_000


def sort_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """By name, so that neither the order of a file's columns nor that of arrival changes a model."""
    return tuple(sorted(tags, key=lambda tag: (fold(tag), tag)))


@lru_cache(maxsize=1024)
def packing(tags: tuple[str, ...]) -> tuple[Callable[[dict[str, Value]], Any], Callable[..., bytes]]:
    """`pack(*pick(values))` is a row's bytes. It raises unless each of the tags is there, as a number."""
    pick = itemgetter(*tags) if len(tags) > 1 else lambda values: [values[tag] for tag in tags]
    return pick, Struct(f"{len(tags)}d").pack


@dataclass(slots=True)
class Columns:
    """One input's share of a block."""

    tags: tuple[str, ...]
    packed: list[bytes] = field(default_factory=list)
    latest: list[dict[str, Value]] = field(default_factory=list)

    def add(self, values: dict[str, Value], latest: dict[str, Value]) -> None:
        numbers = [value if isinstance(value, float | int) else nan for value in map(values.get, self.tags)]
        self.packed.append(packing(self.tags)[1](*numbers))
        self.latest.append(latest)

    def array(self) -> Floats:
        return np.frombuffer(bytearray().join(self.packed)).reshape(len(self.packed), len(self.tags))


class Block:
    """Consecutive rows of one asset, with the same tags and period."""

    __slots__ = ("joined", "own", "pack", "period", "pick", "times", "width")

    def __init__(self, tags: tuple[str, ...], period: int | None, joined: dict[str, tuple[str, ...]]) -> None:
        self.times: list[int] = []
        self.own, self.period, self.width = Columns(tags), period, len(tags)
        self.joined = {source: Columns(its_tags) for source, its_tags in joined.items()}
        self.pick, self.pack = packing(tags)


class TagSelector:
    """Picks one monitor's columns."""

    def __init__(self, settings: MonitorSettings) -> None:
        self.inputs, self._context = settings.inputs, settings.context_tags
        self._wanted, self._unwanted = NameSet(settings.tags), NameSet(settings.exclude)
        self._required, self._condition = settings.required_tags, settings.condition
        self._choices: dict[tuple[tuple[str, ...], ...], tuple[tuple[str, ...], list[int] | None]] = {}

    def rows(self, block: Block, times: Ints, own: Floats) -> Rows:
        parts = [block.own, *(block.joined[source] for source in self.inputs[1:])]
        available = tuple(part.tags for part in parts)
        if (choice := self._choices.get(available)) is None:
            if len(self._choices) >= _MOST_CHOICES:
                self._choices.clear()
            choice = self._choices[available] = self._choose(available)
        tags, columns = choice
        values = np.hstack([own, *(part.array() for part in parts[1:])]) if len(parts) > 1 else own
        context = {tag: _context(tag, parts) for tag in self._context}
        running = None
        if condition := self._condition:
            running = np.array([condition.holds(reading) for reading in _context(condition.tag, parts)], float)
        values = values if columns is None else values.take(columns, axis=1)
        return Rows(times, tags, values, block.period, context, running)

    def tags(self, available: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
        """Those that the monitor gets, of the tags that each of its inputs has."""
        return self._choose(available)[0]

    def _choose(self, available: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], list[int] | None]:
        """The tags' names, and their columns unless that is all of them in order."""
        places: dict[str, int] = {}
        chosen = set()
        for source, tags in zip(self.inputs, available):
            for tag in tags:
                names = (tag, f"{source}.{tag}")
                name = names[tag in places]  # an earlier input keeps a name that two have
                places[name] = len(places)
                wanted = not self._wanted or any(each in self._wanted for each in names)
                if wanted and not any(each in self._unwanted for each in names):
                    chosen.add(name)
        total = len(places)
        for tag in self._required:  # under the config's spelling, by which the monitor will look for it
            if (found := spelling(places, tag)) is not None:
                places[tag] = places.pop(found)
                chosen = chosen - {found} | {tag}
        tags = sort_tags(chosen)
        columns = [places[tag] for tag in tags]
        return tags, None if columns == list(range(total)) else columns


def _context(tag: str, parts: list[Columns]) -> list[Value]:
    column: list[Value] = []
    found = tag
    for row in zip(*(part.latest for part in parts)):
        for values in row:
            if (key := tag if tag in values else found if found in values else spelling(values, tag)) is not None:
                found = key
                column.append(values[key])
                break
        else:
            column.append(None)
    return column
