"""Any way of giving a time, to microseconds in UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock_time
from typing import Any
from zoneinfo import ZoneInfo

from plantwatch.connectors.parsing.dates import customary_order, readings_of_date, split_clock
from plantwatch.connectors.parsing.names import as_text, shown
from plantwatch.connectors.records import DAY, HOUR, MINUTE, SECOND, Rejected

EARLIEST = 315_532_800 * SECOND  # 1980
LATEST = 7_258_118_400 * SECOND  # 2200
EPOCH = datetime(1970, 1, 1)
SERIAL_DAYS = (29_221, 73_051)  # 1980 to 2100, as spreadsheets count

_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"-?\d{1,20}(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MOST_SERIES = 50_000
_from_iso = datetime.fromisoformat


def format_time(time: int) -> str:
    return (EPOCH + timedelta(microseconds=int(time))).isoformat() + "Z"


def utc_time(raw: Any) -> int | None:
    """A short cut for the commonest spelling: ISO 8601 with a Z. None for anything else, a bad time included."""
    try:
        time = round(_from_iso(raw).timestamp() * SECOND) if raw[-1] == "Z" and raw[4] == "-" else 0
    except (ValueError, TypeError, LookupError):
        return None
    return time if EARLIEST <= time < LATEST else None


def from_epoch(number: float) -> int | None:
    """Seconds, milli-, micro- or nanoseconds. Between 1980 and 2200 no number can be two of them."""
    if not number < LATEST:
        return int(number + 500) // 1000 if EARLIEST * 1000 <= number < LATEST * 1000 else None
    time = number * SECOND if number < 1e10 else number * 1000 if number < 1e13 else number
    return round(time) if EARLIEST <= time < LATEST else None


def join_date_and_clock(day: object, clock: object) -> object:
    """One time from separate fields."""
    if isinstance(clock, float) and 0 <= clock < 1:  # a spreadsheet's fraction of a day
        clock = timedelta(seconds=round(clock * 86_400, 3))
    if isinstance(clock, timedelta):
        clock = (EPOCH + clock).time() if clock.days == 0 else "24:00" if clock == timedelta(1) else str(clock)
    if isinstance(clock, datetime) and clock.year < 1980:  # a clock time on a spreadsheet's day zero
        clock = clock.time()
    day_text, clock_text = re.sub(r"[ T]0?0:00(:00)?$", "", as_text(day)), as_text(clock)
    if re.fullmatch(r"\d{8}", day_text):
        day_text = f"{day_text[:4]}-{day_text[4:6]}-{day_text[6:]}"
    if not isinstance(clock, clock_time) and not re.match(r"\d\d?:\d\d", clock_text):
        # The second field may be a whole time. If it is empty, midnight would be a guess.
        return clock if clock_text else f"{day_text} at no time"
    return f"{day_text} {clock_text}"


class TimeReader:
    """Reads the times of one stream, in the order that they came, which tells the two passes of an autumn hour apart.

    `memory` holds `order` (of day and month, once a date has shown it), `newest_first`, `serial` (numbers are a
    spreadsheet's days), and the state of the clock change.
    """

    def __init__(self, timezone: str, date_order: str | None, memory: dict[str, Any]) -> None:
        self._zone = None if timezone == "UTC" else ZoneInfo(timezone)
        self._order, self._memory = date_order, memory

    def read(self, raw: object, series: str | None = None, stamp: int | None = None, local: bool = False) -> int:
        """`series` names what the time belongs to; without it, the time is an aside that says nothing of the stream.

        `local` says that an epoch number is a local time written as if it were UTC.
        """
        if type(raw) is int and not local and (epoch := from_epoch(raw)):
            return epoch
        try:
            moment = self._from_text(raw) if isinstance(raw, str) else self._from_other(raw, local)
            if isinstance(moment, int):
                return moment
            if not 1979 <= moment.year <= 2200:
                time = 0
            elif moment.tzinfo is not None:
                time = round(moment.timestamp() * SECOND)
            elif self._zone is None:
                time = (moment - EPOCH) // _MICROSECOND
            else:
                time = self._from_local(moment, series, stamp)
        except (ValueError, OverflowError):
            raise Rejected("bad_time", f"{shown(raw)} is not a time") from None
        if not EARLIEST <= time < LATEST:
            raise _out_of_range(raw)
        return time

    def _from_text(self, text: str) -> datetime | int:
        if text[4:5] == "-" or text[8:9] == "T":  # an epoch number, too, can pass for ISO 8601's basic form
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        text = " ".join(text[:100].split())
        if _NUMBER.fullmatch(text):
            return self._from_other(int(text) if text.isdigit() else float(text.replace(",", ".")), False)
        text, day_ends = re.subn(r"(?<=[ T])24:00(?=(:00)?($|[^:\d]))", "00:00", text)  # as meters write midnight
        day, clock, zone_name = split_clock(text)
        moment = datetime.combine(self._date(day), clock) + timedelta(days=day_ends)
        return self._in_named_zone(moment, zone_name) if zone_name else moment

    def _from_other(self, raw: object, local: bool) -> datetime | int:
        if isinstance(raw, int | float) and not isinstance(raw, bool):
            if (time := from_epoch(raw)) is not None:
                return EPOCH + timedelta(microseconds=time) if local else time
            if self._memory.get("serial") and SERIAL_DAYS[0] <= raw < SERIAL_DAYS[1]:
                return datetime(1899, 12, 30) + timedelta(seconds=round(raw * 86_400))
            digits = as_text(raw)
            if len(digits) in _COMPACT and digits.startswith(("19", "20")):
                return datetime.strptime(digits, _COMPACT[len(digits)])
            raise _out_of_range(raw)
        if isinstance(raw, datetime):
            return raw
        if isinstance(raw, date):
            return datetime.combine(raw, clock_time())
        raise ValueError

    def _date(self, text: str) -> date:
        readings = readings_of_date(text)
        if not readings:
            raise ValueError
        order = self._order or self._memory.get("order") or customary_order(text)
        if order is not None:
            if order not in readings:
                raise Rejected("bad_time", f'{shown(text)} is not a date in the order "{order}"; see `date_order`')
            return readings[order]
        if len(set(readings.values())) > 1:
            raise ambiguous_date(text, readings)
        if len(readings) == 1:
            self._memory["order"] = next(iter(readings))
        return next(iter(readings.values()))

    def _in_named_zone(self, moment: datetime, name: str) -> datetime:
        """Short names are shared between zones (CST, IST), so only those of the source's own zone are trusted."""
        for fold in (0, 1):
            if (candidate := moment.replace(tzinfo=self._zone or UTC, fold=fold)).tzname() == name:
                return candidate
        raise Rejected("bad_time", f"{shown(name)} is not the source's zone at {moment}; set `timezone`")

    def _from_local(self, moment: datetime, series: str | None, stamp: int | None) -> int:
        assert self._zone is not None
        early, late = (round(moment.replace(tzinfo=self._zone, fold=fold).timestamp() * SECOND) for fold in (0, 1))
        if early > late:
            raise Rejected("bad_time", f"{moment} never happened in {self._zone.key}, whose clocks went forward")
        if series is None:  # an end or a report time: the later reading never flatters a replay
            return late
        memory = self._memory
        if early == late:
            memory["last"] = early
            if "seen" in memory and abs(early - memory["seen_at"]) > 2 * HOUR:
                del memory["seen"], memory["seen_at"], memory["step"]
            return early
        near_stamp = [time for time in (early, late) if stamp is not None and abs(time - stamp) < 10 * MINUTE]
        sign = -1 if memory.get("newest_first") else 1
        first, second = sorted((sign * early, sign * late))
        time = near_stamp[0] if near_stamp else sign * self._pass(first, second, series, sign)
        memory["last"] = time
        return time

    def _pass(self, first: int, second: int, series: str, sign: int) -> int:
        """Which pass of the repeated hour a time is in. Times are multiplied by `sign`, so that they always rise.

        A time that does not move forward is either the second pass or a late or repeated record. It is taken to be
        whichever lies nearer to where its series was due next.
        """
        memory = self._memory
        if "seen" not in memory or abs(sign * first - memory["seen_at"]) > DAY:
            memory.update(seen={}, seen_at=sign * first, step=0)
        last = sign * memory["last"] if "last" in memory else None
        seen, time = memory["seen"], first  # each series' last time in this hour
        if last is not None and first > last:
            memory["step"] = max(memory["step"], min(first - last, second - first))
        elif last is not None and last < second + DAY:
            due = last + (memory["step"] if series in seen and first <= seen[series] else 0)
            time = first if abs(first - due) < abs(second - due) else second
        if series in seen or len(seen) < _MOST_SERIES:
            seen[series] = time
        return time


def ambiguous_date(text: str, readings: dict[str, date]) -> Rejected:
    meanings = " or ".join(f'{day.day} {day:%B %Y} ("{order}")' for order, day in readings.items())
    return Rejected(
        "ambiguous_date", f"day and month cannot be told apart: {shown(text)} may be {meanings}; set `date_order`"
    )


def _out_of_range(raw: object) -> Rejected:
    return Rejected("time_out_of_range", f"{shown(raw)} is not a time between 1980 and 2200")
