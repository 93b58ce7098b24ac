"""Meters as they are: gaps, spikes, stuck values, solar, steps, energy and counters."""

import math

import numpy as np
import pytest

from plantwatch.connectors.records import HOUR, MINUTE
from plantwatch.models.forecast.meter import Counter
from tests.forecast.meters import at, column, firing, forecast, marked, misses, records, site_load, tables
from tests.support.driving import assert_same_outputs, drive

LOAD = site_load(18)
TUESDAY_NOON = 15 * 24 + 12


@pytest.fixture(scope="module")
def clean():
    return forecast(LOAD)


def changed(rows, value):
    load = LOAD.copy()
    load[rows] = value
    return load


@pytest.mark.parametrize("spike", [0, -500, 2000, 1e12])
def test_a_spike_is_marked_and_moves_no_forecast(clean, spike):
    driven = forecast(changed(TUESDAY_NOON, spike))
    assert marked(driven, "spike") == [TUESDAY_NOON]
    for horizon in (0, 1):
        assert column(driven, "value", horizon) == pytest.approx(column(clean, "value", horizon), abs=3)


def test_a_meter_first_seen_idle_soon_has_its_working_days_believed():
    rng, hour = np.random.default_rng(0), np.arange(4 * 96) / 4
    load = rng.normal(4, 0.1, len(hour)) + (hour > 24) * (hour % 24 > 8) * rng.uniform(0, 120, len(hour))
    assert hour[marked(forecast(load, 15 * MINUTE), "spike")].max() < 24 + 8 + 3  # three hours into the first shift


def test_an_error_code_is_never_taken_for_a_load():
    driven = forecast(changed(slice(TUESDAY_NOON, TUESDAY_NOON + 10), 65535))
    assert column(driven, "value").max() < 220


def test_rows_without_a_reading_go_on_from_an_estimate_with_wider_bands(clean):
    gap = slice(TUESDAY_NOON, TUESDAY_NOON + 8)
    driven = forecast(changed(gap, np.nan))
    assert marked(driven, "no_reading") == list(range(gap.start, gap.stop))
    assert column(driven, "value")[gap] == pytest.approx(column(clean, "value")[gap], abs=5)
    widths = [(column(d, "high") - column(d, "low"))[gap.stop - 1] for d in (driven, clean)]
    assert widths[0] > 2 * widths[1]


def test_a_meter_that_stays_silent_for_weeks_is_no_longer_answered():
    driven = forecast(np.concatenate([LOAD[:72:4], np.full(90, np.nan)]), 4 * HOUR)
    assert [column(driven, "status")[row] for row in (60, -1)] == ["uncertain", "bad"]
    assert driven.predictions[-1]["value"] is None


def test_late_and_repeated_readings_change_nothing(clean):
    rows = records(LOAD)
    driven = drive(tables(), grid=[*rows[:300], records(LOAD)[299], records(LOAD * 2)[250], *rows[300:]])
    assert_same_outputs(driven.predictions, clean.predictions)
    assert len(driven.rejects) == 2


def test_a_frozen_meter_gives_one_alert_and_a_marked_fallback_and_is_not_learned(clean):
    stuck = slice(14 * 24 + 3, 16 * 24 + 3)
    driven = forecast(changed(stuck, LOAD[stuck.start]))
    assert [(a["kind"], a["state"], a["started"], a["time"]) for a in driven.alerts] == [
        ("frozen_meter", "firing", at(stuck.start), at(stuck.start + 5)),
        ("frozen_meter", "resolved", at(stuck.start), at(stuck.stop)),
    ]
    assert marked(driven, "frozen_meter") == list(range(stuck.start + 5, stuck.stop))
    assert misses(driven, LOAD, 1)[TUESDAY_NOON - 12 :].mean() < 4
    assert driven.monitor.readout().real_samples <= clean.monitor.readout().real_samples - 45


def test_nightly_zeros_are_no_frozen_meter_and_forecasts_stay_at_or_above_zero():
    solar = np.where(LOAD > 112, LOAD - 112, 0)
    driven = forecast(solar)
    assert not driven.alerts
    assert column(driven, "low")[1:].min() == 0
    assert misses(driven, solar, 1)[-72:].mean() < 2


def solar(days):
    hour = np.arange(days * 24) % 24
    return np.maximum(np.sin(np.pi * (hour - 6.5) / 11), 0) * np.random.default_rng(0).uniform(3, 5, len(hour))


@pytest.mark.parametrize("dead_days", [[2], [7], [7, 15]])
def test_a_solar_feeder_that_stays_dark_by_day_raises_an_alert_each_time(dead_days):
    load = solar(18)
    for day in dead_days:
        load[day * 24 : day * 24 + 38] = 0
    driven = forecast(load)
    assert [a["time"] for a in firing(driven)] == [at(day * 24 + 9) for day in dead_days]
    assert [a["time"] for a in driven.alerts[1::2]] == [at(day * 24 + 38) for day in dead_days]
    assert "has read 0 since" in driven.alerts[0]["summary"]


def test_a_dead_feeder_is_forecast_to_stay_dead_for_a_while_and_is_not_learned(clean):
    dead = slice(14 * 24 + 3, 14 * 24 + 20)
    driven, noon = forecast(changed(dead, 0)), 14 * 24 + 12
    assert (column(driven, "value")[noon], column(driven, "low")[noon]) == (0, 0)
    assert column(driven, "high")[noon] > 150  # it may come back at any time
    assert column(driven, "value", 1)[noon:] == pytest.approx(column(clean, "value", 1)[noon:], abs=25)


@pytest.mark.parametrize("stop", [12, 3 * 24 + 9, 5 * 24 + 9])
def test_a_counter_that_stops_in_its_first_week_is_no_load_of_nothing(stop):
    totals = LOAD[: 7 * 24].cumsum()
    totals[stop:] = totals[stop]
    driven = forecast(totals, meter="counter", unit="kWh")
    (alert,) = driven.alerts
    assert alert["kind"] == "frozen_meter"
    assert alert["time"] <= at(max(stop + 6, 29))
    assert column(driven, "value")[-24:].max() > 50


@pytest.mark.parametrize("idle", [{"shutdowns": ["2024-01-10..2024-01-11"]}, {"weekend": ["wed", "thu"]}])
def test_days_off_at_no_load_raise_nothing(idle):
    load, day = solar(14), np.arange(14 * 24) // 24
    load[np.isin(day, (9, 10) if "shutdowns" in idle else (2, 3, 9, 10))] = 0
    assert not forecast(load, **idle).alerts


def test_a_weekday_that_is_always_idle_raises_one_alert_at_most():
    load = solar(28) * (np.arange(28 * 24) // 24 % 7 != 4)
    assert len(firing(forecast(load))) == 1


def test_a_load_that_rests_at_one_value_is_reported_only_once():
    driven = forecast(np.where(LOAD > 112, LOAD, 50))
    assert [alert["state"] for alert in driven.alerts] == ["firing", "resolved"]


def test_export_is_forecast_as_negative_load():
    assert misses(forecast(130 - LOAD), 130 - LOAD, 24, horizon=1)[-72:].mean() < 4


@pytest.mark.parametrize("step", [60, -60, 400])
def test_a_lasting_step_is_followed(step):
    load = site_load(20)
    load[TUESDAY_NOON:] += step
    driven = forecast(load)
    assert misses(driven, load, 1)[TUESDAY_NOON + 3 :].mean() < 0.1 * abs(step)
    assert misses(driven, load, 24, horizon=1)[TUESDAY_NOON + 50 :].mean() < 0.1 * abs(step)
    assert marked(driven, "level_shift")
    assert not driven.alerts


@pytest.mark.parametrize("rollover", [{}, {"rollover": 1000}])
def test_power_energy_and_a_counter_give_the_same_forecasts(rollover):
    power = site_load(3, 30 * MINUTE)
    expected = column(forecast(power, 30 * MINUTE), "value")
    energy = forecast(power / 2, 30 * MINUTE, meter="energy", unit="kWh", stamp="start")
    counter = forecast(np.cumsum(power / 2) % 1000, 30 * MINUTE, meter="counter", unit="kWh", **rollover)
    assert 2 * column(energy, "value") == pytest.approx(expected, rel=1e-4)
    assert column(counter, "value")[1:] == pytest.approx(expected[1:], rel=1e-4)
    assert [d.monitor.details().unit for d in (energy, counter)] == ["kWh", "kW"]


@pytest.mark.parametrize(
    ("totals", "last_rate"),
    [
        ([65500, 65520, 4], 20),  # 16 bits
        ([99960, 99980, 0], 20),
        ([54000, 54020, 3], math.nan),  # a new meter
        ([54000, 54020, 54010], -10),  # export
        ([10, 30, 12], -18),
        ([54000, math.nan, 54040], math.nan),
    ],
)
def test_a_counter_that_goes_back(totals, last_rate):
    counter = Counter()
    rates = [counter.rate(row * HOUR, total, HOUR, None) for row, total in enumerate(totals)]
    assert rates[-1] == pytest.approx(last_rate, nan_ok=True)
