"""What every file and wire format is turned into. Times are microseconds since 1970, in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# A finite number, text that is no number (a grade, a fault's name, "<0.05", "Bad Input"), or None for a bad reading.
Value: TypeAlias = float | str | None


class Message(NamedTuple):
    """One Kafka record, or one line of a file of such records."""

    value: bytes | None
    key: bytes | None = None
    offset: int = 0
    stamp: int | None = None  # Kafka's own time
    headers: Sequence[tuple[str, bytes | None]] = ()


@dataclass(slots=True)
class Record:
    """Readings, a lab result or a fault label, for one time and asset."""

    time: int
    values: dict[str, Value]
    asset: str | None = None
    whole: bool = True  # a whole row, rather than only the tags that changed
    known_at: int | None = None
    end: int | None = None  # the last time that a label covers
    key: str | None = None  # the sender's own identity for it, by which it can be corrected or withdrawn
    withdrawn: bool = False
    # Where it came from, for rejects: Kafka's partition, offset and time, or a file's line as the offset.
    partition: int | None = None
    offset: int = 0
    stamp: int | None = None


class Rejected(Exception):
    """One message, line or record cannot be used, and the rest carry on.

    `reason` is a fixed snake_case word, since it labels a metric. `detail` says what was wrong with this one.
    """

    def __init__(self, reason: str, detail: str, offset: int = 0) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.offset = reason, detail, offset


class Unavailable(Exception):
    """Something that a decoder needs, such as a schema registry, is out of reach. Try the same message again later."""
