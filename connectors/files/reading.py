"""A source's file, or all that its pattern matches, as records."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

from plantwatch.connectors.errors import DateOrderError, UserError
from plantwatch.connectors.files.calendars import date_order
from plantwatch.connectors.files.grids import GRID_OPENERS, open_grids
from plantwatch.connectors.files.opening import find_files
from plantwatch.connectors.files.ordering import Timeline, follow_on, in_time_order, stray_days
from plantwatch.connectors.files.parts import LINE_SUFFIXES, LinesPart, Part, TablePart
from plantwatch.connectors.files.sending import sendable, unwrap
from plantwatch.connectors.files.sheets import open_sheets
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.owners import TagOwners
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, Message, Record, Rejected

# These are never about one line alone, and a setting settles them.
_STOPPING = ("ambiguous_date", "ambiguous_number", "ambiguous_quality", "ambiguous_tag")
_PATIENCE = 1000  # rejects at the start, after which a file without one good line is given up


def read_records(path: Path, settings: Layout) -> Iterator[Record | Rejected]:
    """Oldest first, each with its line as the offset. A file that cannot be understood raises `UserError`."""
    timed = _timed_parts(path, settings)
    strays = stray_days([timeline for timeline, _ in timed])
    owners, several = TagOwners({}), len(timed) > 1
    for item in _ordered(timed, lambda part: _checked(part, strays, several)):
        if isinstance(item, Record) and item.senders and (problem := owners.vet(item)):
            place = path if several else f"{timed[0][1].path}, line {item.offset}"
            raise UserError(f"{place}: {problem.detail}")
        yield item


def read_messages(path: Path, settings: Layout) -> Iterator[Message]:
    """The file as messages, headers included, that the same settings decode to the same records.

    Every row is sent, so that other sources can pick other rows from the topic.
    """
    timed = _timed_parts(path, settings)
    for _, part in timed:
        next(_checked(part, set(), False), None)  # to refuse a file that `read_records` would
    for item in _ordered(timed, sendable):
        assert isinstance(item, Record)
        yield unwrap(item)


def _timed_parts(path: Path, settings: Layout) -> list[tuple[Timeline, Part]]:
    timed = [(Timeline.of(part.times()), part) for part in open_parts(path, settings)]
    for timeline, part in timed:
        part.memory["newest_first"] = timeline.newest_first
    return sorted(timed, key=lambda pair: pair[0].first or 0)


def _ordered(
    timed: list[tuple[Timeline, Part]], read: Callable[[Part], Iterator[Record | Rejected]]
) -> Iterator[Record | Rejected]:
    timelines = [timeline for timeline, _ in timed]
    items = chain.from_iterable(read(part) for _, part in timed)
    if follow_on(timelines) or any(part.keeps_order for _, part in timed):
        return items
    return in_time_order(items, all(timeline.newest_first for timeline in timelines))


def count_records(path: Path, settings: Layout) -> int | None:
    """A guess that reads little."""
    total = 0
    for file in find_files(path):
        suffix = file.suffix.lower()
        if suffix in (".parquet", ".pq"):
            total += open_grids(file, settings)[0].size or 0
        elif suffix in LINE_SUFFIXES or GRID_OPENERS.get(suffix) is GRID_OPENERS[".csv"]:
            try:
                with file.open("rb") as data:
                    start = data.read(1 << 20)
            except OSError:
                return None
            total += max(0, start.count(b"\n") * file.stat().st_size // max(1, len(start)) - (suffix in GRID_OPENERS))
        else:
            return None
    return total


def open_parts(path: Path, layout: Layout) -> list[Part]:
    tables, parts = [], list[Part]()
    for file in find_files(path):
        suffix = file.suffix.lower()
        if suffix in LINE_SUFFIXES or (suffix == ".txt" and layout.format == "influx"):
            parts.append(LinesPart(file, layout))
        elif suffix in GRID_OPENERS:
            tables += [TablePart(sheet, layout) for sheet in open_sheets(file, layout, needs_times=True)]
        else:
            known = ", ".join((*GRID_OPENERS, *LINE_SUFFIXES))
            raise UserError(f"{file}: a file is read by its suffix, which must be one of {known}")
    order = layout.date_order or date_order([(table.sheet, table.date_columns) for table in tables])
    # A historian may export each tag to a file of its own.
    columns = [set(table.roles.readings.values()) for table in tables if not table.roles.tag]
    one_by_one = layout.changes is None and any(columns[0].isdisjoint(other) for other in columns[1:])
    for table in tables:
        table.memory["order"] = order
        if one_by_one:
            table.layout = table.layout.model_copy(update={"changes": True})
    return [*tables, *parts]


def _checked(part: Part, strays: set[int], name_file: bool) -> Iterator[Record | Rejected]:
    early: list[Rejected] | None = []  # the rejects before the first record
    for item in part.records():
        if isinstance(item, Record):
            if early is not None:
                yield from early
                early = None
            if not strays or item.time // DAY not in strays:
                yield item
                continue
            detail = f"it is dated {format_time(item.time)}, far from everything else in the file"
            item = Rejected("absurd_time", detail, item.offset)
        if item.reason in _STOPPING:
            failure = DateOrderError if item.reason == "ambiguous_date" else UserError
            raise failure(f"{part.path}, line {item.offset}: {item.detail}")
        if name_file:
            item.detail = f"{part.path.name}: {item.detail}"
        if early is None:
            yield item
        elif len(early) < _PATIENCE:
            early.append(item)
        else:
            break
    if early:
        raise UserError(f"{part.path}: no line can be used. Line {early[0].offset}: {early[0].detail}")
