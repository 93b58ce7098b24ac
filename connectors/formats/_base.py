"""The interface of a wire format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.times import TimeReader
from plantwatch.connectors.records import DAY, Message, Rejected


class Format(ABC):
    """Takes one format's messages apart. Names, ranges, times and limits are dealt with afterwards, alike for all."""

    binary: ClassVar[bool] = False  # so a file cannot hold one message a line
    needs_start: ClassVar[bool] = False  # its later messages cannot be read without earlier ones, of any partition
    reads_tombstones: ClassVar[bool] = False  # messages with no value, which the others never see

    def __init__(self, layout: Layout, memory: dict[str, Any]) -> None:
        self.layout, self.memory = layout, memory

    @classmethod
    @abstractmethod
    def recognises(cls, message: Message, document: Any) -> bool:
        """Whether a message bears this format's marks. `document` is its JSON, or None if it is not JSON."""

    @abstractmethod
    def entries(self, message: Message) -> Iterable[Entry | Rejected]:
        """Raise `Rejected` for a message that is of no use, and yield it for a bad part of one."""

    def seal(self, message: Message) -> tuple[int, Message] | None:
        """With `needs_start`: a message's time and all that is needed to read it again, unless it says nothing."""
        return None

    def flat_reader(self) -> Callable[[bytes], dict[str, Any]] | None:
        """A short cut: it gives a message's fields if they are a flat row of floats and text, or raises ValueError."""
        return None


def header(message: Message, name: str) -> bytes | None:
    return next((value for key, value in reversed(message.headers) if key == name), None)


def text_of(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def bring_forward(entries: list[Entry]) -> list[Entry]:
    """In a message that states every tag's present value, date the long-unchanged ones with the newest.

    A set point carries the time of its last change, perhaps months ago, and would be refused as badly dated.
    """
    if all(entry.time == entries[0].time for entry in entries):
        return entries
    reader, dated = TimeReader("UTC", None, {}), []
    latest: dict[str, int] = {}
    for entry in entries:
        try:
            dated.append((reader.read(entry.time), entry))
        except Rejected:
            continue
        latest.update({name: max(dated[-1][0], latest.get(name, 0)) for name in entry.fields})
    if len(latest) == len(dated):  # several readings of one tag are a back-fill, not a snapshot
        newest, source = max(dated, key=lambda pair: pair[0], default=(0, entries[0]))
        for time, entry in dated:
            if DAY < newest - time < 365 * DAY:
                entry.time = source.time
    return entries
