"""Merge the partitions and files of sources into one stream, in time order."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, TypeAlias

from plantwatch.connectors.records import Record
from plantwatch.daemon.ingest.clock_guard import ClockGuard
from plantwatch.models.stored import stored

PartitionKey: TypeAlias = tuple[str, int]  # a source, and one of its partitions or files
Runs: TypeAlias = list[tuple[str, list[Record]]]  # stretches of one source's records

ENOUGH_QUEUED = 2_000
MOST_QUEUED = 200_000  # a lane whose time stands still for this many records no longer holds the merge back


@stored("lane")
@dataclass
class PartitionQueue:
    decoder_memory: dict[str, Any] = field(default_factory=dict)
    guard: ClockGuard = field(default_factory=ClockGuard)
    queue: list[Record] = field(default_factory=list)

    def first_offset(self) -> int | None:
        """Of the records that have been read, but have yet to reach a monitor."""
        heads = [records[0].offset for records in (self.queue, *self.guard.held.values()) if records]
        return min(heads, default=None)


def hungry(lanes: dict[PartitionKey, PartitionQueue]) -> set[PartitionKey]:
    """The lanes to read from next: those that run low, and the one that the others wait for."""
    wanted = {key for key, lane in lanes.items() if len(lane.queue) < ENOUGH_QUEUED}
    if len(lanes) > 1:
        reach = {key: max(record.time for record in lane.queue) for key, lane in lanes.items() if key not in wanted}
        wanted |= {key for key, time in reach.items() if time == lanes[key].queue[0].time}
    return wanted


def take(lanes: dict[PartitionKey, PartitionQueue], ended: Collection[PartitionKey], limit: int) -> Runs:
    """Up to `limit` records that no unread one can precede, as runs of one source. Ties go to the earlier lane.

    A lane keeps its own order, so a late record counts as known when the latest before it was.
    """
    if len(lanes) == 1:
        (((source, _), lane),) = lanes.items()
        records, lane.queue = lane.queue[:limit], lane.queue[limit:]
        return [(source, records)] if records else []
    if any(not lane.queue and key not in ended for key, lane in lanes.items()):
        return []
    reached = {key: list(accumulate((record.time for record in lane.queue), max)) for key, lane in lanes.items()}
    horizon = min((t[-1] for key, t in reached.items() if key not in ended and len(t) < MOST_QUEUED), default=None)
    ready: list[tuple[int, PartitionKey, Record]] = []
    for key, times in reached.items():
        count = min(limit, len(times) if horizon is None else bisect_left(times, horizon))
        ready += [(time, key, record) for time, record in zip(times[:count], lanes[key].queue)]
    ready.sort(key=itemgetter(0))
    runs: Runs = []
    for key, run in groupby(ready[:limit], itemgetter(1)):
        records = [record for _, _, record in run]
        del lanes[key].queue[: len(records)]
        if runs and runs[-1][0] == key[0]:
            runs[-1][1].extend(records)
        else:
            runs.append((key[0], records))
    return runs
