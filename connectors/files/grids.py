"""Text files, workbooks and Parquet files, each as numbered rows of cells."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias
from zipfile import BadZipFile, ZipFile

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files.opening import open_text
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.names import listed, suggest
from plantwatch.connectors.records import fold

Row: TypeAlias = tuple[int, list[Any]]  # its line, and its cells; an empty cell is ""

_DELIMITERS = "\t;|,"  # on a tie the first wins, since a comma may be a decimal mark
_LONGEST_LINE = 16 * 1024 * 1024
_MOST_SHEET_CELLS, _LARGEST_SHEET = 30_000_000, 2 << 30
_PARQUET_CELLS = 100_000  # converted at a time


@dataclass
class CellGrid:
    path: Path
    rows: Callable[[], Iterator[Row]]  # from the top, on each call
    delimiter: str | None = None  # of a text file
    sheet: str | None = None
    has_header_first: bool = False
    size: int | None = None  # in rows, where that is known without reading them

    def __str__(self) -> str:
        return str(self.path) if self.sheet is None else f"{self.path}, sheet {self.sheet!r}"


def open_grids(path: Path, layout: Layout) -> list[CellGrid]:
    """One grid, or one for each sheet."""
    opener = GRID_OPENERS.get(path.suffix.lower())
    if opener is None:
        raise UserError(f"{path}: a file is read by its suffix, which for a table is one of {', '.join(GRID_OPENERS)}")
    return opener(path, layout)


def _open_delimited(path: Path, layout: Layout) -> list[CellGrid]:
    with open_text(path, layout) as text:
        top = list(islice(iter(partial(text.readline, _LONGEST_LINE // 16), ""), 100))
    declared = top[0][4] if top and top[0].lower().startswith("sep=") and len(top[0].rstrip("\r\n")) > 4 else None
    delimiter = layout.delimiter or declared or max(_DELIMITERS, key=lambda mark: _even_rows(top, mark))

    def rows() -> Iterator[Row]:
        with open_text(path, layout) as text:
            lines = iter(partial(text.readline, _LONGEST_LINE), "")
            reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "), 1
            try:
                for cells in reader:
                    if reader.line_num > line + 100:
                        raise csv.Error
                    yield line, [] if declared and line == 1 else cells
                    line = reader.line_num + 1
            except csv.Error:
                raise UserError(f"{path}, line {line}: a cell is too long; is a quotation mark left open?") from None

    return [CellGrid(path, rows, delimiter)]


def _even_rows(lines: list[str], delimiter: str) -> int:
    """The most rows that a delimiter cuts into the same number of cells."""
    try:
        widths = Counter(len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        widths = Counter()
    even = max((count for width, count in widths.items() if width > 1), default=0)
    # Where no delimiter is found on more than a stray line, there is one column.
    return even if 3 * even > len(lines) or even > 1 or delimiter == "," else -1


def _open_workbook(path: Path, layout: Layout) -> list[CellGrid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def opened(use: Callable[[Any], Any]) -> Any:
        try:
            with CalamineWorkbook.from_path(path) as workbook:
                return use(workbook)
        except (CalamineError, OSError) as error:
            raise UserError(f"{path} cannot be read as a workbook: {error}") from None

    def rows(name: str) -> Iterator[Row]:
        has_merges = path.suffix.lower() != ".ods"
        sheet = opened(lambda workbook: workbook.get_sheet_by_name(name, load_merged_cells=has_merges))
        if not sheet.height:
            return
        # A cell that is merged downwards, such as a date over its day's samples, belongs to each of its rows.
        left = sheet.start[1]
        merges: dict[int, list[tuple[int, int]]] = {}
        for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
            merges.setdefault(top, []).append((column - left, bottom))
        carried: dict[int, tuple[int, Any]] = {}
        for index, cells in enumerate(sheet.iter_rows()):
            for column, (bottom, cell) in carried.items():
                if index <= bottom:
                    cells[column] = cell
            carried.update({at: (bottom, cells[at]) for at, bottom in merges.get(index, ()) if 0 <= at < len(cells)})
            yield index + 1, [_to_the_second(cell) if isinstance(cell, datetime) else cell for cell in cells]

    _refuse_vast_sheets(path)
    sheets = [sheet for sheet in opened(lambda book: book.sheets_metadata) if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if layout.sheet is not None:
        every = [sheet.name for sheet in sheets]
        if not (names := [name for name in every if fold(name) == fold(layout.sheet)]):
            hint = suggest(layout.sheet, every) or f" It has {listed(every)}."
            raise UserError(f"{path} has no sheet {layout.sheet!r}.{hint}")
    return [CellGrid(path, partial(rows, name), sheet=name) for name in names]


def _refuse_vast_sheets(path: Path) -> None:
    """A sheet is held in memory as a full rectangle, so one stray cell in a far corner would take it all."""
    with suppress(BadZipFile, OSError, zlib.error), ZipFile(path) as archive:  # the workbook's reader reports these
        for part in archive.infolist():
            with archive.open(part) as content:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', content.read(4096))
            width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1])) if corner else 0
            if part.file_size > _LARGEST_SHEET or (corner and width * int(corner[2]) > _MOST_SHEET_CELLS):
                raise UserError(
                    f"{path} has a sheet of over {_MOST_SHEET_CELLS:,} cells, empty ones included, or of over 2 GB; "
                    "delete what lies beyond the table, or save it as CSV"
                )


def _to_the_second(moment: datetime) -> datetime:
    """A spreadsheet keeps times as fractions of a day, so a column that was filled down drifts by milliseconds."""
    nearest = (moment + timedelta(milliseconds=500)).replace(microsecond=0) if moment.year < 9999 else moment
    return nearest if abs(nearest - moment) < timedelta(milliseconds=10) else moment


def _open_parquet(path: Path, layout: Layout) -> list[CellGrid]:
    import pyarrow as pa
    from pyarrow import parquet

    def plain(column: Any) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            # By its count, as Arrow's own conversion loads pandas. With a zone, the count is from 1970 in UTC.
            counts = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64()).to_pylist()
            start = datetime.fromisoformat("1970-01-01T00:00" + ("Z" if column.type.tz else ""))
            return ["" if count is None else start + timedelta(microseconds=count) for count in counts]
        cells: list[Any] = column.to_pylist()
        return ["" if cell is None else cell for cell in cells] if column.null_count else cells

    def rows() -> Iterator[Row]:
        try:
            with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
                names, line = file.schema_arrow.names, 1
                # pandas stores an index that has no name under this one.
                yield line, ["" if name.startswith("__index_level_") else name for name in names]
                for batch in file.iter_batches(max(1, _PARQUET_CELLS // max(1, len(names))), use_threads=False):
                    yield from enumerate(map(list, zip(*map(plain, batch.columns))), line + 1)
                    line += batch.num_rows
        except (pa.ArrowException, OSError, OverflowError) as error:
            raise UserError(f"{path} cannot be read as Parquet: {error}") from None

    next(rows())
    return [CellGrid(path, rows, has_header_first=True, size=parquet.read_metadata(path).num_rows)]


GRID_OPENERS: dict[str, Callable[[Path, Layout], list[CellGrid]]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), _open_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _open_workbook),
    **dict.fromkeys((".parquet", ".pq"), _open_parquet),
}
