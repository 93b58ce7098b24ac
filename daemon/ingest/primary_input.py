"""Turn the records of a source that leads some monitor's inputs into blocks of rows."""

import struct
from collections.abc import Callable

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import Record, Rejected, Value
from plantwatch.daemon.ingest.alignment import Aligner, grid_origin, step_end
from plantwatch.daemon.ingest.averaging import StepMean
from plantwatch.daemon.ingest.blocks import Block, sort_tags
from plantwatch.daemon.ingest.caps import admit
from plantwatch.daemon.ingest.joined_input import JoinedInput
from plantwatch.daemon.ingest.sample_and_hold import AlignedRow, SampleAndHold
from plantwatch.daemon.ingest.streams import SourceState, Stream
from plantwatch.daemon.settings.source import SourceSettings

_FIRST_ROWS = 8  # among which a feed can show that its messages are not whole rows


class PrimaryInput:
    def __init__(self, settings: SourceSettings, state: SourceState, followers: dict[str, JoinedInput]) -> None:
        self._settings, self._state, self._followers = settings, state, followers
        self._origin = grid_origin(settings)
        self._open: dict[str | None, Block] = {}
        self._blocks: list[tuple[str | None, Block]] = []

    def take_blocks(self) -> list[tuple[str | None, Block]]:
        blocks, self._blocks, self._open = self._blocks, [], {}
        return blocks

    def push(self, records: list[Record], refuse: Callable[[Record, Rejected], None]) -> None:
        streams, blocks = self._state.streams, self._open
        simple = self._settings.period is None and not self._followers
        for record in records:
            # The short way, for a whole row of numbers that is like the one before. It does what `_add` would.
            stream, time, values = streams.get(record.asset), record.time, record.values
            if simple and stream and record.whole and stream.aligner is None and not stream.missing:
                cadence, step = stream.cadence, time - (stream.last or time)
                if step > 0 and len(values) == len(stream.tags) > 0 and len(cadence.steps) + 1 < cadence.next_look:
                    block = blocks.get(record.asset) or Block(stream.tags, cadence.period, {})
                    try:
                        block.own.packed.append(block.pack(*block.pick(values)))
                    except (KeyError, struct.error):
                        pass
                    else:
                        if not block.times:
                            self._begin(record.asset, block)
                        block.times.append(time)
                        block.own.latest.append(values)
                        cadence.steps.append(step)
                        stream.last, stream.last_values = time, values
                        stream.count += 1
                        continue
            if rejected := admit(record, self._state, self._settings) or self._add(record):
                refuse(record, rejected)

    def close(self, idle: int) -> None:
        for asset, stream in self._state.streams.items():
            # An asset's own clock may be off, so it is moved on by how far the source's has moved since it was heard.
            silence = idle + self._state.newest - stream.heard_at
            if stream.aligner is not None and (stream.aligner.holder.waiting or stream.aligner.open_end):
                rows: list[AlignedRow] = []
                stream.aligner.close(stream.aligner.newest + silence, self._settings, rows)
                self._emit_all(asset, stream, rows)
            elif stream.step is not None:
                grace = self._settings.period if self._settings.grace is None else self._settings.grace
                if stream.step.newest + silence > stream.step.end + (grace or 0):
                    self._close_step(asset, stream)

    def finish(self) -> None:
        for asset, stream in self._state.streams.items():
            self._close_aligned(asset, stream)
            self._close_step(asset, stream)

    def _add(self, record: Record) -> Rejected | None:
        if record.withdrawn:
            return None
        state, asset = self._state, record.asset
        stream = state.streams.get(asset) or state.streams.setdefault(asset, Stream())
        if record.whole and not stream.split_rows:
            has_number = any(isinstance(value, float | int) for value in record.values.values())
            if not any(tag in record.values for tag in stream.tags):
                if not has_number and (stream.tags or record.time == record.stamp):
                    return Rejected("no_readings", "it holds no number, and none of the tags seen so far")
                # Such as {"time": ..., "TI101": 81.4}, followed by the same for PI102.
                stream.split_rows = bool(stream.tags) and self._settings.changes is None and stream.count < _FIRST_ROWS
        if record.whole and not stream.split_rows:
            rejected = self._add_whole(record, stream)
        else:
            rejected = self._add_change(record, stream)
        if (stream.aligner or stream.step) and not rejected:
            state.newest = stream.heard_at = max(state.newest, record.time)
        return rejected

    def _add_whole(self, record: Record, stream: Stream) -> Rejected | None:
        aligner, period = stream.aligner, self._settings.period
        last = max(stream.last or 0, stream.step.newest if stream.step else 0, aligner.newest if aligner else 0)
        if record.time == last:
            hint = "If local times repeat in autumn, set `timezone`; if tags come one by one, `changes = true`"
            return Rejected("duplicate", f"there is already a row for {format_time(last)}. {hint}")
        if record.time < last:
            return Rejected("late", f"a later row, for {format_time(last)}, came before it")
        self._close_aligned(record.asset, stream)
        stream.aligner = None
        if period is None:
            self._emit(record.asset, stream, record.time, record.values, record.values)
            return None
        if stream.step is not None and record.time > stream.step.end:
            self._close_step(record.asset, stream)
        stream.step = stream.step or StepMean(step_end(record.time, period, self._origin))
        stream.step.add(record)
        if record.time == stream.step.end:
            self._close_step(record.asset, stream)
        return None

    def _add_change(self, record: Record, stream: Stream) -> Rejected | None:
        if stream.aligner is None:
            self._close_step(record.asset, stream)
            stream.aligner = self._new_aligner(stream)
        if record.whole:
            record = Record(record.time, record.values, record.asset, False)
        rows: list[AlignedRow] = []
        rejected = stream.aligner.add(record, self._settings, rows)
        self._emit_all(record.asset, stream, rows)
        return rejected

    def _new_aligner(self, stream: Stream) -> Aligner:
        """After a history of whole rows, it carries on their grid, and holds the values of the last."""
        holder, period, origin = SampleAndHold(), self._settings.period, self._origin
        if stream.last is not None:
            if period is None and not stream.split_rows:
                period, origin = stream.cadence.period, stream.last
            holder.take(Record(stream.last, stream.last_values, whole=False), stream.last, None)
        return Aligner(period, origin, stream.last, holder=holder, newest=stream.last or 0)

    def _close_aligned(self, asset: str | None, stream: Stream) -> None:
        if stream.aligner is not None:
            rows: list[AlignedRow] = []
            stream.aligner.finish(self._settings, rows)
            self._emit_all(asset, stream, rows)

    def _close_step(self, asset: str | None, stream: Stream) -> None:
        if stream.step is not None:
            self._emit(asset, stream, *stream.step.row(self._settings.aggregate == "mean"))
            stream.step = None

    def _emit_all(self, asset: str | None, stream: Stream, rows: list[AlignedRow]) -> None:
        for row in rows:
            self._emit(asset, stream, *row)

    def _emit(
        self, asset: str | None, stream: Stream, time: int, values: dict[str, Value], latest: dict[str, Value]
    ) -> None:
        previous, cadence = stream.last, stream.cadence
        if previous is None:
            stream.first = time
        else:
            cadence.steps.append(time - previous)
            if len(cadence.steps) >= cadence.next_look:
                cadence.look()
        stream.last, stream.last_values = time, latest
        stream.count += 1
        stream.tags = _with_new(stream.tags, values)
        stream.missing = {
            tag: stream.missing.get(tag, time) for tag in stream.tags if not isinstance(values.get(tag), float | int)
        }
        joined = {
            name: follower.at(asset, time, previous, cadence.period) for name, follower in self._followers.items()
        }
        joined_tags = {name: _with_new(stream.joined_tags.get(name, ()), row.values) for name, row in joined.items()}
        block = self._open.get(asset)
        if not block or (block.own.tags, block.period, stream.joined_tags) != (
            stream.tags,
            cadence.period,
            joined_tags,
        ):
            block = self._begin(asset, Block(stream.tags, cadence.period, joined_tags))
        stream.joined_tags = joined_tags
        block.times.append(time)
        block.own.add(values, latest)
        for name, row in joined.items():
            block.joined[name].add(row.values, row.latest)

    def _begin(self, asset: str | None, block: Block) -> Block:
        self._open[asset] = block
        self._blocks.append((asset, block))
        return block


def _with_new(tags: tuple[str, ...], values: dict[str, Value]) -> tuple[str, ...]:
    new = [tag for tag in values.keys() - tags if isinstance(values[tag], float | int)]
    return sort_tags((*tags, *new)) if new else tags
