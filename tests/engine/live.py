"""An engine that is fed as the daemon feeds it, by a wall clock that the test moves."""

from collections import Counter, defaultdict

import numpy as np

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.commands import Advance, Assign, Receive, Tick
from tests.feeds.senders import message
from tests.support.driving import START, start

NOISE = np.random.default_rng(0)


def telegraf(time, tag, value, host="gateway", key=None, **tags):
    return message(
        {"name": "opc", "tags": {"host": host, **tags}, "fields": {tag: value}, "timestamp": time // 1000}, key
    )


def noisy(second):
    """A reading that tells when it was taken."""
    return second + float(NOISE.uniform(0, 0.01))


class Live:
    """With `live=False` the same messages are history: they have no time of receipt, and nothing ticks."""

    def __init__(self, tables, partitions=1, live=True):
        self.driven, self.live, self.second = start(tables), live, 0
        self.partitions = [*(("dcs", number) for number in range(partitions)), ("lab", 0)]
        self.behind, self._offsets, self._unread = set(), Counter(), defaultdict(list)
        self.answered_at = {}  # the second, by asset and row time
        self.driven.apply(Assign(self.partitions))

    @property
    def now(self):
        return START + self.second * SECOND

    def send(self, *messages, partition=0, source="dcs", stamp=None):
        for one in messages:
            self._unread[source, partition].append(
                one._replace(offset=self._offsets[source, partition], stamp=stamp or self.now)
            )
            self._offsets[source, partition] += 1

    def seconds(self, count):
        """Yields each second, in which the caller sends, and then lets the engine work."""
        for _ in range(count):
            yield self.second
            now, driven = self.now + SECOND // 10 if self.live else None, self.driven
            before, caught_up = len(driven.predictions), [key for key in self.partitions if key not in self.behind]
            for key in self.partitions:
                if self._unread[key]:
                    driven.apply(Receive(key, self._unread.pop(key), now))
            while driven.apply(Advance(caught_up if self.live else [("lab", 0)], 1000, now, wait_for_fits=True)).taken:
                pass
            if self.live:
                driven.apply(Tick(caught_up, now))
            self.answered_at |= {(one["asset"], one["time"]): self.second for one in driven.predictions[before:]}
            self.second += 1

    def finish(self):
        if not self.live:
            self.driven.finish()
        for _ in self.seconds(70 if self.live else 0):
            pass
        return self

    def rows(self, asset=None):
        """What the monitor has of each row, by its second."""
        kept = self.driven.monitors["p", asset].state.rows
        return {(time - START) / SECOND: dict(readings) for time, readings in kept.items()}

    def rejected(self):
        counts = Counter()
        for reject in self.driven.rejects:
            counts[reject["reason"]] += reject["count"]
        return counts

    def problems(self):
        return {problem.kind: problem.message for problem in self.driven.engine.inputs.problems()}
