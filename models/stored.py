"""The register of classes that may appear in stored state, and of migrations from earlier formats."""

from collections.abc import Callable
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T", bound=type)
Migration: TypeAlias = Callable[[SimpleNamespace], Any]

CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}
MIGRATIONS: dict[tuple[int, str], Migration] = {}  # by the format that is read, and stored name


def stored(name: str) -> Callable[[T], T]:
    """Let a dataclass, or a msgspec struct, be stored under `name`.

    The name and the field names are part of the stored format, so the class may move or be renamed, and a field may
    be added with a default or dropped. Any other change needs a migration. Fields hold None, bool, int, float, str,
    bytes, list, tuple, set, deque, dict, numeric arrays and other stored dataclasses. Loading sets the fields and runs
    none of the class's code, and an object that two fields share comes back as two. Keep what can be derived in a
    `cached_property`.
    """

    def register(cls: T) -> T:
        if not (is_dataclass(cls) or hasattr(cls, "__struct_fields__")) or name in CLASSES:
            raise TypeError(f"{cls.__name__} must be a dataclass or struct, and {name!r} a name that no other has")
        CLASSES[name], NAMES[cls] = cls, name
        return cls

    return register


def migrates(name: str, from_format: int) -> Callable[[Migration], Migration]:
    """Turn what an earlier format stored under `name` into today's object.

    The function gets the old fields as a namespace, already migrated themselves.
    """

    def register(migration: Migration) -> Migration:
        MIGRATIONS[from_format, name] = migration
        return migration

    return register


def retired(*names: str, from_format: int) -> None:
    """Read classes that are gone as namespaces, for the migration of whatever held them to use or drop."""
    for name in names:
        MIGRATIONS[from_format, name] = lambda old: old
