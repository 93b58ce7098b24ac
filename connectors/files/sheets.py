"""A table in a file: its named columns, and the rows under them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files.grids import CellGrid, Row, open_grids
from plantwatch.connectors.files.header import Header, Kind, column_kinds, find_header, is_blank, kind_of
from plantwatch.connectors.files.opening import UNDECODED, wrong_encoding
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.names import as_text, listed, shown
from plantwatch.connectors.parsing.numbers import readings_of
from plantwatch.connectors.records import Rejected, fold

_TOP_ROWS = 200
_SAMPLE_CELLS, _SAMPLE_ROWS = 20_000, 2_000
_SUMMARY = re.compile(
    r"((grand )?totals?|sum(me)?|gesamt|average|avg|mean|mittelwert|median"
    r"|min(imum)?|max(imum)?|count|std\.? ?dev\w*):?",
    re.IGNORECASE,
)


class Sheet:
    def __init__(self, grid: CellGrid, header: Header, layout: Layout) -> None:
        self.grid, self.header, self._layout = grid, header, layout
        self.names = header.names or self._names_of_headerless()
        if any(UNDECODED in name or "\0" in name for name in self.names):
            raise wrong_encoding(grid.path, header.line, layout)
        if len(self.names) > layout.max_tags + 100:
            raise UserError(f"{grid} has {len(self.names):,} columns, and `max_tags` is {layout.max_tags:,}")

    def __str__(self) -> str:
        return str(self.grid)

    def require_distinct_names(self) -> None:
        if repeated := [name for name, count in Counter(filter(None, self.names)).items() if count > 1]:
            raise UserError(f"{self}, line {self.header.line}: more than one column is called {listed(repeated)}")

    def rows(self, pad: bool = False) -> Iterator[tuple[int, list[Any] | Rejected]]:
        """The rows of data, each as wide as the header. With `pad`, any short row is filled with empty cells."""
        width, first_line, names = len(self.names), self.header.first_line, self.header.names
        kinds = self.header.kinds
        # A row that ends before its last number was cut off or has lost a cell, and its numbers may be misplaced.
        needed = 0 if pad else max((at + 1 for at, kind in enumerate(kinds[:width]) if kind == "number"), default=0)
        needed = width if needed == len(kinds) else needed
        for line, cells in self.grid.rows():
            if line < first_line:
                continue
            first = cells[0] if cells else ""
            # Most rows start with a digit, which rules out everything but a wrong width.
            if not (isinstance(first, str) and first[:1].isdigit()) and self._is_no_data(cells, names):
                continue
            if len(cells) == width:
                yield line, cells
            elif needed <= len(cells) < width or (len(cells) > width and is_blank(cells[width:])):
                yield line, (cells + [""] * width)[:width]
            else:
                hint = "; a number with a comma in it needs quotes" if len(cells) > width else ""
                yield line, Rejected("malformed", f"{len(cells)} cells under {width} column names{hint}", line)

    def _is_no_data(self, cells: list[Any], names: list[str]) -> bool:
        """Empty rows, comments, a header repeated where files were joined, and totals."""
        first = next((cell for cell in cells if cell != "" and as_text(cell)), None)
        if not isinstance(first, str):
            return first is None
        if first.startswith(("#", "```")) and is_blank(cells[1:]):
            return True
        if first.strip() in names[:2] and list(map(as_text, cells)) == names:
            return True
        return _SUMMARY.fullmatch(first.strip()) is not None and "date" not in map(kind_of, cells)

    @cached_property
    def sample(self) -> list[Row]:
        rows = islice(self.rows(pad=True), min(max(50, _SAMPLE_CELLS // len(self.names)), _SAMPLE_ROWS))
        return [(line, cells) for line, cells in rows if not isinstance(cells, Rejected)]

    @cached_property
    def kinds(self) -> list[Kind]:
        """What each column mostly holds."""
        kinds = column_kinds([[kind_of(cell) for cell in cells] for _, cells in self.sample[:20]])
        return kinds or [""] * len(self.names)

    def decimals(self) -> dict[str, str]:
        """Each column's decimal mark: its own where its numbers show one, and otherwise the file's, if known."""
        if self._layout.decimal:
            return dict.fromkeys(self.names, self._layout.decimal)
        votes = {name: Counter(map(_decimal_mark, column)) for name, column in zip(self.names, self._columns())}
        points, commas = (sum(counts[mark] for counts in votes.values()) for mark in ".,")
        # Spreadsheets separate cells with semicolons where the comma is the decimal mark.
        by_custom = "," if self.grid.delimiter == ";" and any(counts[",?"] for counts in votes.values()) else None
        overall = "." if points > commas else "," if commas else by_custom
        marks = {}
        for (name, counts), column in zip(votes.items(), self._columns()):
            own = "." if counts["."] > counts[","] else "," if counts[","] else None
            if mark := own or overall:
                marks[name] = mark
            elif self.grid.delimiter == ";" and counts[".?"] and counts["hundreds"]:
                example = next(cell for cell in column if _decimal_mark(cell) == ".?")
                raise UserError(
                    f"{self}: in the column {name!r}, the point in {shown(example)} may mark decimals or thousands; "
                    'set `decimal` to "." or to ","'
                )
        return marks

    def _columns(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(cells for _, cells in self.sample))

    def _names_of_headerless(self) -> list[str]:
        """Only a historian's bare list of tag, time and value says what its columns are."""
        kinds = self.header.kinds
        if sorted(kinds) == ["date", "number", "text"]:
            return [{"date": "time", "number": "value", "text": "tag"}[kind] for kind in kinds]
        raise UserError(f"{self}: no row above the data names the columns")


def _decimal_mark(cell: object) -> str | None:
    """The mark that a cell shows to be the decimal one, or with "?" the mark that it leaves in doubt."""
    if not isinstance(cell, str):
        return None
    if "." not in cell and "," not in cell:
        return "hundreds" if len(cell) == 3 and cell.isdigit() else None
    if "," not in cell and cell[-4:-3] != ".":  # no thousands are marked like this
        return "." if cell.replace(".", "", 1).lstrip("-").isdigit() else None
    point, comma = readings_of(cell[:40])
    if point is not None and comma is not None:
        return ",?" if "," in cell else ".?"
    return "." if point is not None else "," if comma is not None else None


def open_sheets(path: Path, layout: Layout, needs_times: bool) -> list[Sheet]:
    """A file's table. A workbook may continue it over several sheets that have the same columns."""
    found = []
    for grid in open_grids(path, layout):
        top = list(islice(grid.rows(), 1 if grid.has_header_first else _TOP_ROWS))
        header = Header(top[0][1], 1, 2, []) if grid.has_header_first else find_header(top, layout.time)
        if header is not None:
            found.append((grid, header))
    if not found:
        raise UserError(f"{path} is empty")
    # Sheets of notes or of summaries have no column of times, or none of numbers.
    for wanted in ("date" if needs_times else "number", "number"):
        found = [(grid, header) for grid, header in found if header.names and wanted in header.kinds] or found
    if len({tuple(sorted(map(fold, filter(None, header.names)))) for _, header in found}) > 1:
        names = listed(grid.sheet or "" for grid, _ in found)
        raise UserError(f"{path} has different tables on the sheets {names}; choose one with `sheet`")
    return [Sheet(grid, header, layout) for grid, header in found]
