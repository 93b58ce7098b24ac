"""Write a draft as commented TOML."""

import json
import os
from pathlib import Path
from typing import Any

from plantwatch.connectors.parsing.names import listed
from plantwatch.daemon.commissioning.drafting import Draft
from plantwatch.daemon.commissioning.findings import printable
from plantwatch.daemon.commissioning.guessing import Guess
from plantwatch.daemon.commissioning.wording import about, counted, moment
from plantwatch.daemon.settings.source import SourceSettings
from plantwatch.daemon.settings.types import format_duration


def config_text(drafted: Draft, brokers: str | None, folder: Path | None) -> str:
    """Paths are relative to `folder`, or absolute if it is not known where the config will be saved."""
    lines = ["# Drafted by `plantwatch init`. Try it with `plantwatch check` and `plantwatch replay`."]
    if brokers:
        lines += ["", "[kafka]", _line("brokers", brokers)]
    for name, made in drafted.sources.items():
        lines += ["", *_source(name, made, name in drafted.row_sources, folder)]
    for monitor in drafted.monitors:
        lines += ["", _comment(monitor.comment), f"[{monitor.section}.{monitor.name}]"]
        lines += [_line(key, value, monitor.notes.get(key)) for key, value in monitor.settings.items()]
    return "\n".join(lines) + "\n"


def _source(name: str, made: Guess, has_rows: bool, folder: Path | None) -> list[str]:
    found, settings = made.found, made.settings
    span = f"{counted(found.records, 'record')} from {moment(found.start or 0)} to {moment(found.end or 0)}"
    rate = f", a row every {about(found.period)}" if has_rows and found.period else ""
    lines = [_comment(f"{span}{rate}."), _comment(f"{counted(len(found.tags), 'tag')}: {listed(found.tags, 8)}.")]
    if found.assets:
        lines.append(_comment(f"{counted(len(found.assets), 'asset')}: {listed(found.assets, 8)}."))
    lines.append(f"[sources.{name}]")
    if (path := made.specimen.path) is not None:
        lines.append(_line("file", Path(os.path.relpath(path, folder) if folder else path.absolute()).as_posix()))
        lines.append("# " + _line("topic", f"plant.{name}", "for `plantwatch run`; then rename `file` to `history`"))
    else:
        lines.append(_line("topic", made.specimen.topic))
    lines += [_line(key, settings[key], made.notes.get(key)) for key in SourceSettings.model_fields if key in settings]
    if made.zoneless and "timezone" not in settings:
        lines.append("# " + _line("timezone", "Europe/Berlin", "these times have no zone, and are read as UTC"))
    if has_rows and found.period and not all(record.whole for record in found.kept[:100]):
        lines.append("# " + _line("period", format_duration(found.period), "inferred; a longer one averages the tags"))
    if not has_rows and "known_at" not in settings and name.startswith("lab"):
        lines.append("# " + _line("delay", "4h", "from sample to result; unset, it is known when the next is drawn"))
    return lines


def _line(key: str, value: Any, note: str | None = None) -> str:
    return f"{key} = {_toml(value)}" + (f"  {_comment(note)}" if note else "")


def _comment(text: str) -> str:
    return f"# {printable(text)}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    # JSON's strings, booleans and lists are TOML's too, once DEL is escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
