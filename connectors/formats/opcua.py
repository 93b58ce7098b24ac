"""OPC UA PubSub in JSON (OPC 10000-14), in the encodings of versions 1.04 and 1.05."""

from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.formats._base import Format, bring_forward
from plantwatch.connectors.parsing.documents import expect_object, flatten, load_json, objects
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.parsing.quality import Quality, opc_ua_quality
from plantwatch.connectors.records import Message

_WITH_READINGS = (None, "ua-data", "ua-keyframe", "ua-deltaframe", "ua-event")
_DATA_VALUE = frozenset(("Value", "Status", "StatusCode", "SourceTimestamp", "ServerTimestamp", "UaType"))
_STATUS_CODE_TYPE = 19  # a bare field holds its status in place of its value when that is bad


class OpcUa(Format):
    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        first = document[0] if isinstance(document, list) and document else document
        return isinstance(first, dict) and (
            as_text(first.get("MessageType")).startswith("ua-")
            or "Payload" in first
            or any(isinstance(field, dict) and "SourceTimestamp" in field for field in first.values())
        )

    def entries(self, message: Message) -> Iterator[Entry]:
        for network in objects(load_json(message.value), "an OPC UA message"):
            if network.get("MessageType") not in _WITH_READINGS:
                continue
            around = _plain_fields(network) if "Messages" in network else {}
            for data_set in objects(network.get("Messages", network), "each of `Messages`"):
                if data_set.get("MessageType") in _WITH_READINGS:
                    yield from _data_set_entries(data_set, around)


def _data_set_entries(data_set: dict[str, Any], around: dict[str, Any]) -> list[Entry]:
    if "NodeId" in data_set and "Value" in data_set:  # the "samples" mode of Azure's publisher
        head = data_set
        payload = {as_text(data_set.get("DisplayName") or data_set["NodeId"]): data_set["Value"]}
    elif "Payload" in data_set or "DataSetWriterId" in data_set:
        head, payload = data_set, expect_object(data_set.get("Payload", {}), "`Payload`")
    else:
        head, payload = {}, data_set
    labels = around | _plain_fields(head)
    writer = labels.get("DataSetWriterId", labels.get("DataSetWriterName"))
    sender = None if writer is None else f"{as_text(labels.get('PublisherId'))}/{as_text(writer)}"[:512]
    entries = []
    for name, field in payload.items():
        data = field if isinstance(field, dict) and not _DATA_VALUE.isdisjoint(field) else {"Value": field}
        value, status = _unwrap(data)
        times = (data.get("SourceTimestamp"), data.get("ServerTimestamp"), labels.get("Timestamp"))
        time = next((time for time in times if time and not as_text(time).startswith(("0001", "1601"))), None)
        entries.append(Entry(flatten({name: value}), labels, False, time, opc_ua_quality(status), sender=sender))
    # The header's status applies to every field, unless it only repeats the worst of the fields' own.
    shared = _header_quality(head.get("Status"))
    if shared is not Quality.GOOD and all(entry.quality is not shared for entry in entries):
        for entry in entries:
            entry.quality = Quality.BAD if entry.quality is Quality.BAD else shared
    return entries if head.get("MessageType") == "ua-deltaframe" else bring_forward(entries)


def _unwrap(data: dict[str, Any]) -> tuple[Any, Any]:
    """A DataValue's or a Variant's value and status."""
    value: Any = data.get("Value")
    kind = data.get("UaType")
    if isinstance(value, dict) and "Body" in value:
        value, kind = value.get("Body"), value.get("Type")
    elif isinstance(value, dict) and "UaType" in value:
        value, kind = value.get("Value"), value.get("UaType")
    if kind == _STATUS_CODE_TYPE or (
        isinstance(value, dict) and "Code" in value and value.keys() <= {"Code", "Symbol"}
    ):
        return None, None
    return value, data.get("Status", data.get("StatusCode"))


def _header_quality(status: Any) -> Quality:
    """Some publishers keep to the binary header's width, and send only a code's upper 16 bits."""
    return opc_ua_quality(status << 16 if isinstance(status, int) and 0x4000 <= status <= 0xFFFF else status)


def _plain_fields(document: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in document.items() if not isinstance(value, dict | list)}


FORMAT = OpcUa
