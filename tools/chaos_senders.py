"""What the chaos run's senders get wrong: dates, clocks, connections and fields."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, HOUR, MINUTE

SENDER_FAULTS = ("wrong date", "skewed clock", "cut gateway", "stray fields")
GATEWAY_ASSETS = ("skid-0", "skid-1")  # their tags come one by one, through two gateways
TAGS = {"a": "east", "b": "east", "c": "east", "d": "west", "e": "west"}  # with the gateway of each
LASTING = 20  # minutes


class Senders:
    """Faults strike the `victim` among the assets that send whole rows, and those whose tags come one by one."""

    def __init__(self, victim: str, seed: int) -> None:
        self.victim, self._rng = victim, random.Random(seed)
        self.struck = Counter[str]()
        self._left: dict[tuple[str, str], int] = {}  # minutes, by fault and asset
        self._stored: dict[str, list[dict[str, Any]]] = {asset: [] for asset in GATEWAY_ASSETS}

    def strike(self, fault: str) -> None:
        lasts = fault in ("skewed clock", "cut gateway")
        self._left[fault, self._rng.choice(GATEWAY_ASSETS) if lasts else self.victim] = LASTING if lasts else 1

    def rows(self, row: dict[str, Any], time: int) -> Iterator[dict[str, Any]]:
        """What is sent for one of an asset's rows."""
        if self._strikes("wrong date", row["unit"]):
            yield row | {"time": format_time(time + self._rng.choice((3 * HOUR, 40 * DAY, 7300 * DAY, -7300 * DAY)))}
        if self._strikes("stray fields", row["unit"]):
            row = row | {f"stray-{self.struck['stray fields']}-{number}": 1 for number in range(19_000)}
        yield row

    def readings(self, asset: str, time: int) -> list[dict[str, Any]]:
        """What an asset's gateways send for one scan, as Telegraf writes it."""
        skew, cut = 10 * MINUTE * self._strikes("skewed clock", asset), self._strikes("cut gateway", asset)
        waiting = self._stored[asset] + [
            {
                "name": "opc",
                "tags": {"host": host, "unit": asset},
                "fields": {tag: self._rng.random()},
                "timestamp": (time + skew * (tag == "a")) // 1000,
            }
            for tag, host in TAGS.items()
        ]
        self._stored[asset] = [one for one in waiting if cut and one["tags"]["host"] == "west"]
        return [one for one in waiting if not (cut and one["tags"]["host"] == "west")]

    def _strikes(self, fault: str, asset: str) -> bool:
        if strikes := self._left.get((fault, asset), 0) > 0:
            self._left[fault, asset] -= 1
            self.struck[fault] += 1
        return strikes
