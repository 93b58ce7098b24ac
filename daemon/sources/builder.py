"""Turns records into the rows of each monitor."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.monitors.settings import MonitorSettings
from plantwatch.daemon.sources.rows import Rows
from plantwatch.daemon.sources.settings import SourceSettings
from plantwatch.models.stored import stored


@dataclass
class Built:
    rows: list[tuple[str, str | None, Rows]] = field(default_factory=list)
    rejects: list[tuple[str, Record, Rejected]] = field(default_factory=list)


@stored("row_builder")
@dataclass
class BuilderState:
    streams: dict[str, dict[str | None, Any]] = field(default_factory=dict)


class RowBuilder:
    def __init__(
        self,
        sources: dict[str, SourceSettings],
        monitors: dict[str, MonitorSettings],
        state: BuilderState | None = None,
    ) -> None:
        self.sources, self.monitors, self.state = sources, monitors, state or BuilderState()

    def push(self, runs: list[tuple[str, list[Record]]]) -> Built:
        built = Built()
        blocks: dict[tuple[str, str | None, tuple[str, ...], int | None], list[Record]] = {}
        for source, records in runs:
            streams = self.state.streams.setdefault(source, {})
            for record in records:
                last, tags, period = streams.get(record.asset, (None, (), None))
                if last is not None and record.time <= last:
                    built.rejects.append((source, record, Rejected("late", "a later row has been answered")))
                    continue
                if tuple(record.values) != tags:
                    tags = tuple(dict.fromkeys((*tags, *record.values)))
                period = period or (None if last is None else record.time - last)
                streams[record.asset] = (record.time, tags, period)
                blocks.setdefault((source, record.asset, tags, period), []).append(record)
        for (source, asset, tags, period), records in blocks.items():
            times = np.array([record.time for record in records], dtype=np.int64)
            for name, monitor in self.monitors.items():
                if monitor.inputs[0] != source:
                    continue
                chosen = tuple(tag for tag in tags if _wanted(tag, monitor))
                cells = [[record.values.get(tag) for tag in chosen] for record in records]
                values = np.array([[None if isinstance(v, str) else v for v in row] for row in cells], dtype=float)
                context = {tag: [record.values.get(tag) for record in records] for tag in monitor.context_tags}
                built.rows.append((name, asset, Rows(times, chosen, values, period, context)))
        return built

    def close(self, idle: int) -> Built:
        return Built()

    def finish(self) -> Built:
        return Built()

    def describe(self, source: str) -> dict[str, Any]:
        return {"period": None, "tags": []}


def _wanted(tag: str, monitor: MonitorSettings) -> bool:
    included = not monitor.tags or any(fnmatchcase(tag, pattern) for pattern in monitor.tags)
    return tag in monitor.required_tags or (included and not any(fnmatchcase(tag, p) for p in monitor.exclude))
