"""What a wire format or a table gives, before a source's settings are applied."""

from typing import Any

import msgspec

from plantwatch.connectors.parsing.quality import Quality


class Entry(msgspec.Struct, gc=False):
    """One row of a table, or the readings of one message that share a time and a quality."""

    fields: dict[str, Any]  # flat and raw; the addresser may keep this dict and change it
    labels: dict[str, Any] | None = None  # fields that settings can name, but that are never readings
    # In a table's row, any field may hold the time, a tag's name and so on, and is known by its usual name.
    # Otherwise the fields are changed readings, and the format has taken those parts out.
    tabular: bool = True
    time: Any = None
    quality: Quality = Quality.GOOD
    prefix: str = ""  # the full address before a tag's name, which `pattern` may match
    device: str | None = None  # tells apart two origins of readings that use the same name for a tag
    sender: str | None = None  # the gateway, node or publisher, whose clock and silences are judged as one
    # For a database's change log.
    key: str | None = None
    action: str | None = None  # "create", "update" or "delete"
    changed_at: Any = None
    local_epochs: bool = False  # epoch numbers in the fields are local times, written as if UTC
