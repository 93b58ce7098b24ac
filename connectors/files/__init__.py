"""Exports and spreadsheets."""

import csv
from collections.abc import Iterator
from pathlib import Path

import orjson

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.formats import open_decoder
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.records import Message, Record, Rejected, Value


def _value(text: str) -> Value:
    try:
        return float(text)
    except ValueError:
        return text or None


def read_messages(path: Path, settings: Layout) -> Iterator[Message]:
    if not path.is_file():
        raise UserError(f"{path} does not exist")
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line, row in enumerate(csv.DictReader(file), 2):
            key = row[settings.asset].encode() if settings.asset else None
            yield Message(orjson.dumps({name: _value(text) for name, text in row.items()}), key, line)


def read_records(path: Path, settings: Layout) -> Iterator[Record | Rejected]:
    decoder = open_decoder(settings, {})
    for message in read_messages(path, settings):
        try:
            yield from decoder.decode(message)
        except Rejected as rejected:
            rejected.offset = message.offset
            yield rejected


def count_records(path: Path, settings: Layout) -> int | None:
    return None
