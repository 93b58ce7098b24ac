"""From the files and topics that `init` is given to sources: a month's files are one, a workbook may be two."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from plantwatch.connectors.errors import DateOrderError, UserError
from plantwatch.connectors.files.grids import GRID_OPENERS, open_grids
from plantwatch.connectors.files.opening import find_files
from plantwatch.connectors.files.sheets import open_sheets
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.names import listed, squash
from plantwatch.connectors.parsing.numbers import numeric_fields
from plantwatch.connectors.parsing.roles import find_roles
from plantwatch.connectors.records import DAY
from plantwatch.daemon.commissioning.candidates import CandidateSource
from plantwatch.daemon.commissioning.guessing import Guess, guess


def guess_files(paths: list[Path], given: dict[str, Any]) -> list[Guess]:
    guesses, undated = [], []
    for path in _as_patterns(paths, Layout(**given)):
        for settings in _by_sheet(path, given):
            try:
                guesses.append(guess(CandidateSource(path), settings))
            except DateOrderError as error:
                undated.append((CandidateSource(path), settings, error))
    return guesses + [_dated_by_others(*each, guesses) for each in undated]


def _as_patterns(paths: list[Path], layout: Layout) -> list[Path]:
    """Files with the same columns and tags become the pattern that matches them, as the shell has expanded it."""
    groups: list[tuple[object, set[str], list[Path]]] = []
    for path in dict.fromkeys(paths):
        shape, tags = _shape(path, layout)
        for other_shape, other_tags, members in groups:
            if shape == other_shape and (tags & other_tags or not tags | other_tags):
                members.append(path)
                break
        else:
            groups.append((shape, tags, [path]))
    return [_pattern(members) for _, _, members in groups]


def _shape(path: Path, layout: Layout) -> tuple[object, set[str]]:
    """A table's columns and, if it is long, its first tags."""
    specimen = CandidateSource(path)
    try:
        entries = specimen.entries(layout.model_copy(update={"format": specimen.likely_format(layout)}))
    except UserError:
        return path, set()  # it is reported when it is read
    if not entries or "*" in path.name:
        return path, set()
    if not entries[0].tabular:
        return path.suffix, {name for entry in entries for name in entry.fields}
    columns = list(entries[0].fields)
    tag = find_roles(layout, columns, (), True, numeric_fields(entries[0].fields)).tag
    return (path.suffix, *sorted(map(squash, columns))), {
        str(entry.fields.get(name)) for entry in entries for name in tag
    }


def _pattern(files: list[Path]) -> Path:
    if len(files) == 1:
        return files[0]
    names = [str(file) for file in files]
    start = _shared_start(names)
    end = _shared_start([name[len(start) :][::-1] for name in names])[::-1]
    # Without the digits that they happen to share, the pattern also fits next month's file.
    for pattern in (Path(f"{start.rstrip('0123456789-')}*{end}"), Path(f"{start}*{end}")):
        with suppress(UserError):
            if set(find_files(pattern)) == set(files):
                return pattern
    raise UserError(
        f"{listed(file.name for file in files)} have the same columns, but no pattern matches just them; "
        "put them in a folder of their own"
    )


def _shared_start(texts: list[str]) -> str:
    return "".join(letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts)))


def _by_sheet(path: Path, given: dict[str, Any]) -> list[dict[str, Any]]:
    first, layout = find_files(path)[0], Layout(**given)
    if first.suffix.lower() not in GRID_OPENERS:
        return [given]
    sheets = [grid.sheet for grid in open_grids(first, layout.model_copy(update={"sheet": None}))]
    if sheets == [None]:
        return [{name: value for name, value in given.items() if name != "sheet"}]
    with suppress(UserError):
        open_sheets(first, layout, needs_times=True)
        return [given]
    tables = []
    for sheet in sheets if layout.sheet is None else ():
        with suppress(UserError):
            if "date" in open_sheets(first, Layout(**given, sheet=sheet), needs_times=True)[0].header.kinds:
                tables.append(given | {"sheet": sheet})
    return tables or [given]


def _dated_by_others(
    specimen: CandidateSource, settings: dict[str, Any], error: UserError, others: list[Guess]
) -> Guess:
    """A short lab sheet may not show its order of day and month, but only one order puts it beside the others."""
    fitting = []
    for order in ("dmy", "mdy"):
        with suppress(UserError):
            made = guess(specimen, settings | {"date_order": order})
            start, end = made.found.start or 0, made.found.end or 0
            if any((each.found.start or 0) - DAY <= start and end <= (each.found.end or 0) + DAY for each in others):
                made.notes["date_order"] = "the only order that puts these dates among those of the other files"
                fitting.append(made)
    if len(fitting) != 1:
        raise UserError(f"{error} (here, with --date-order)")
    return fitting[0]
