"""Plain JSON, and any other JSON through field paths."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from plantwatch.connectors.formats._base import Format
from plantwatch.connectors.parsing.documents import load_json, objects, split_records
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.records import Message


class Json(Format):
    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        return False  # it is what remains when no other format's marks are seen

    def flat_reader(self) -> Callable[[bytes], dict[str, Any]] | None:
        if self.layout.records or self.layout.id:  # a float cannot hold a long id
            return None
        return msgspec.json.Decoder(dict[str, float | str | None]).decode

    def entries(self, message: Message) -> Iterator[Entry]:
        for document in objects(load_json(message.value), "a message"):
            for fields, around in split_records(document, self.layout.records):
                yield Entry(fields, around)


FORMAT = Json
