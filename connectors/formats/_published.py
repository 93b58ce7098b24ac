"""A file's records as messages, for trials on a topic."""

import msgspec
import orjson

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.addressing import Addresser
from plantwatch.connectors.parsing.numbers import parse_value
from plantwatch.connectors.parsing.times import EARLIEST, LATEST, format_time
from plantwatch.connectors.records import REJECT_REASONS, Message, Record, Rejected

# Marks a message that holds a finished record, which no format or setting is applied to again.
HEADER = "plantwatch-record"


class _Published(msgspec.Struct, omit_defaults=True):
    record: Record | None = None
    reason: str = "malformed"
    detail: str = ""


_READER = msgspec.json.Decoder(_Published)


class Publisher:
    """Writes plain JSON where the source's settings read it back unchanged, and a marked record elsewhere."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._addresser = layout, Addresser(layout, {})
        self._plain = layout.format == "json" and layout.records is None

    def message(self, item: Record | Rejected) -> Message:
        if isinstance(item, Rejected):
            return _marked(_Published(None, item.reason, item.detail), None, item.offset)
        key = None if item.asset is None else item.asset.encode()
        if self._plain and item.key is None:
            fields = self._fields(item)
            try:
                if self._addresser.row(dict(fields), item.offset, None) == [item]:
                    return Message(orjson.dumps(fields), key, item.offset)
            except Rejected:
                pass
        return _marked(_Published(item), key, item.offset)

    def _fields(self, record: Record) -> dict[str, object]:
        layout = self._layout
        fields: dict[str, object] = {layout.time[0] if layout.time else "time": format_time(record.time)}
        for name, time in ((layout.end or "end", record.end), (layout.known_at, record.known_at)):
            if name is not None and time is not None:
                fields[name] = format_time(time)
        if layout.asset is not None:
            fields[layout.asset] = record.asset
        if not record.whole and len(record.values) == 1:
            ((tag, value),) = record.values.items()
            return fields | {layout.tag[0] if layout.tag else "tag": tag, layout.value or "value": value}
        return fields | record.values


def _marked(content: _Published, key: bytes | None, offset: int) -> Message:
    return Message(msgspec.json.encode(content), key, offset, headers=((HEADER, b"1"),))


def read_published(message: Message) -> Record:
    try:
        content = _READER.decode(message.value or b"")
    except msgspec.DecodeError as error:
        raise Rejected("malformed", f"not a published record: {error!s:.200}") from None
    record = content.record
    if record is None:
        raise Rejected(content.reason if content.reason in REJECT_REASONS else "malformed", content.detail[:500])
    if not all(time is None or EARLIEST <= time < LATEST for time in (record.time, record.known_at, record.end)):
        raise Rejected("time_out_of_range", "a published record's time is not between 1980 and 2200")
    record.values = {tag: raw if isinstance(raw, str) else parse_value(raw) for tag, raw in record.values.items()}
    record.partition, record.offset, record.stamp = None, message.offset, message.stamp
    return record
