"""Sparkplug B (specification 3.0), bridged from MQTT with its topic in the key or in a header."""

import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from plantwatch.connectors.formats._base import Format, bring_forward, text_of
from plantwatch.connectors.formats._sparkplug_schema import Payload
from plantwatch.connectors.parsing.documents import DEEPEST
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import LONGEST_NAME, shown
from plantwatch.connectors.parsing.quality import Quality
from plantwatch.connectors.parsing.times import from_epoch
from plantwatch.connectors.records import Message, Rejected

_TOPIC = re.compile(r"spBv1\.0/(?:STATE/.*|([^/]+)/([ND](?:BIRTH|DATA|DEATH|CMD))/([^/\"]+)(?:/([^/\"]+))?)")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype
_DATE_TIME = 13
_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Properties/", "Node Info/", "Device Info/")
_GOOD = 192
_MOST_METRICS = 200_000  # remembered for one partition


class Sparkplug(Format):
    """`memory["nodes"]` holds each edge node's last reading and death times, and its devices' types and aliases."""

    binary = True
    needs_start = True
    _time = 0  # of the message just read, in milliseconds

    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        return _topic(message) is not None

    def entries(self, message: Message) -> Iterator[Entry | Rejected]:
        topic, self._time = _topic(message), 0
        if topic is None:
            raise Rejected("missing_field", "the MQTT topic (spBv1.0/...) is neither in the key nor in a header")
        group, kind, node_name, device = topic.groups("")
        if not kind or kind.endswith("CMD"):  # a host's state, or a value that is wished for
            return
        try:
            payload = Payload.FromString(message.value)
        except DecodeError:
            raise Rejected("malformed", "not a Sparkplug B payload") from None
        address = f"{group}/{node_name}"
        nodes = self.memory.setdefault("nodes", {})
        node = nodes.get(address) or {"time": 0, "died": 0, "devices": {}}
        if kind.endswith("DEATH"):
            self._time = node["died"] = self._death_time(node, payload, message.stamp)
            yield from _death(node, group, node_name, device)
            return
        self._time = payload.timestamp or max((metric.timestamp for metric in payload.metrics), default=0)
        if message.stamp is not None and from_epoch(self._time):
            self.memory["lag"] = message.stamp // 1000 - self._time
        self._time = self._time or (message.stamp or 0) // 1000
        born = kind.endswith("BIRTH")
        if born:
            self._birth(address, node, device, payload)
        known = node["devices"].get(device, {"types": {}, "aliases": {}})
        entries = []
        for name, metric in _leaves(payload.metrics, "", known["aliases"], 1):
            if name is None:
                detail = (
                    f"alias {metric.alias} of {shown(address)} has had no birth message; ask the node for a rebirth"
                )
                yield Rejected("unknown_alias", detail)
                continue
            if metric.is_historical or name.startswith(_HOUSEKEEPING):
                continue
            time = metric.timestamp or payload.timestamp or None
            if born and time and time < node["died"]:  # unchanged since before the death that this birth undoes
                time = max(payload.timestamp, node["died"])
            value = _value(metric, known["types"].get(name) or metric.datatype)
            entries.append(_entry({name: value}, group, node_name, device, time, _quality(metric)))
        times = [entry.time for entry in entries if entry.time and from_epoch(entry.time)]
        node["time"] = max(times, default=node["time"])
        yield from bring_forward(entries) if born else entries

    def seal(self, message: Message) -> tuple[int, Message] | None:
        if (time := from_epoch(self._time)) is None:
            return None
        # In protobuf the last of two values for a field counts, so this dates the payload.
        dated = (message.value or b"") + Payload(timestamp=self._time).SerializeToString()
        return time, message._replace(value=dated)

    def _birth(self, address: str, node: dict[str, Any], device: str, payload: Any) -> None:
        """A birth replaces all that was known of its device, and a node's birth that of its devices too."""
        types = {name: metric.datatype for name, metric in _leaves(payload.metrics, "", {}, 1) if name}
        aliases = {str(each.alias): each.name for each in payload.metrics if each.HasField("alias") and each.name}
        devices = (node["devices"] if device else {}) | {device: {"types": types, "aliases": aliases}}
        count = self.memory.get("metrics", 0) + _size(devices) - _size(node["devices"])
        if len(types) > self.layout.max_tags or count > _MOST_METRICS:
            raise Rejected("too_many_tags", f"the birth of {shown(address)} has more metrics than can be kept")
        if any(len(name) > LONGEST_NAME for name in (*types, *aliases.values())):
            raise Rejected("too_large", f"a metric's name is longer than {LONGEST_NAME} characters")
        node["devices"], self.memory["nodes"][address], self.memory["metrics"] = devices, node, count

    def _death_time(self, node: dict[str, Any], payload: Any, stamp: int | None) -> int:
        """A node writes its death when it connects, so the time in it is usually older than its last reading.

        Kafka's time tells when it came, once the lag behind the senders' clocks is taken off.
        """
        arrival = 0 if stamp is None else stamp // 1000 - self.memory.get("lag", 0)
        return int(max(payload.timestamp if from_epoch(payload.timestamp) else 0, node["time"] + 1, arrival))


def _death(node: dict[str, Any], group: str, name: str, device: str) -> Iterator[Entry]:
    for each, known in node["devices"].items():
        tags = [tag for tag in known["types"] if not tag.startswith(_HOUSEKEEPING)]
        if tags and device in ("", each):
            yield _entry(dict.fromkeys(tags), group, name, each, node["died"], Quality.BAD)


def _topic(message: Message) -> re.Match[str] | None:
    places = (message.key, *(value for _, value in message.headers))
    return next(filter(None, (_TOPIC.search(text_of(place)[:LONGEST_NAME]) for place in places)), None)


def _entry(fields: dict[str, Any], group: str, node: str, device: str, time: int | None, quality: Quality) -> Entry:
    address = "/".join(filter(None, (group, node, device)))
    labels = {"group": group, "node": node, "device": device}
    return Entry(fields, labels, False, time, quality, address + "/", address)


def _size(devices: dict[str, Any]) -> int:
    return sum(1 + len(known["types"]) + len(known["aliases"]) for known in devices.values())


def _leaves(metrics: Any, prefix: str, aliases: dict[str, str], depth: int) -> Iterator[tuple[str | None, Any]]:
    """Each plain metric with its name, which for a member of a template is "instance/member"."""
    if depth > DEEPEST:
        raise Rejected("too_deep", f"templates are nested more than {DEEPEST} levels deep")
    for metric in metrics:
        if not isinstance(metric.name, str):
            raise Rejected("malformed", "a metric's name is not UTF-8")
        name = metric.name or (aliases.get(str(metric.alias)) if metric.HasField("alias") else None)
        if name is None or not metric.HasField("template_value"):
            yield name and prefix + name, metric
        elif not metric.template_value.is_definition:
            for member_name, member in _leaves(metric.template_value.metrics, f"{prefix}{name}/", {}, depth + 1):
                member.timestamp = member.timestamp or metric.timestamp
                member.is_historical |= metric.is_historical
                member.is_null |= _quality(metric) is Quality.BAD
                yield member_name, member


def _value(metric: Any, datatype: int) -> Any:
    field = metric.WhichOneof("value")
    if metric.is_null or field is None or datatype == _DATE_TIME:
        return None
    value = getattr(metric, field)
    if datatype in _SIGNED_BITS and field in ("int_value", "long_value"):
        # Signed integers travel unsigned, and senders differ in how many bits they fill.
        bits = min(_SIGNED_BITS[datatype], 32 if field == "int_value" else 64)
        value &= (1 << bits) - 1
        return value - (1 << bits) if value >> (bits - 1) else value
    return value


def _quality(metric: Any) -> Quality:
    for key, code in zip(metric.properties.keys, metric.properties.values):
        if key == "Quality" and not code.is_null and (code.int_value or code.long_value) != _GOOD:
            return Quality.BAD
    return Quality.GOOD


FORMAT = Sparkplug
