"""Wire formats. Each public module is named after its `format` setting, and its `FORMAT` is a `Format`."""

from typing import Any

from plantwatch.connectors.formats._base import Format
from plantwatch.connectors.formats._decoder import TABLE_ROW, Decoder
from plantwatch.connectors.formats._resolver import Resolver
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.owners import TagOwners
from plantwatch.models.registry import Registry

__all__ = ["FORMATS", "TABLE_ROW", "Decoder", "Format", "Resolver", "open_decoder", "open_resolver"]


FORMATS = Registry[type[Format]](__name__, "plantwatch.formats", "FORMAT")


def open_decoder(settings: Layout, memory: dict[str, Any]) -> Decoder:
    """A decoder for one partition of a source. It keeps what it learns in `memory`, as plain values."""
    return Decoder(FORMATS[settings.format](settings, memory), settings, memory)


def open_resolver(settings: Layout, memory: dict[str, Any]) -> Resolver:
    """For the records of all of a source's partitions, in time order."""
    kind = FORMATS[settings.format]
    decoder = Decoder(kind(settings, memory), settings, memory, merged=True) if kind.needs_start else None
    return Resolver(decoder, TagOwners(memory))
