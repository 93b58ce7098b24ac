"""How a snapshot and its journal are laid out as records of the state topic.

    manifest         the snapshot in force: its generation, side and number of chunks
    snapshot/A/0...  its items. The next one goes to side B, so a crash halfway leaves this one whole
    journal/0...     what has happened since, one item for each transaction

Items are cut into chunks, as a broker takes at most 1 MiB in a record. Each chunk starts with its generation, since
compaction leaves the tail of a longer, older journal in place.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from plantwatch.daemon.state import codec
from plantwatch.models.stored import stored

MANIFEST = b"manifest"
CHUNK_BYTES = 512 << 10
_HEADER = struct.Struct(">Q?")  # generation; whether the chunk ends its item


@stored("manifest")
@dataclass(frozen=True)
class Manifest:
    generation: int
    side: str
    chunks: int


def snapshot_key(side: str, index: int) -> bytes:
    return f"snapshot/{side}/{index}".encode()


def journal_key(index: int) -> bytes:
    return f"journal/{index}".encode()


def cut(item: Any, generation: int) -> list[bytes]:
    data = codec.dumps(item)
    starts = range(0, len(data), CHUNK_BYTES)
    return [_HEADER.pack(generation, start == starts[-1]) + data[start : start + CHUNK_BYTES] for start in starts]


def read(get: Callable[[bytes], bytes | None], manifest: Manifest) -> tuple[list[Any], list[Any]]:
    """The snapshot's items and the journal's."""

    def snapshot() -> Iterator[tuple[bool, bytes]]:
        for index in range(manifest.chunks):
            if not (chunk := _open(get(snapshot_key(manifest.side, index)), manifest.generation)):
                raise codec.CorruptState(f"chunk {index} of the snapshot is missing")
            yield chunk

    def journal() -> Iterator[tuple[bool, bytes]]:
        for index in count():
            if not (chunk := _open(get(journal_key(index)), manifest.generation)):
                return
            yield chunk

    return list(_join(snapshot())), list(_join(journal()))


def _open(value: bytes | None, generation: int) -> tuple[bool, bytes] | None:
    if value is None or len(value) < _HEADER.size:
        return None
    own_generation, last = _HEADER.unpack_from(value)
    return (last, value[_HEADER.size :]) if own_generation == generation else None


def _join(chunks: Iterator[tuple[bool, bytes]]) -> Iterator[Any]:
    parts = []
    for last, part in chunks:
        parts.append(part)
        if last:
            yield codec.loads(b"".join(parts))
            parts = []
    if parts:
        raise codec.CorruptState("an item has lost its last chunk")
