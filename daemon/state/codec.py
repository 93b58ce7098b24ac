"""The stored format: MessagePack in a checksummed Zstandard frame, behind a version number.

Loading builds plain values, numeric arrays and the dataclasses that `plantwatch.models.stored` lists. It imports
nothing and calls no constructor, so stored state cannot run code. A list or a plain value stands for itself; anything
else is a map whose only key names its type. State of an earlier format goes through the registered migrations.
"""

from collections import deque
from dataclasses import MISSING, fields
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np
import zstandard

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import Record
from plantwatch.models.stored import CLASSES, MIGRATIONS, NAMES, stored

FORMAT = 2
_MAGIC = b"PWS"
_PLAIN = {type(None), bool, float, str, bytes}
_NUMERIC_KINDS = "biuf"

stored("record")(Record)


class CorruptState(Exception):
    """The bytes are not what was written."""


class NewerState(UserError):
    """A later plantwatch wrote this state."""


def dumps(value: Any) -> bytes:
    body = msgspec.msgpack.encode(_pack(value))
    return _MAGIC + bytes([FORMAT]) + zstandard.ZstdCompressor(level=1, write_checksum=True).compress(body)


def loads(data: bytes) -> Any:
    if len(data) < 4 or data[:3] != _MAGIC:
        raise CorruptState("it does not start as plantwatch state does")
    if data[3] > FORMAT:
        raise NewerState(
            f"the stored state has format {data[3]}, and this plantwatch reads up to format {FORMAT}; "
            "run the newer plantwatch that wrote it. The state has not been changed."
        )
    try:
        return _unpack(msgspec.msgpack.decode(zstandard.ZstdDecompressor().decompress(data[4:])), data[3])
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise CorruptState(f"{type(error).__name__}: {error}") from error


def _pack(value: Any) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is int:
        return value if -(2**63) <= value < 2**64 else {"int": str(value)}  # a random generator's state is larger
    if kind is list:
        return _pack_all(value)
    if kind is np.ndarray and value.dtype.kind in _NUMERIC_KINDS:
        return {"array": [value.dtype.str, value.shape, value.tobytes()]}
    if kind in NAMES:
        return {"object": [NAMES[kind], {field.name: _pack(getattr(value, field.name)) for field in fields(kind)}]}
    if kind is dict:
        return {"dict": [_pack_all(value), _pack_all(value.values())]}
    if kind in (tuple, set, frozenset):
        return {kind.__name__: _pack_all(value)}
    if kind is deque:
        return {"deque": [_pack_all(value), value.maxlen]}
    if isinstance(value, np.generic):
        return _pack(value.item())
    raise TypeError(f"{kind.__name__} cannot be stored: {value!r:.80}")


def _pack_all(values: Any) -> list[Any]:
    return [value if type(value) in _PLAIN else _pack(value) for value in values]


def _unpack(value: Any, version: int) -> Any:
    if type(value) is list:
        return [_unpack(item, version) if type(item) in (list, dict) else item for item in value]
    if type(value) is not dict:
        return value
    ((kind, content),) = value.items()
    match kind:
        case "array":
            dtype = np.dtype(content[0])
            if dtype.kind not in _NUMERIC_KINDS:
                raise TypeError(f"an array of {dtype}")
            return np.frombuffer(content[2], dtype).reshape(content[1]).copy()
        case "object":
            return _unpack_object(content[0], content[1], version)
        case "dict":
            return dict(zip(_unpack(content[0], version), _unpack(content[1], version), strict=True))
        case "deque":
            return deque(_unpack(content[0], version), content[1])
    return {"int": int, "tuple": tuple, "set": set, "frozenset": frozenset}[kind](_unpack(content, version))


def _unpack_object(name: str, saved: dict[str, Any], version: int) -> Any:
    if migration := MIGRATIONS.get((version, name)):
        return migration(SimpleNamespace(**{field: _unpack(value, version) for field, value in saved.items()}))
    cls = CLASSES[name]
    made: Any = object.__new__(cls)
    for field in fields(cls):
        if field.name in saved or (field.default is MISSING and field.default_factory is MISSING):
            value = _unpack(saved[field.name], version)
        else:
            value = field.default if field.default_factory is MISSING else field.default_factory()
        object.__setattr__(made, field.name, value)
    return made
