"""Kafka Connect's JSON converter, with or without schemas, and Debezium's change events in it."""

import re
from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.formats._base import Format, text_of
from plantwatch.connectors.formats._changes import is_change_event, logical_value, row_entries
from plantwatch.connectors.parsing.documents import DEEPEST, load_json
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import shown
from plantwatch.connectors.records import Message, Rejected

_PADDED_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,5}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)")


class Connect(Format):
    reads_tombstones = True

    @classmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        return _has_schema(document) or is_change_event(document)

    def entries(self, message: Message) -> Iterator[Entry]:
        schema, document = _open(load_json(message.value)) if message.value is not None else (None, None)
        try:
            key_schema, key = _open(load_json(message.key)) if message.key else (None, None)
        except Rejected:
            key_schema, key = None, text_of(message.key)
        primary = str((key_schema or {}).get("name")).endswith(".Key")  # as Debezium names its keys' schemas
        if schema is None and isinstance(document, dict):
            document = _untyped(document, "", 1)
        yield from row_entries(self.layout, document, key, primary, typed=schema is not None)


def _has_schema(document: Any) -> bool:
    return isinstance(document, dict) and "payload" in document and document.keys() <= {"schema", "payload"}


def _open(document: Any) -> tuple[dict[str, Any] | None, Any]:
    """The schema, if there is one, and the payload with its logical types applied."""
    if not _has_schema(document):
        return None, document
    schema = document.get("schema")
    return (schema, _typed(document["payload"], schema, 1)) if schema else (None, document["payload"])


def _typed(value: Any, schema: dict[str, Any], depth: int) -> Any:
    if depth > DEEPEST:
        raise Rejected("too_deep", f"nested more than {DEEPEST} levels deep")
    value = logical_value(value, schema.get("name") or "", (schema.get("parameters") or {}).get("scale"))
    if isinstance(value, dict) and schema.get("type") == "struct":
        parts = {part["field"]: part for part in schema.get("fields", ())}
        return {name: _typed(item, parts[name], depth + 1) if name in parts else item for name, item in value.items()}
    if isinstance(value, list) and "items" in schema:
        return [_typed(item, schema["items"], depth + 1) for item in value]
    return value


def _untyped(value: Any, name: str, depth: int) -> Any:
    """A row or an event that came without its schema."""
    if isinstance(value, dict) and value.keys() == {"scale", "value"}:
        return logical_value(value, "VariableScaleDecimal")
    if isinstance(value, dict) and depth <= 2:
        return {name: _untyped(item, name, depth + 1) for name, item in value.items()}
    if isinstance(value, str) and _PADDED_BASE64.fullmatch(value):
        return Rejected(
            "ambiguous_number",
            f"{shown(name)} is a decimal in base64, whose scale is only in the schema; "
            "set the connector's decimal.handling.mode=double, or the converter's schemas.enable=true",
        )
    return value


FORMAT = Connect
