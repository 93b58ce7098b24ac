"""Wire formats. Each public module is named after its `format` setting, and holds one subclass of `Format`."""

import pkgutil
from importlib import import_module
from typing import Any

from plantwatch.connectors.formats._base import Format
from plantwatch.connectors.formats._decoder import TABLE_ROW, Decoder
from plantwatch.connectors.formats._resolver import Resolver
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.owners import TagOwners

__all__ = ["TABLE_ROW", "Decoder", "Format", "Resolver", "format_names", "format_type", "open_decoder", "open_resolver"]


def format_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def format_type(name: str) -> type[Format]:
    module = import_module(f"{__name__}.{name}")
    return next(kind for kind in Format.__subclasses__() if kind.__module__ == module.__name__)


def open_decoder(settings: Layout, memory: dict[str, Any]) -> Decoder:
    """A decoder for one partition of a source. It keeps what it learns in `memory`, as plain values."""
    return Decoder(format_type(settings.format)(settings, memory), settings, memory)


def open_resolver(settings: Layout, memory: dict[str, Any]) -> Resolver:
    """For the records of all of a source's partitions, in time order."""
    kind = format_type(settings.format)
    decoder = Decoder(kind(settings, memory), settings, memory, merged=True) if kind.needs_start else None
    return Resolver(decoder, TagOwners(memory))
