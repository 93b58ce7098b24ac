"""Work out from a table's contents which column holds its times, and how its dates are written."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from plantwatch.connectors.errors import DateOrderError, UserError
from plantwatch.connectors.files.sheets import Sheet
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.dates import ORDERS, customary_order, readings_of_date, split_clock
from plantwatch.connectors.parsing.names import listed, shown, squash
from plantwatch.connectors.parsing.roles import ENDS, REPORT_TIMES, find_field, missing_field, usual_time
from plantwatch.connectors.parsing.times import SERIAL_DAYS, ambiguous_date, from_epoch
from plantwatch.connectors.records import Rejected

_MOST_DATES = 100_000


def time_columns(sheet: Sheet, layout: Layout) -> tuple[str, ...]:
    """The column of times, or those of dates and of clock times. It gives a name to such a column that has none."""
    if layout.time:
        for name in layout.time:
            if find_field(name, sheet.names) is None:
                raise UserError(f"{sheet}: {missing_field('time', name, sheet.names)}")
        return tuple(find_field(name, sheet.names) or name for name in layout.time)
    kinds = sheet.kinds
    if not usual_time(sheet.names) and kinds[0] == "date" and not sheet.names[0]:
        sheet.names = ["time", *sheet.names[1:]]
    kind_by_name = dict(zip(sheet.names, kinds))
    others = {find_field(name, sheet.names) for name in (layout.known_at, layout.end) if name}
    free = [name for name in sheet.names if name and name not in others and squash(name) not in (*ENDS, *REPORT_TIMES)]
    usual = usual_time([name for name in sheet.names if name not in others])
    dates, clocks = ([name for name in free if kind_by_name[name] == kind] for kind in ("date", "clock"))
    if len(usual) == 2 and kind_by_name[usual[1]] in ("clock", "") and kind_by_name[usual[0]] != "text":
        return usual
    if len(usual) == 2 and all(0 <= number < 1 for number in _numbers(sheet, usual[1]) or [1]):
        return usual
    for name in reversed(usual):
        if kind_by_name[name] == "date":
            return (name, clocks[0]) if len(clocks) == 1 and not _has_clock(sheet, name) else (name,)
        if kind_by_name[name] != "clock" and (not dates or any(map(from_epoch, _numbers(sheet, name)))):
            return (name,)
    if len(dates) == 1 and (len(clocks) <= 1 or _has_clock(sheet, dates[0])):
        return (dates[0],) if _has_clock(sheet, dates[0]) else (dates[0], *clocks)
    if dates:
        raise UserError(f"{sheet}: {listed(dates + clocks)} all hold times; say which is the row's with `time`")
    raise UserError(f"{sheet}: none of the columns {listed(sheet.names)} holds dates; name the right one with `time`")


def holds_serial_days(sheet: Sheet, column: str) -> bool:
    """Whether dates have been saved as a spreadsheet's plain numbers."""
    numbers = _numbers(sheet, column)
    return bool(numbers) and all(SERIAL_DAYS[0] <= number < SERIAL_DAYS[1] for number in numbers)


def _cells(sheet: Sheet, column: str) -> list[Any]:
    index = sheet.names.index(column)
    return [cells[index] for _, cells in sheet.sample[:200]]


def _numbers(sheet: Sheet, column: str) -> list[float]:
    numbers = []
    for cell in _cells(sheet, column):
        try:
            numbers.append(float(cell.replace(",", ".") if isinstance(cell, str) else cell))
        except (TypeError, ValueError):
            continue
    return numbers


def _has_clock(sheet: Sheet, column: str) -> bool:
    return any(":" in text and "00:00:00" not in text for text in map(str, _cells(sheet, column)))


def date_order(columns: list[tuple[Sheet, list[str]]]) -> str | None:
    """The order of day and month that all these tables' dates share, or None if none depends on it."""
    seen: dict[str, tuple[Sheet, int]] = {}
    for sheet, names in columns:
        indices = [sheet.names.index(name) for name in names]
        if any(True for _ in _order_dependent(iter(sheet.sample[:200]), indices)):
            for line, text in _order_dependent(sheet.rows(), indices):
                if len(seen) < _MOST_DATES:
                    seen.setdefault(text, (sheet, line))
    if not seen:
        return None
    readings = {text: readings_of_date(text) for text in seen}
    fits = {order: [text for text in seen if order in readings[text]] for order in ORDERS}
    most = max(map(len, fits.values()))
    orders = [order for order in ORDERS if len(fits[order]) == most]
    misfits = [text for text in seen if orders[0] not in readings[text]]
    if len(misfits) > most // 10:  # a few are slips, and are rejected line by line
        sheet, line = seen[misfits[0]]
        other = next((text for text in fits[orders[0]] if len(readings[text]) == 1), fits[orders[0]][0])
        raise UserError(
            f"{sheet}, line {line}: {shown(misfits[0])} has day and month in another order than {shown(other)}; "
            "correct the file, or set `date_order`"
        )
    if (custom := customary_order(next(iter(seen)))) in orders:
        return custom
    # With a year of two digits, the wrong end taken for the year scatters a few days over as many years.
    spans = {order: _span([readings[text][order] for text in fits[order]]) for order in orders}
    if "ymd" in orders and len(orders) > 1:
        others = min(span for order, span in spans.items() if order != "ymd")
        orders = ["ymd"] if others > 10 * spans["ymd"] else orders[:-1] if spans["ymd"] > 10 * others else orders
    for text, (sheet, line) in seen.items():
        meanings = {order: day for order, day in readings[text].items() if order in orders}
        if len(set(meanings.values())) > 1:
            raise DateOrderError(f"{sheet}, line {line}: {ambiguous_date(text, meanings).detail}")
    return orders[0]


def _span(days: list[date]) -> int:
    return (max(days) - min(days)).days + 1


def _order_dependent(rows: Iterator[tuple[int, list[Any] | Rejected]], indices: list[int]) -> Iterator[tuple[int, str]]:
    for line, cells in rows:
        if isinstance(cells, Rejected):
            continue
        for cell in (cells[index] for index in indices):
            try:
                text = split_clock(" ".join(cell.split()))[0] if isinstance(cell, str) else ""
            except ValueError:
                continue
            readings = readings_of_date(text)
            if readings and (len(readings) < len(ORDERS) or len(set(readings.values())) > 1):
                yield line, text
