"""With `keyed_by_asset`: which shard has each asset, as the shards tell one another on the assets topic."""

import time
from collections.abc import Iterable

from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import Message

REFRESH = 600  # seconds between a shard's claims of an asset that keeps sending
OVERLAP = 3 * REFRESH  # two claims this recent mean that it is on two partitions now
MOVED = 86_400  # one claim this much newer than another means that it has moved for good


def claim(topic: str, shard: int, asset: str | None) -> MessageBatch:
    """With no asset, it says that the shard has caught up, and so has claimed all of its own."""
    key = str(shard) if asset is None else f"{shard}/{asset}"
    return MessageBatch(topic, key.encode(), [str(int(time.time())).encode()], 0)


class Claims:
    """One thread calls `hear`, and others ask."""

    def __init__(self) -> None:
        self._times: dict[str, dict[int, int]] = {}  # by asset, then shard
        self.caught_up: frozenset[int] = frozenset()

    def hear(self, messages: Iterable[Message]) -> None:
        for message in messages:
            shard, slash, asset = (message.key or b"").decode(errors="replace").partition("/")
            if not (shard.isdecimal() and message.value and message.value.isdigit()):
                continue
            if slash:
                self._times[asset] = self._times.get(asset, {}) | {int(shard): int(message.value)}
            else:
                self.caught_up |= {int(shard)}

    def holders(self, asset: str) -> dict[int, int]:
        return self._times.get(asset, {})

    def has_left(self, asset: str, shard: int) -> bool:
        times = self.holders(asset)
        return shard in times and max(times.values()) - times[shard] > MOVED

    def conflicts(self) -> dict[str, list[int]]:
        since = time.time() - OVERLAP
        shared = ((asset, times) for asset, times in list(self._times.items()) if len(times) > 1)
        recent = {asset: sorted(shard for shard in times if times[shard] > since) for asset, times in shared}
        return {asset: shards for asset, shards in recent.items() if len(shards) > 1}
