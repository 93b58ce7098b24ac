"""`plantwatch init`."""

import os
import tomllib
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.layout import Layout
from plantwatch.daemon.commissioning.candidates import CandidateSource
from plantwatch.daemon.commissioning.config_text import config_text
from plantwatch.daemon.commissioning.drafting import Draft, draft
from plantwatch.daemon.commissioning.findings import printable
from plantwatch.daemon.commissioning.gathering import guess_files
from plantwatch.daemon.commissioning.guessing import guess
from plantwatch.daemon.settings.config import KafkaSettings
from plantwatch.daemon.settings.loading import make_config


@click.command("init")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--topic", "topics", multiple=True, help="Sample this topic. May be given several times.")
@click.option("--brokers", help="Kafka's host:port. Credentials come from PLANTWATCH_KAFKA__... variables.")
@click.option("--target", help="The lab result to estimate, or the tag to forecast.")
@click.option("--out", type=click.Path(path_type=Path), help="Write to this new file, not to standard output.")
@click.option("--timezone", help="Of times that have none, such as Europe/Berlin.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Where the dates do not show it.")
@click.option("--decimal", type=click.Choice([".", ","]), help="Where the numbers do not show it.")
@click.option("--encoding", help="Of text files that are not UTF-8 or UTF-16, such as cp1252.")
@click.option("--sheet", help="Of a workbook.")
@click.option("--schema-registry", metavar="URL", help="For a topic in Avro.")
def command(
    files: tuple[Path, ...],
    topics: tuple[str, ...],
    brokers: str | None,
    target: str | None,
    out: Path | None,
    **layout: Any,
) -> None:
    """Draft a config from exports, spreadsheets or topics."""
    if not files and not topics:
        raise UserError("name the files to look at, or a --topic")
    if out and out.exists():
        raise UserError(f"{out} exists already; choose another name, or remove it")
    given = _valid({name: value for name, value in layout.items() if value is not None})
    guesses = guess_files(list(files), given)
    if topics:
        kafka = _kafka_settings(brokers)
        brokers = kafka.brokers
        on_topic = {name: value for name, value in given.items() if name not in ("encoding", "sheet")}
        guesses += [guess(CandidateSource.of_topic(kafka, topic), on_topic) for topic in topics]
    drafted = draft(guesses, target)
    text = config_text(drafted, brokers, out.parent if out else None)
    make_config(tomllib.loads(text), origin="the draft")
    if out is None:
        click.echo(text.encode(), nl=False)
    else:
        try:
            out.write_text(text, encoding="utf-8")
        except OSError as error:
            raise UserError(f"cannot write {out}: {error.strerror}") from None
        click.echo(f"Wrote {out}. Next: plantwatch check {out}", err=True)
    for warning in _warnings(drafted):
        click.echo(f"Warning: {printable(warning)}", err=True)


def _valid(given: dict[str, Any]) -> dict[str, Any]:
    try:
        Layout(**given)
    except ValidationError as error:
        first = error.errors()[0]
        option = str(first["loc"][0]).replace("_", "-")
        raise UserError(f"--{option}: {first['msg'].removeprefix('Value error, ')}") from None
    return given


def _kafka_settings(brokers: str | None) -> KafkaSettings:
    """As a config would have them, with the environment laid over it."""
    environment = {name: text for name, text in os.environ.items() if name.startswith("PLANTWATCH_KAFKA__")}
    if brokers:
        environment["PLANTWATCH_KAFKA__BROKERS"] = brokers
    least = {"sources": {"any": {}}, "fault_monitors": {"any": {"inputs": "any"}}}
    return make_config(least, environment=environment, origin="the connection to Kafka").kafka


def _warnings(drafted: Draft) -> list[str]:
    warnings = []
    for name, made in drafted.sources.items():
        # Only rows have to be in order and distinct.
        reasons = set(made.found.rejects) - (set() if name in drafted.row_sources else {"late", "duplicate"})
        for reason in sorted(reasons):
            count, example = made.found.rejects[reason], made.found.examples[reason]
            warnings.append(f"{made.specimen}: {count:,} rejected as {reason}, first at {example}")
    local = [made for made in drafted.sources.values() if made.zoneless and "timezone" not in made.settings]
    if 0 < len(local) < len(drafted.sources):
        warnings.append(
            f"{local[0].specimen} has times with no zone, and others have one; give --timezone unless it is UTC"
        )
    return warnings
