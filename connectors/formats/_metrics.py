"""Telegraf's metric, which its JSON and its line protocol both carry."""

from typing import Any

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.parsing.quality import Quality, opc_ua_quality
from plantwatch.connectors.parsing.roles import TAGS, find_field, usual_field

_NOT_OF_THE_DEVICE = ("host", "Quality", "DataType")  # a standby gateway sends the same tags from another host


def metric_entry(layout: Layout, name: str, tags: dict[str, Any], fields: dict[str, Any], time: Any) -> Entry:
    # The OPC UA inputs add these two fields, and a converter can turn them into tags.
    status = fields.pop("Quality", tags.get("Quality"))
    fields.pop("DataType", None)
    labels = {"name": name, "measurement": name} | tags | {"Quality": status}
    quality = Quality.GOOD if layout.quality else opc_ua_quality(status)
    if list(fields) == ["value"] and not any(find_field(each, list(labels)) for each in layout.tag):
        holder = usual_field((*TAGS, "name", "sensor", "id"), tags)
        fields = {as_text(tags[holder]) if holder else name: fields["value"]}
    device = sorted(f"{key}={value}" for key, value in tags.items() if key not in _NOT_OF_THE_DEVICE)
    return Entry(fields, labels, False, time, quality, sender=",".join([name, *device])[:512])
