"""With `keyed_by_asset`: which shard has each asset, as the shards tell one another on the assets topic."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import Message

REFRESH = 600  # seconds between a shard's claims of an asset that keeps sending
OVERLAP = 3 * REFRESH  # two claims this recent mean that it is on two partitions now
MOVED = 86_400  # one claim this much newer than another means that it has moved for good


class Claim(NamedTuple):
    """One shard's word that it has an asset."""

    made: int  # in seconds since 1970
    latest_row: int = 0
    alerts: tuple[str, ...] = ()  # the ids of those that are open there

    def message(self, topic: str, shard: int, asset: str | None) -> MessageBatch:
        """With no asset, it says that the shard has caught up, and so has claimed all of its own."""
        key = str(shard) if asset is None else f"{shard}/{asset}"
        value = " ".join((str(self.made), str(self.latest_row), *self.alerts))
        return MessageBatch(topic, key.encode(), [value.encode()], 0)


class Claims:
    """What all shards have claimed. `news` gives the topic's messages since it was last called, up to its end."""

    def __init__(self, news: Callable[[], Iterable[Message]]) -> None:
        self._news, self._reading = news, threading.Lock()
        self._claims: dict[str, dict[int, Claim]] = {}  # by asset, then shard
        self.contested: frozenset[str] = frozenset()  # the assets that several shards have claimed
        self.caught_up: frozenset[int] = frozenset()

    def refresh(self) -> None:
        """Hear all that has been claimed by now. Any thread may call it."""
        with self._reading:
            self._hear(self._news())

    def _hear(self, messages: Iterable[Message]) -> None:
        for message in messages:
            shard, slash, asset = (message.key or b"").decode(errors="replace").partition("/")
            words = (message.value or b"").decode(errors="replace").split()
            if not (words and all(number.isdecimal() for number in (shard, *words[:2]))):
                continue
            if not slash:
                self.caught_up |= {int(shard)}
                continue
            claim = Claim(int(words[0]), int(words[1]) if words[1:] else 0, tuple(words[2:]))
            self._claims[asset] = self.holders(asset) | {int(shard): claim}
            if len(self._claims[asset]) > 1 and asset not in self.contested:
                self.contested |= {asset}

    def holders(self, asset: str) -> dict[int, Claim]:
        return self._claims.get(asset, {})

    def conflicts(self) -> dict[str, list[int]]:
        since = time.time() - OVERLAP
        recent = {
            asset: sorted(shard for shard, claim in self.holders(asset).items() if claim.made > since)
            for asset in sorted(self.contested)
        }
        return {asset: shards for asset, shards in recent.items() if len(shards) > 1}
