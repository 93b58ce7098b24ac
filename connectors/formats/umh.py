"""United Manufacturing Hub: Core, with the tag in the key, and Classic, with several tags a message."""

import re
from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.formats._base import Format, header, text_of
from plantwatch.connectors.parsing.documents import expect_object, flatten, load_json
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.quality import opc_ua_quality
from plantwatch.connectors.records import Message, Rejected

# The first part that starts with an underscore is the data contract. The place is before it, and the tag after.
_ADDRESS = re.compile(r"(?P<prefix>(?:umh\.v1\.)?(?:(?P<location>.*?)\.)??(?P<contract>_[^.]*)(?:\.|$))(?P<tag>.*)")


class Umh(Format):
    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        if not isinstance(document, dict) or "timestamp_ms" not in document:
            return False
        return _ADDRESS.fullmatch(_address(message)) is not None or document.keys() == {"timestamp_ms", "value"}

    def entries(self, message: Message) -> Iterator[Entry]:
        fields = flatten(expect_object(load_json(message.value), "a UMH message"))
        time = fields.pop("timestamp_ms", None)
        address = _address(message)
        match = _ADDRESS.fullmatch(address)
        parts = match.groupdict("") if match else {"prefix": "", "location": "", "contract": "", "tag": ""}
        if list(fields) == ["value"]:
            tag = parts["tag"] if match else address
            if not tag and not any(name.startswith("kafka.") for name in self.layout.tag):
                raise Rejected("missing_field", "the tag's name is in the message's key, and this one has none")
            fields = {tag or "value": fields["value"]}
        elif parts["tag"]:
            fields = {f"{parts['tag']}.{name}": value for name, value in fields.items()}
        status = header(message, "opcua_attr_statuscode")
        quality = opc_ua_quality(text_of(status) if status else None)
        labels = {"location": parts["location"], "contract": parts["contract"]}
        prefix = parts["prefix"].removesuffix(".") + "." if match else ""
        yield Entry(fields, labels, False, time, quality, prefix, prefix or None)


def _address(message: Message) -> str:
    return text_of(message.key or header(message, "umh_topic"))[:1024]


FORMAT = Umh
