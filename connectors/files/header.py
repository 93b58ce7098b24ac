"""Find the row that names a table's columns, among titles, export details and units."""

import re
import unicodedata
from collections import Counter
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

from plantwatch.connectors.files.grids import Row
from plantwatch.connectors.parsing.dates import readings_of_date, split_clock
from plantwatch.connectors.parsing.names import as_text
from plantwatch.connectors.parsing.numbers import readings_of
from plantwatch.connectors.parsing.roles import find_field, usual_time

Kind: TypeAlias = Literal["", "date", "clock", "number", "text"]  # a date may come with its clock time

_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,6}[%°/³²µ\ufffd].{0,6}|-+|units?|utc|deg ?[cf]|ppm[vw]?|ppb|psi[ag]?|m?bar[ag]?|rpm|min|ph"
    r"|[kmgc]?(?:pa|wh?|var?|v|a|g|m|l|s|h|t|hz|j|k|c|f|n)[23]?",
    re.IGNORECASE,
)
_MOST_COLUMNS_JUDGED = 200


class Header(NamedTuple):
    names: list[str]  # "" for a column that has none
    line: int  # 0 if the file has no header
    first_line: int  # of data
    kinds: list[Kind]  # of the first columns


def kind_of(cell: Any) -> Kind:
    if isinstance(cell, time | timedelta) or (isinstance(cell, datetime) and cell.year < 1901):
        return "clock"
    if isinstance(cell, date):
        return "date"
    if isinstance(cell, int | float | Decimal):
        return "number"
    text = as_text(cell)[:80]
    if not any(character.isdigit() for character in text):
        return "text" if text else ""
    if readings_of(text) != (None, None):
        return "number"
    try:
        day = split_clock(text.replace("24:00", "00:00"))[0]
        if not day or readings_of_date(day):
            return "date" if day else "clock"
        datetime.fromisoformat(text)
    except ValueError:
        return "text"
    return "date"


def is_blank(cells: list[Any]) -> bool:
    return not any(map(as_text, cells))


def find_header(top: list[Row], time_names: tuple[str, ...]) -> Header | None:
    """The header among a file's first rows, or None if they are all empty."""
    rows = [(line, cells) for line, cells in top if not is_blank(cells)]
    if not rows:
        return None
    kinds = {line: [kind_of(cell) for cell in cells[:_MOST_COLUMNS_JUDGED]] for line, cells in rows}
    columns = column_kinds(list(kinds.values()))
    blanks = [line for line, cells in top if is_blank(cells)]
    for must_span in (True, False):
        candidates: list[Row] = []
        first_data = None
        for line, cells in rows:
            if candidates and _holds_data(kinds[line], columns):
                first_data = line
                break
            if _may_name(kinds[line], columns, must_span):
                candidates.append((line, cells))
            elif not must_span and "date" in columns and _holds_data(kinds[line], columns):
                break
        if candidates and (first_data is not None or not must_span or "text" in columns):
            last_blank = max((blank for blank in blanks if blank < candidates[-1][0]), default=0)
            line, cells = max(candidates, key=lambda row: _merit(row, time_names, last_blank))
            below = [other for other, _ in rows if other > line]
            # Units and descriptions: the rows under the header with no number or time in them.
            data = [other for other in below if set(kinds[other]) - {"", "text"}] if first_data else below
            return Header([_name(cell) for cell in cells], line, min(data, default=line + 1), columns)
    return Header([], 0, rows[0][0], columns)


def column_kinds(rows: list[list[Kind]]) -> list[Kind]:
    """What each column mostly holds, judged by the later rows, which are below any title."""
    wide = [row for row in rows if sum(map(bool, row)) > 1] or rows
    body = wide[len(wide) // 2 :]
    kinds: list[Kind] = []
    for index in range(max(map(len, body), default=0)):
        counts = Counter(row[index] for row in body if index < len(row) and row[index])
        typed: tuple[Kind, ...] = ("date", "clock", "number")
        common = (kind for kind in typed if counts[kind] and 2 * counts[kind] >= counts.total())
        kinds.append(next(common, "text" if counts else ""))
    return kinds


def _holds_data(row: list[Kind], columns: list[Kind]) -> bool:
    if "date" in columns:
        return any(kind == column == "date" for kind, column in zip(row, columns))
    in_numbers = Counter(kind for kind, column in zip(row, columns) if column == "number")
    return in_numbers["number"] > in_numbers["text"]


def _may_name(row: list[Kind], columns: list[Kind], must_span: bool) -> bool:
    if "date" in row or "clock" in row or "text" not in row:
        return False
    filled, width = sum(map(bool, row)), sum(map(bool, columns))
    last_typed = max((index for index, column in enumerate(columns) if column not in ("", "text")), default=0)
    if 2 * filled < width or (must_span and (filled < min(2, width) or not any(row[last_typed:]))):
        return False
    # Beside a column of times, names may be numbers, such as a spectrum's wavelengths.
    return "date" in columns or not must_span or row.count("text") > row.count("number")


def _merit(row: Row, time_names: tuple[str, ...], last_blank: int) -> tuple[bool, bool, bool, int, int]:
    line, cells = row
    names = [name for name in map(as_text, cells[:_MOST_COLUMNS_JUDGED]) if name]
    names_time = all(find_field(name, names) for name in time_names) if time_names else bool(usual_time(names))
    are_units = 2 * sum(_UNIT.fullmatch(name) is not None for name in names) > len(names)
    worded = {name for name in names if kind_of(name) == "text"}
    # Export details are pairs, so they can pass for the header of two columns, which then comes after them.
    return names_time, not are_units, line > last_blank, len(worded), line if len(names) <= 2 else -line


def _name(cell: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", as_text(cell)).split())
