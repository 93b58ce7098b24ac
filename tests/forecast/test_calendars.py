from datetime import UTC, date, datetime

import numpy as np
import pytest

from plantwatch.connectors.records import DAY, HOUR, SECOND
from plantwatch.daemon.settings.loading import make_config
from plantwatch.models.forecast.calendar import Calendar
from tests.forecast.meters import column, marked, misses, records, site_load, tables
from tests.support.driving import START, drive


def hours_from(year, month, day, days):
    return int(datetime(year, month, day, tzinfo=UTC).timestamp()) * SECOND + HOUR * np.arange(days * 24)


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 31, 23), (10, 27, 25)])
def test_a_day_when_the_clocks_change_has_its_true_length(month, day, hours):
    local = Calendar("Europe/Berlin", None, None, ()).local(hours_from(2024, month, day - 1, 3))
    assert (local // DAY == (date(2024, month, day) - date(1970, 1, 1)).days).sum() == hours


@pytest.mark.parametrize(("month", "day"), [(3, 18), (10, 14)])
def test_forecasts_follow_the_local_clock_through_a_change(month, day):
    times = hours_from(2024, month, day, 16)
    load = site_load(16, local=Calendar("Europe/Berlin", None, None, ()).local(times))
    errors = [
        misses(drive(tables(timezone=zone, model="linear"), grid=records(load, start=int(times[0]))), load, 24, 1)[-48:]
        for zone in ("Europe/Berlin", "UTC")
    ]
    assert errors[0].mean() < 3.5 < 6 < errors[1].mean()


def test_a_public_holiday_is_forecast_as_a_rest_day_and_does_not_come_back():
    times = hours_from(2024, 4, 15, 24)
    load, may_day = site_load(24), slice(16 * 24, 17 * 24)
    load[may_day] = site_load(7)[-24:]
    driven = drive(tables(holidays="de-by", model="linear"), grid=records(load, start=int(times[0])))
    errors = misses(driven, load, 24, horizon=1)
    assert max(errors[may_day].mean(), errors[17 * 24 : 18 * 24].mean(), errors[-24:].mean()) < 5
    assert marked(driven, "first_special_day", horizon=1)[:24] == list(range(15 * 24, 16 * 24))


def test_the_weekend_comes_from_the_country_unless_it_is_set():
    week = START + DAY * np.arange(14, 21)
    assert Calendar("UTC", "SA", None, ()).days(week, DAY).rest.tolist() == [0, 0, 0, 0, 1, 2, 0]
    assert Calendar("UTC", "SA", (6,), ()).days(week, DAY).rest.tolist() == [0, 0, 0, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("region", "holiday"), [("DE-Augsburg", True), ("de-AUGSBURG", True), ("DE-Bayern", False), ("de-by", False)]
)
def test_a_region_is_found_in_any_letter_case(region, holiday):
    calendar = make_config(tables(holidays=region)).monitors["site"].options.calendar
    assert calendar.holidays(hours_from(2024, 8, 8, 1)).all() == holiday  # the city's own peace festival


@pytest.mark.parametrize(("country", "day"), [("HU", (2024, 8, 3)), ("CN", (2024, 2, 4))])
def test_a_weekend_day_that_is_officially_worked_is_a_working_day(country, day):
    days = Calendar(country=country).days(hours_from(*day, 15)[:: 14 * 24], HOUR)
    assert (days.kind[0], days.rest[0], days.special[0]) == (4, 0, False)
    assert (days.rest[1] > 0) == (country == "HU")  # China works on 18 February too


@pytest.mark.parametrize("step", [90 * SECOND, HOUR])
def test_a_cached_stretch_of_the_calendar_is_the_calendar(step):
    calendar, first = Calendar("Australia/Lord_Howe", "AU"), int(hours_from(2024, 3, 25, 1)[0]) + 47 * SECOND + 1
    times = first + step * np.arange(20 * DAY // step)
    np.testing.assert_equal(vars(calendar.stretch(first, len(times), step)), vars(calendar.days(times, step)))


def test_a_shutdown_is_expected_then_learned_and_leaves_other_days_alone():
    load = site_load(24)
    load[15 * 24 : 18 * 24] = np.random.default_rng(1).normal(30, 1, 72)
    driven = drive(tables(shutdowns=["2024-01-16..2024-01-18"], model="linear"), grid=records(load))
    ahead = column(driven, "value", horizon=1)
    assert ahead[14 * 24 : 15 * 24].max() < 106
    assert ahead[16 * 24 + 1 : 17 * 24] == pytest.approx(30, abs=6)
    assert misses(driven, load, 24, horizon=1)[18 * 24 :].mean() < 5
    assert not marked(driven, "level_shift")
