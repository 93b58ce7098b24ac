"""One file or sheet of a source, which can be read for its times and then for its records."""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import orjson

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files.calendars import holds_serial_days, time_columns
from plantwatch.connectors.files.opening import UNDECODED, open_text, wrong_encoding
from plantwatch.connectors.files.sheets import Sheet
from plantwatch.connectors.formats import FORMATS, open_decoder
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.addressing import Addresser
from plantwatch.connectors.parsing.documents import load_json
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.roles import Roles, find_field, find_roles, missing_field
from plantwatch.connectors.parsing.times import TimeReader, join_date_and_clock, utc_time
from plantwatch.connectors.records import Message, Record, Rejected

LINE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".lp", ".influx")
_LARGEST_DOCUMENT = 64 * 1024 * 1024  # of a .json file that is not one message a line, and so cannot stream


class TablePart:
    keeps_order = False

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        sheet.require_distinct_names()
        self.path, self.sheet, self.names_its_time = sheet.grid.path, sheet, bool(layout.time)
        self.layout = layout.model_copy(update={"time": time_columns(sheet, layout)})
        self.memory: dict[str, Any] = {"serial": holds_serial_days(sheet, self.layout.time[0])}
        self._numeric = {name for name, kind in zip(sheet.names, sheet.kinds) if kind == "number"}
        self.roles = self._roles()
        self.decimals = sheet.decimals()
        if self.roles.quality or self.roles.companions:
            self._look_for_classic_codes()
        del sheet.sample  # a pattern may match thousands of files

    def _roles(self) -> Roles:
        names, layout = [name for name in self.sheet.names if name], self.layout
        named = [(setting, getattr(layout, setting)) for setting in ("known_at", "end", "quality", "qualifier")]
        for setting, name in (*named, *(("where", name) for name in layout.where)):
            if name is not None and not name.startswith("kafka.") and find_field(name, names) is None:
                raise UserError(f"{self.sheet}: {missing_field(setting, name, names)}")
        try:
            roles = find_roles(layout, names, (), True, self._numeric)
        except Rejected as rejected:
            raise UserError(f"{self.sheet}: {rejected.detail}") from None
        if roles.missing or not roles.readings:
            raise UserError(f"{self.sheet}: {roles.missing or 'there is no column of readings beside the times'}")
        return roles

    def _look_for_classic_codes(self) -> None:
        columns = [
            self.sheet.names.index(name) for name in (self.roles.quality, *self.roles.companions.values()) if name
        ]
        if any(cells[column] in ("192", 192) for _, cells in self.sheet.sample for column in columns):
            self.memory["classic"] = True

    @property
    def date_columns(self) -> list[str]:
        return [name for name in (*self.roles.time, self.roles.known_at, self.roles.end) if name]

    def addresser(self) -> Addresser:
        return Addresser(self.layout, dict(self.memory), self.decimals, self._numeric)

    def times(self) -> Iterator[int]:
        reader = TimeReader(self.layout.timezone, self.layout.date_order, dict(self.memory))
        cells_of_time, joined = itemgetter(*map(self.sheet.names.index, self.roles.time)), len(self.roles.time) == 2
        previous = None
        for _, cells in self.sheet.rows():
            if isinstance(cells, Rejected) or (raw := cells_of_time(cells)) == previous:
                continue
            previous = raw
            try:
                yield utc_time(raw) or reader.read(join_date_and_clock(*raw) if joined else raw, "")
            except Rejected:
                continue

    def records(self) -> Iterator[Record | Rejected]:
        addresser = self.addresser()
        names, is_text = self.sheet.names, self.sheet.grid.delimiter is not None
        for line, cells in self.sheet.rows():
            if isinstance(cells, Rejected):
                yield cells
                continue
            fields = dict(zip(names, cells))
            fields.pop("", None)
            try:
                records = addresser.row(fields, line, None) if is_text else addresser.address(Entry(fields), line, None)
            except Rejected as rejected:
                rejected.offset = line
                yield rejected
                continue
            if is_text and UNDECODED in "".join(cells) and self._uses_undecoded(cells):
                raise wrong_encoding(self.path, line, self.layout)
            yield from records

    def _uses_undecoded(self, cells: list[str]) -> bool:
        used = {*self.roles.readings, *self.roles.tag, *self.roles.where.values(), self.roles.asset}
        return any(UNDECODED in cell and name in used for name, cell in zip(self.sheet.names, cells))


class LinesPart:
    """A file with one message of the source's format on each line."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.holds_plain_json = FORMATS[layout.format].binary  # since no line can hold such a message
        if self.holds_plain_json:
            layout = layout.model_copy(update={"format": "json"})
        self.path, self.layout = path, layout
        self.memory: dict[str, Any] = {}
        self.keeps_order = False

    def times(self) -> Iterator[int]:
        memory = dict(self.memory)
        previous = None
        for item in self._decode(memory):
            if isinstance(item, Record) and item.time != previous:
                self.keeps_order |= item.key is not None
                previous = item.time
                yield item.time
        self.memory |= {name: memory[name] for name in ("order", "classic") if name in memory}

    def records(self) -> Iterator[Record | Rejected]:
        return self._decode(dict(self.memory))

    def _decode(self, memory: dict[str, Any]) -> Iterator[Record | Rejected]:
        decode = open_decoder(self.layout, memory).decode
        for message in self.messages():
            try:
                yield from decode(message)
            except Rejected as rejected:
                yield rejected
                yield from rejected.kept

    def messages(self) -> Iterator[Message]:
        if (document := self._whole_document()) is not None:
            for place, item in enumerate(document if isinstance(document, list) else [document], 1):
                yield Message(orjson.dumps(item), offset=place)
            return
        most, empty = self.layout.max_message_bytes + 2, True
        with open_text(self.path, self.layout) as text:
            read_line = partial(text.readline, most)
            for number, line in enumerate(iter(read_line, ""), 1):
                rest = line
                while len(rest) == most and not rest.endswith(("\n", "\r")):  # too large, which its start shows
                    rest = read_line()
                if UNDECODED in line and number == 1:
                    raise wrong_encoding(self.path, number, self.layout)
                if not line.isspace():
                    empty = False
                    data = line.rstrip("\r\n").encode()
                    yield Message(data.replace(UNDECODED.encode(), b"\xff"), offset=number)
        if empty:
            raise UserError(f"{self.path} is empty")

    def _whole_document(self) -> Any:
        with open_text(self.path, self.layout) as text:
            first, second = text.readline(_LARGEST_DOCUMENT).strip(), text.readline(100)
        spread = first in ("[", "{") or (self.path.suffix.lower() == ".json" and not second.startswith("{"))
        if not spread:
            return None
        with open_text(self.path, self.layout) as text:
            content = text.read(_LARGEST_DOCUMENT + 1)
        if len(content) > _LARGEST_DOCUMENT:
            raise UserError(f"{self.path} is one JSON document of over 64 MB; write it as JSON Lines, which stream")
        try:
            return load_json(content.encode())
        except Rejected:
            return None


# Each has `memory`, what is known before its first record is read, as a decoder would remember it; and `keeps_order`,
# for a change log, whose corrections must follow what they correct.
Part: TypeAlias = TablePart | LinesPart
