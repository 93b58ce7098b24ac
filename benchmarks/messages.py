"""What it costs to decode one tag a message, on 2,000 tags, beside a loop that only parses them."""

import gc
import time
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from benchmarks.scenario import print_table, target
from plantwatch.connectors.formats import open_decoder, open_resolver
from plantwatch.connectors.formats._sparkplug_schema import Payload
from plantwatch.connectors.records import SECOND, Message
from plantwatch.daemon.settings.source import SourceSettings
from tests.feeds.plant import START
from tests.feeds.senders import SENDERS, sparkplug_message

TAGS, SCANS, BATCH = 2_000, 5, 1_000
PARSERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("telegraf", "kepware", "opcua", "umh"), msgspec.json.Decoder().decode),
    "sparkplug": Payload.FromString,
    "influx": lambda value: value.decode().split(" "),
}


def one_tag_messages(name: str, scans: int = SCANS) -> tuple[list[Message], list[Message]]:
    """Those that come first, such as a birth, and then the readings."""
    rng, tags = np.random.default_rng(0), [f"TI{number:04}" for number in range(TAGS)]
    readings = [
        (START + n * SECOND, place, round(rng.normal(50, 10), 4)) for n in range(scans) for place in range(TAGS)
    ]
    if name != "sparkplug":
        return [], [SENDERS[name]([(at, {tags[place]: value})])[0]._replace(stamp=at) for at, place, value in readings]
    birth = sparkplug_message("NBIRTH", START, *([(1, tag), (2, n), (4, 10), (13, 1.0)] for n, tag in enumerate(tags)))
    data = [sparkplug_message("NDATA", at, [(2, n), (3, at // 1000), (13, value)]) for at, n, value in readings]
    return [birth], [message._replace(stamp=at) for message, (at, _, _) in zip(data, readings)]


def _microseconds(work: Callable[[list[Message]], object], messages: list[Message]) -> float:
    """For each message. The least of several tries, since other processes only ever add to it."""
    tries = []
    for _ in range(7):
        start = time.process_time()
        for first in range(0, len(messages), BATCH):
            work(messages[first : first + BATCH])
        tries.append(time.process_time() - start)
    return min(tries) * 1e6 / len(messages)


def _decoding(name: str, first: list[Message], apart: bool) -> Callable[[list[Message]], object]:
    """With `apart`, the first messages come on another partition."""
    settings = SourceSettings(format=name)
    decode, resolve = open_decoder(settings, {}).decode, open_resolver(settings, {}).resolve
    resolve([record for each in first for record in (open_decoder(settings, {}).decode if apart else decode)(each)])
    return lambda batch: resolve([record for message in batch for record in decode(message)])


def run() -> bool:
    gc.set_threshold(100_000)  # as the command does
    rows, met = [], True
    for name, apart in [*((name, False) for name in PARSERS), ("sparkplug", True)]:
        first, messages = one_tag_messages(name)
        parse, decode = PARSERS[name], _decoding(name, first, apart)
        met &= len(decode(messages)[0]) == len(messages) or target(name, "readings were lost", False)  # type: ignore[index]
        bare = _microseconds(lambda batch, parse=parse: [parse(message.value) for message in batch], messages)  # type: ignore[misc]
        own = _microseconds(decode, messages)
        rows.append((name + ", births on another partition" * apart, bare, own, f"{1e6 / own:,.0f}"))
    header = "format", "parsing alone, µs", "decoding to records, µs", "messages a CPU-second"
    print_table(f"One tag a message, on {TAGS:,} tags", header, rows)
    return met
