"""Times and numbers."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.connectors.parsing.numbers import parse_value
from plantwatch.connectors.parsing.times import EARLIEST, LATEST, TimeReader
from plantwatch.connectors.records import HOUR, MINUTE, SECOND, Rejected

BERLIN = ZoneInfo("Europe/Berlin")
AFTERNOON = int(datetime(2026, 1, 15, 14, 5, tzinfo=UTC).timestamp()) * SECOND
AUTUMN = int(datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()) * SECOND
SPRING = int(datetime(2026, 3, 29, 1, tzinfo=UTC).timestamp()) * SECOND


def read(raw, zone="UTC", order=None):
    return TimeReader(zone, order, {}).read(raw, "")


def local(time):
    return datetime.fromtimestamp(time / SECOND, BERLIN).strftime("%Y-%m-%d %H:%M:%S")


@pytest.mark.parametrize(
    "raw",
    [
        *[
            AFTERNOON // SECOND,
            AFTERNOON / SECOND,
            AFTERNOON // 1000,
            AFTERNOON,
            AFTERNOON * 1000,
            float(AFTERNOON * 1000),
        ],
        *[str(AFTERNOON // 1000), "1.7684859E+09", "20260115140500", 202601151405, "20260115T140500Z"],
        *["2026-01-15T14:05:00Z", "2026-01-15 14:05", "2026-01-15T19:35:00+05:30", "2026-01-15T09:05:00-0500"],
        *[" 2026-01-15 14:05:00 UTC", "2026-01-15 15:05:00 +01:00", "2026-01-15 15:05:00 +0100 CET", "2026/1/15 14:05"],
        *["15.01.2026 14:05:00", "15.1.26 14:05", "15/01/2026 14:05", "1/15/2026 2:05:00 PM", "1/15/2026, 2:05 p.m."],
        *["15-Jan-26 14:05:00", "15 January 2026 14:05", "Jan 15, 2026 2:05 PM", "Thu, 15 Jan 2026 14:05:00 GMT"],
        *["Thu Jan 15 14:05:00 2026", "15JAN2026:14:05:00", "2026年1月15日 14:05", "2026-01-15t14:05:00z"],
    ],
)
def test_spellings_of_one_time(raw):
    assert read(raw) == AFTERNOON


def test_fractions_midnights_and_months_in_other_languages():
    assert read("15.01.2026 14:05:00,25") == AFTERNOON + 250_000
    assert read("15.01.2026 24:00") == read("1/16/2026 12:00 AM") == read("2026-01-16")
    assert read("3. Mär 2026") == read("2026-03-03")


@pytest.mark.parametrize(
    "raw", ["14:05", "Jan 15", "January 2026", "30.02.2026", "15/01/2026 25:00", "15/01/2026 14:05 CST"]
)
def test_what_is_not_a_whole_time_is_not_filled_in(raw):
    with pytest.raises(Rejected) as caught:
        read(raw)
    assert caught.value.reason == "bad_time"


def test_day_and_month_are_never_guessed():
    with pytest.raises(Rejected, match="date_order"):
        read("01/02/2026")
    assert read("01/02/2026", order="dmy") == read("02/01/2026", order="mdy") == read("2026-02-01")
    reader = TimeReader("UTC", None, {})
    reader.read("31/01/2026")
    assert reader.read("01/02/2026") == read("2026-02-01")


@pytest.mark.parametrize("step", [10 * SECOND, MINUTE, 15 * MINUTE, 30 * MINUTE, 40 * MINUTE, HOUR])
@pytest.mark.parametrize("change", [AUTUMN, SPRING])
@pytest.mark.parametrize("newest_first", [False, True])
def test_local_times_of_several_tags_across_a_clock_change(step, change, newest_first):
    times = list(range(change - 3 * HOUR, change + 3 * HOUR, step))[:: -1 if newest_first else 1]
    reader = TimeReader("Europe/Berlin", None, {"newest_first": newest_first})
    assert [reader.read(local(time), tag) for time in times for tag in "ab"] == [time for time in times for _ in "ab"]


def test_a_repeated_or_late_record_is_not_taken_for_the_second_pass():
    times = [AUTUMN + minutes * MINUTE for minutes in (-62, -61, -60, -59, -59, -60, -58, -57)]
    reader = TimeReader("Europe/Berlin", None, {})
    assert [reader.read(local(time), "") for time in times] == times


def test_kafkas_time_or_the_zones_name_settles_the_pass():
    assert TimeReader("Europe/Berlin", None, {}).read(local(AUTUMN), "", stamp=AUTUMN + SECOND) == AUTUMN
    assert (
        read("2026-10-25 02:00 CET", "Europe/Berlin") == read("2026-10-25 02:00 CEST", "Europe/Berlin") + HOUR == AUTUMN
    )


def test_an_hour_that_never_happened_is_refused():
    with pytest.raises(Rejected, match="never happened"):
        read("2026-03-29 02:30", "Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        *[("1,234.5", None, 1234.5), ("1.234,5", None, 1234.5), ("1\xa0234,5", ",", 1234.5), ("1'234.5", ".", 1234.5)],
        *[
            ("1,234", ",", 1.234),
            ("1,234", ".", 1234),
            ("1.234", ",", 1234),
            ("1.234", None, 1.234),
            ("0,125", ".", 0.125),
        ],
        *[("12.5", ",", 12.5), ("1,5E-3", ",", 0.0015), ("\N{MINUS SIGN}2", None, -2), ("(2.5)", None, -2.5)],
        *[
            ("2.5-", None, -2.5),
            (" 7 ", None, 7),
            ("TRUE", None, 1),
            ("<0,05", ",", "<0.05"),
            ("ND < 0.05", None, "ND<0.05"),
        ],
        *[("<LOD", None, "<LOD"), ("#DIV/0!", None, "#DIV/0!"), ("1,2,3", ",", "1,2,3"), ("ca. 5", None, "ca. 5")],
    ],
)
def test_numbers_as_people_write_them(text, decimal, value):
    assert parse_value(text, decimal) == value


PIECES = st.lists(
    st.sampled_from([*"0123456789.,:/-+ TZe<(²٣\0", "12", "2026", "24:00", "Jan", "PM", "UTC", "9" * 30]), max_size=14
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(PIECES.map("".join) | st.text(max_size=20) | st.floats() | st.integers())
def test_anything_is_read_or_rejected(raw):
    try:
        assert EARLIEST <= read(raw, "Europe/Berlin") < LATEST
    except Rejected as rejected:
        assert rejected.reason in ("bad_time", "time_out_of_range", "ambiguous_date")
    value = parse_value(raw, ",")
    assert value is None or isinstance(value, str) or abs(value) < 1e30
