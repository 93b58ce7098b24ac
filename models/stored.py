"""The register of classes that may appear in stored state."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import TypeVar

T = TypeVar("T", bound=type)

CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[T], T]:
    """Let a dataclass be stored under `name`.

    The name and the field names are part of the stored format, so the class may move or be renamed but they may not.
    A field added later needs a default. Fields hold None, bool, int, float, str, bytes, list, tuple, set, deque,
    dict, numeric arrays and other stored dataclasses. Loading sets the fields and runs none of the class's code, and
    an object that two fields share comes back as two. Keep what can be derived in a `cached_property`.
    """

    def register(cls: T) -> T:
        if not is_dataclass(cls) or name in CLASSES:
            raise TypeError(f"{cls.__name__} must be a dataclass, and {name!r} a name that no other has")
        CLASSES[name], NAMES[cls] = cls, name
        return cls

    return register
