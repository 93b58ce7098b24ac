"""Turns the sources' records into the rows of each monitor."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.ingest.blocks import TagSelector
from plantwatch.daemon.ingest.caps import admit
from plantwatch.daemon.ingest.joined_input import JoinedInput
from plantwatch.daemon.ingest.primary_input import PrimaryInput
from plantwatch.daemon.ingest.streams import BuilderState, SourceState, Stream
from plantwatch.daemon.ingest.tag_status import describe
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.daemon.settings.source import SourceSettings
from plantwatch.models.rows import Rows


@dataclass
class Built:
    rows: list[tuple[str, str | None, Rows]] = field(default_factory=list)  # by monitor and asset
    rejects: list[tuple[str, Record, Rejected]] = field(default_factory=list)  # by source

    def refuse(self, source: str, record: Record, rejected: Rejected) -> None:
        self.rejects.append((source, record, rejected))


class RowBuilder:
    """The rows depend on the order of the records alone, never on how they are cut into pushes."""

    def __init__(
        self,
        sources: dict[str, SourceSettings],
        monitors: dict[str, MonitorSettings],
        state: BuilderState | None = None,
    ) -> None:
        self.state, self._sources = state or BuilderState(), sources
        used = dict.fromkeys(source for monitor in monitors.values() for source in monitor.inputs)
        states = self.state.sources = {name: _carry_over(self.state.sources.get(name), sources[name]) for name in used}
        self._choosers: dict[str, dict[str, TagSelector]] = {}  # by leading source and monitor
        joins: dict[str, dict[str, JoinedInput]] = {}  # by leading source and further input
        for name, monitor in monitors.items():
            leader = monitor.inputs[0]
            self._choosers.setdefault(leader, {})[name] = TagSelector(monitor)
            followers = joins.setdefault(leader, {})
            for source in monitor.inputs[1:]:
                holders = states[source].holders.setdefault(leader, {})
                followers[source] = JoinedInput(sources[source], sources[leader], holders)
        self._leaders = {
            name: PrimaryInput(sources[name], states[name], followers) for name, followers in joins.items()
        }
        self._followers = {name: [each[name] for each in joins.values() if name in each] for name in used}
        for name, kept in states.items():
            kept.holders = {leader: held for leader, held in kept.holders.items() if name in joins.get(leader, ())}
            kept.streams = kept.streams if name in joins else {}

    def push(self, runs: list[tuple[str, list[Record]]]) -> Built:
        """Take runs of one source's records, merged in time order."""
        built = Built()
        for source, records in runs:
            leader = self._leaders.get(source)
            if followers := self._followers.get(source):
                for record in records:
                    if rejected := admit(record, self.state.sources[source], self._sources[source]):
                        if leader is None:
                            built.refuse(source, record, rejected)
                    elif not record.withdrawn:
                        for follower in followers:
                            follower.add(record)
            if leader is not None:
                leader.push(records, partial(built.refuse, source))
        return self._collect(built)

    def close(self, idle: int) -> Built:
        """Live, `idle` microseconds after the last record: close the rows whose grace has passed."""
        for leader in self._leaders.values():
            leader.close(idle)
        return self._collect(Built())

    def finish(self) -> Built:
        """Close every open row. More records may follow, as a topic follows its history."""
        for leader in self._leaders.values():
            leader.finish()
        return self._collect(Built())

    def selected_tags(self, monitor: str, asset: str | None) -> tuple[str, ...]:
        """The tags that a monitor's next rows will bring, as far as earlier rows show."""
        source, selector = next((source, own[monitor]) for source, own in self._choosers.items() if monitor in own)
        stream = self.state.sources[source].streams.get(asset) or Stream()
        return selector.tags((stream.tags, *(stream.joined_tags.get(name, ()) for name in selector.inputs[1:])))

    def describe(self, source: str) -> dict[str, Any]:
        return describe(self.state.sources.get(source) or SourceState(""), self._sources[source])

    def _collect(self, built: Built) -> Built:
        for source, leader in self._leaders.items():
            for asset, block in leader.take_blocks():
                times, values = np.array(block.times, dtype=np.int64), block.own.array()
                for name, chooser in self._choosers[source].items():
                    built.rows.append((name, asset, chooser.rows(block, times, values)))
        return built


def _carry_over(state: SourceState | None, settings: SourceSettings) -> SourceState:
    identity = settings.row_identity()
    if state is not None and state.identity == identity:
        return state
    # With other settings each asset's clock is kept, so that its rows still never go back.
    streams = state.streams if state else {}
    kept = {asset: Stream(old.last, cadence=old.cadence, count=old.count) for asset, old in streams.items()}
    return SourceState(identity, kept)
