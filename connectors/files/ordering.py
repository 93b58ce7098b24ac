"""Put records in time order, in bounded memory."""

import heapq
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO, TypeAlias

import msgspec

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import DAY, Record, Rejected

_RUN_READINGS = 400_000  # sorted in memory at a time, with each record counted as 8 more
_BLOCK_READINGS = 2_000  # of each run, held in memory while merging
_STRAY_DAYS = 300

_Keyed: TypeAlias = tuple[int, int, Record]
_BLOCKS = msgspec.msgpack.Decoder(list[_Keyed])
_LENGTH = struct.Struct("<I")


@dataclass
class Timeline:
    """How a file's times run, from a first pass over them."""

    rises: int = 0
    falls: int = 0
    first: int | None = None
    last: int | None = None
    days: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, times: Iterable[int]) -> "Timeline":
        timeline = cls()
        for time in times:
            if timeline.last is None:
                timeline.first = time
            elif time > timeline.last:
                timeline.rises += 1
            elif time < timeline.last:
                timeline.falls += 1
            timeline.last = time
            timeline.days[time // DAY] += 1
        return timeline

    @property
    def newest_first(self) -> bool:
        return self.falls > self.rises


def follow_on(timelines: list[Timeline]) -> bool:
    """Whether these files, one after another, are already in order."""
    ends = [time for timeline in timelines for time in (timeline.first, timeline.last) if time is not None]
    return not any(timeline.falls for timeline in timelines) and ends == sorted(ends)


def stray_days(timelines: list[Timeline]) -> set[int]:
    """Days with a lone time or two, most of a year from all else in a dense file.

    Once sorted to an end of the file, a mistyped year would look like a real gap.
    """
    days = sum((timeline.days for timeline in timelines), Counter[int]())
    if days.total() < max(10, 4 * len(days)):
        return set()
    groups: list[list[int]] = []
    for day in sorted(days):
        if not groups or day - groups[-1][-1] > _STRAY_DAYS:
            groups.append([])
        groups[-1].append(day)
    return {day for group in groups if sum(days[day] for day in group) <= 2 for day in group}


def in_time_order(items: Iterable[Record | Rejected], newest_first: bool) -> Iterator[Record | Rejected]:
    """Records of one time keep the order in which they were written. Rejects come first."""
    run: list[_Keyed] = []
    size, runs, spool = 0, [], None
    try:
        for place, item in enumerate(items):
            if isinstance(item, Rejected):
                yield item
                continue
            run.append((item.time, -place if newest_first else place, item))
            size += len(item.values) + 8
            if size >= _RUN_READINGS:
                spool = spool or TemporaryFile()  # noqa: SIM115
                runs.append(_write_run(spool, sorted(run), max(1, len(run) * _BLOCK_READINGS // size)))
                run, size = [], 0
        yield from map(itemgetter(2), heapq.merge(*runs, sorted(run)))
    except OSError as error:
        raise UserError(f"cannot sort a large file in the temporary folder (TMPDIR): {error.strerror}") from None
    finally:
        if spool:
            spool.close()


def _write_run(spool: IO[bytes], run: list[_Keyed], block: int) -> Iterator[_Keyed]:
    start = spool.tell()
    for index in range(0, len(run), block):
        data = msgspec.msgpack.encode(run[index : index + block])
        spool.write(_LENGTH.pack(len(data)) + data)
    return _read_run(spool, start, spool.tell())


def _read_run(spool: IO[bytes], position: int, end: int) -> Iterator[_Keyed]:
    while position < end:
        spool.seek(position)
        (length,) = _LENGTH.unpack(spool.read(_LENGTH.size))
        position += _LENGTH.size + length
        yield from _BLOCKS.decode(spool.read(length))
