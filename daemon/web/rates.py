"""How fast each source's records have been arriving."""

import time
from collections import deque
from collections.abc import Mapping
from itertools import pairwise

from plantwatch.daemon.service.hub import SourceActivity

STEP = 15  # seconds
STEPS = 120
RECENT_STEPS = 20  # that the present rate is taken over


class Rates:
    def __init__(self, sources: Mapping[str, SourceActivity]) -> None:
        self._sources = sources
        self._counts: deque[tuple[float, dict[str, int]]] = deque([self._count()], maxlen=STEPS + 1)

    def sample(self) -> None:
        """Call it often; it notes the counts once a step."""
        if time.monotonic() - self._counts[-1][0] >= STEP:
            self._counts.append(self._count())

    def per_minute(self, source: str) -> float:
        (then, before), (now, counts) = list(self._counts)[-RECENT_STEPS:][0], self._count()
        return 60 * (counts[source] - before[source]) / max(now - then, 1)

    def history(self, source: str) -> list[float]:
        """Records a minute in each step, oldest first."""
        steps = pairwise(list(self._counts))
        return [60 * (counts[source] - before[source]) / (now - then) for (then, before), (now, counts) in steps]

    def _count(self) -> tuple[float, dict[str, int]]:
        return time.monotonic(), {name: activity.records for name, activity in self._sources.items()}
