"""`plantwatch read`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import click
import orjson

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files import read_records
from plantwatch.connectors.parsing.names import NameSet, listed, suggest
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.cli.arguments import config_argument
from plantwatch.daemon.commissioning.findings import printable
from plantwatch.daemon.commissioning.sampling import from_topic
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.loading import load_config

_MOST_REJECTS_SHOWN = 10  # for each reason


@click.command("read")
@config_argument
@click.argument("name", metavar="SOURCE")
@click.option(
    "--from",
    "origin",
    type=click.Choice(["file", "topic", "history"]),
    help="Which to read. By default, the first of these that the source has.",
)
@click.option("--limit", type=click.IntRange(min=1), help="Stop after this many lines.")
def command(config_path: Path, name: str, origin: str | None, limit: int | None) -> None:
    """Print what is understood of a source, as one JSON line for each reading."""
    config = load_config(config_path)
    rejects: Counter[str] = Counter()
    # Text in these is a name. In any other tag it stands where a number should be.
    worded = NameSet(
        tag for each in config.monitors.values() for tag in (getattr(each, "fault_field", "fault"), *each.text_tags)
    )
    lines = (line for record in _records(_items(config, name, origin), rejects) for line in _lines(record, worded))
    stdout, count = sys.stdout.buffer, 0
    for line in islice(lines, limit):
        stdout.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        count += 1
    stdout.flush()
    if rejects:
        click.echo(f"{rejects.total():,} rejected in all.", err=True)
    if not count:
        raise UserError(f"sources.{name} gave no reading; `plantwatch check` shows more")


def _items(config: Config, name: str, origin: str | None) -> Iterator[Record | Rejected]:
    source = config.sources.get(name)
    if source is None:
        hint = suggest(name, config.sources) or f" There are {listed(config.sources)}."
        raise UserError(f"there is no source {name!r}.{hint}")
    places = [origin] if origin else ["file", "topic", "history"]
    chosen = next((place for place in places if getattr(source, place)), None)
    if chosen is None:
        raise UserError(f"sources.{name} has no {' or '.join(places)}")
    if chosen == "topic":
        return from_topic(config.kafka, source, sample=False)
    return read_records(getattr(source, chosen), source)


def _records(items: Iterator[Record | Rejected], rejects: Counter[str]) -> Iterator[Record]:
    for item in items:
        if isinstance(item, Record):
            yield item
            continue
        rejects[item.reason] += 1
        if rejects[item.reason] <= _MOST_REJECTS_SHOWN:
            place = "" if item.detail.startswith("partition ") else f"line {item.offset}: "
            click.echo(f"Rejected as {item.reason}: {place}{printable(item.detail)}", err=True)


def _lines(record: Record, worded: NameSet) -> Iterator[dict[str, Any]]:
    times = {name: format_time(time) for name, time in (("end", record.end), ("known_at", record.known_at)) if time}
    extra = times | ({"key": record.key} if record.key else {}) | ({"withdrawn": True} if record.withdrawn else {})
    time = format_time(record.time)
    for tag, value in record.values.items():
        line: dict[str, Any] = {"time": time, "asset": record.asset, "tag": tag, "value": value}
        if isinstance(value, str) and tag not in worded:
            line |= {"value": None, "text": value}
        yield line | extra
