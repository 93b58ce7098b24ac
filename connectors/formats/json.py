"""Plain JSON, and any other JSON through field paths."""

from collections.abc import Iterator
from typing import Any

import msgspec

from plantwatch.connectors.formats._base import Format
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.documents import load_json, objects, split_records
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.records import Message

_decode_flat = msgspec.json.Decoder(dict[str, float | str | None]).decode


class Json(Format):
    def __init__(self, layout: Layout, memory: dict[str, Any]) -> None:
        super().__init__(layout, memory)
        self._may_be_flat = layout.records is None and layout.id is None  # a float cannot hold a long id

    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        return False  # it is what remains when no other format's marks are seen

    def flat_row(self, value: bytes) -> dict[str, Any] | None:
        try:
            return _decode_flat(value) if self._may_be_flat else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    def entries(self, message: Message) -> Iterator[Entry]:
        for document in objects(load_json(message.value), "a message"):
            for fields, around in split_records(document, self.layout.records):
                yield Entry(fields, around)
