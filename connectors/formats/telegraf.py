"""Telegraf's JSON serializer: one metric, or a batch of them."""

from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.formats._base import Format
from plantwatch.connectors.formats._metrics import metric_entry
from plantwatch.connectors.parsing.documents import expect_object, flatten, load_json, objects
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.records import Message


class Telegraf(Format):
    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        match document:
            case {"fields": dict(), "name": str()} | {"metrics": [{"fields": dict()}, *_]}:
                return True
        return False

    def entries(self, message: Message) -> Iterator[Entry]:
        document = load_json(message.value)
        batch = document.get("metrics", document) if isinstance(document, dict) else document
        for metric in objects(batch, "a Telegraf metric"):
            fields = flatten(expect_object(metric.get("fields"), "a Telegraf metric's `fields`"))
            tags = flatten(expect_object(metric.get("tags") or {}, "a Telegraf metric's `tags`"))
            yield metric_entry(self.layout, as_text(metric.get("name")), tags, fields, metric.get("timestamp"))


FORMAT = Telegraf
