"""The standard template of Kepware's IoT Gateway, narrow or wide."""

from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.formats._base import Format, bring_forward
from plantwatch.connectors.parsing.documents import flatten, load_json, objects
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.parsing.quality import Quality
from plantwatch.connectors.records import Message, Rejected

_GOOD = ("true", "good", "192", "1")  # an edited template may quote the flag


class Kepware(Format):
    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        match document:
            case {"values": [{"id": _, "v": _}, *_]}:
                return True
        return False

    def entries(self, message: Message) -> Iterator[Entry | Rejected]:
        for document in objects(load_json(message.value), "a Kepware message"):
            if "values" not in document:
                raise Rejected("malformed", 'there is no `values`; read an edited template with format = "json"')
            items = objects(document.pop("values"), "each of `values`")
            labels, entries = flatten(document), []
            for item in items:
                if not as_text(item.get("id")):
                    yield Rejected("missing_field", "one of `values` has no `id`")
                    continue
                quality = Quality.GOOD if as_text(item.get("q", True)).lower() in _GOOD else Quality.BAD
                # A tag that has never been read has the time 0.
                time = item.get("t") or document.get("timestamp")
                entries.append(Entry(flatten({as_text(item["id"]): item.get("v")}), labels, False, time, quality))
            yield from bring_forward(entries)


FORMAT = Kepware
