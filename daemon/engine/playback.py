"""Drive an engine from inputs that have an end: files, or topics up to given offsets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeAlias

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files import read_records
from plantwatch.connectors.records import Message, Record, Rejected
from plantwatch.daemon.engine.engine import Engine
from plantwatch.daemon.engine.output import HISTORY, Output
from plantwatch.daemon.ingest.merge import PartitionKey

Feed: TypeAlias = Iterable[Message] | Iterable[Record | Rejected]
BATCH = 1000


def play(engine: Engine, feeds: Mapping[PartitionKey, Feed], batch: int = BATCH) -> Iterator[Output]:
    """Read the feeds to their ends, and yield the output batch by batch."""
    unread = {key: iter(feed) for key, feed in feeds.items()}
    for key in feeds:
        engine.intake.open_lane(key)
    moved = True
    while unread or moved:
        for key in sorted(engine.wanted(feeds.keys() - unread) & unread.keys()):
            items: Sequence = list(islice(unread[key], batch))
            if engine.receive(key, items) < len(items):
                raise UserError(f"sources.{key[0]}: {engine.intake.waiting_for[key]}")
            if len(items) < batch:
                del unread[key]
        moved = engine.advance(feeds.keys() - unread, batch) > 0
        yield engine.take_output()


def learn_history(engine: Engine) -> Iterator[Output]:
    """Learn from the sources' `history` files. Yields rejects and counts, and no predictions or alerts."""
    feeds = {
        (name, HISTORY): read_records(source.history, source)
        for name, source in engine.config.used_sources.items()
        if source.history
    }
    if not feeds:
        return
    with engine.history():
        for output in play(engine, feeds):
            yield _muted(output)
        engine.intake.release_for_good(rest := Output())
        engine.close_rows()
        yield _muted(engine.take_output())
        yield rest


def _muted(output: Output) -> Output:
    output.predictions, output.alerts = [], []
    return output
