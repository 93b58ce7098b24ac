"""A file's lines as Kafka messages, for trials. Until they are in time order, each is wrapped in a record."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files.parts import LinesPart, Part, TablePart
from plantwatch.connectors.formats import TABLE_ROW, open_decoder
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.parsing.numbers import parse_value
from plantwatch.connectors.parsing.times import TimeReader, format_time, join_date_and_clock
from plantwatch.connectors.records import Message, Record, Rejected


def sendable(part: Part) -> Iterator[Record]:
    return _table_rows(part) if isinstance(part, TablePart) else _lines(part)


def unwrap(record: Record) -> Message:
    ((header, body),) = record.values.items()
    key = None if record.asset is None else record.asset.encode()
    return Message(str(body).encode(), key, record.offset, headers=((header, b"1"),) if header else ())


def _wrap(body: str, marked: bool, time: int, records: list[Record], line: int) -> Record:
    return Record(time, {TABLE_ROW if marked else "": body}, records[0].asset if records else None, offset=line)


def _lines(part: LinesPart) -> Iterator[Record]:
    decoder, time = open_decoder(part.layout, dict(part.memory)), 0
    for message in part.messages():
        try:
            records = decoder.decode(message)
        except Rejected as rejected:
            records = rejected.kept
        time = records[0].time if records else time
        body = (message.value or b"").decode(errors="replace")
        yield _wrap(body, part.holds_plain_json, time, records, message.offset)


def _table_rows(part: TablePart) -> Iterator[Record]:
    """Times and numbers are spelt out plainly, since what the whole file shows about them, one message cannot."""
    layout, roles, time = part.layout, part.roles, 0
    addresser = part.addresser()
    times = TimeReader(layout.timezone, layout.date_order, dict(part.memory))
    marked = layout.format != "json" or layout.records is not None
    for line, cells in part.sheet.rows():
        if isinstance(cells, Rejected):
            yield _wrap(f"{part.path.name}, line {line}: {cells.detail}", marked, time, [], line)
            continue
        row = {name: cell for name, cell in zip(part.sheet.names, cells) if name}
        records = []
        try:
            records = addresser.address(Entry(dict(row)), line, None)
        except Rejected as rejected:
            if rejected.reason.startswith("ambiguous"):
                raise UserError(f"{part.path}, line {line}: {rejected.detail}") from None
        parts = [row.pop(name) for name in roles.time]
        raw = join_date_and_clock(*parts) if len(parts) == 2 else parts[0]
        spelt = as_text(raw) or "none"  # an empty time would be taken from Kafka's own
        with suppress(Rejected):
            own = times.read(raw, as_text([row[name] for name in (*roles.tag, roles.asset) if name]))
            time = records[0].time if records else own
            spelt = format_time(time)
        names = roles.time if part.names_its_time else ("time",)
        fields = dict(zip(names, spelt.partition("T")[::2] if len(names) == 2 else [spelt]))
        yield _wrap(orjson.dumps(fields | _plain_cells(row, part, times)).decode(), marked, time, records, line)


def _plain_cells(row: dict[str, Any], part: TablePart, times: TimeReader) -> dict[str, Any]:
    roles, plain = part.roles, dict[str, Any]()
    for name, cell in row.items():
        plain[name] = as_text(cell)
        with suppress(Rejected):
            if name in (roles.known_at, roles.end) and plain[name]:
                plain[name] = format_time(times.read(cell))
            elif name in roles.readings and (plain[name] or not part.layout.changes):
                plain[name] = parse_value(cell, part.decimals.get(name))
    return plain
