"""Wire formats: one module each."""

from datetime import UTC, datetime
from typing import Any

import orjson

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.records import SECOND, Message, Record, Rejected


def _time(raw: Any) -> int:
    try:
        moment = datetime.fromisoformat(raw)
    except (TypeError, ValueError):
        raise Rejected("bad_time", f"{raw!r} is not a time") from None
    if not 1980 <= moment.year < 2200:
        raise Rejected("time_out_of_range", f"{raw!r} is not between 1980 and 2200")
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * SECOND)


class Decoder:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def decode(self, message: Message) -> list[Record]:
        try:
            fields = orjson.loads(message.value or b"")
        except orjson.JSONDecodeError as error:
            raise Rejected("malformed", str(error), message.offset) from None
        if not isinstance(fields, dict):
            raise Rejected("malformed", "not a JSON object", message.offset)
        record = Record(_time(fields.pop("time", None)), fields, offset=message.offset, stamp=message.stamp)
        if self.layout.asset:
            record.asset = str(fields.pop(self.layout.asset, None))
        if self.layout.known_at in fields:
            record.known_at = _time(fields.pop(self.layout.known_at))
        if "end" in fields:
            record.end = _time(fields.pop("end"))
        return [record]


def open_decoder(settings: Layout, memory: dict[str, Any]) -> Decoder:
    return Decoder(settings)
