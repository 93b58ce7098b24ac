import numpy as np

from plantwatch.connectors.records import HOUR, MINUTE, SECOND
from plantwatch.models.forecast.model import ForecastModel
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.rows import Rows
from tests.forecast.meters import records, site_load, tables
from tests.support.driving import START, check_monitor_contract
from tests.support.online_contract import check_online_model


def test_the_model_keeps_the_contract_with_no_daemon():
    load = site_load(5)
    rows = Rows(
        START + HOUR * np.arange(len(load)), ("load", "a", "b"), np.column_stack([load, np.roll(load, 3), -load]), HOUR
    )
    check_online_model(lambda: ForecastModel(ForecastOptions("load", (HOUR, 24 * HOUR), limit=190)), rows)


def test_the_default_blend_keeps_the_contract_on_a_damaged_meter():
    load = site_load(8)
    load[[30, 70, 71]], load[100], load[110:120] = np.nan, 5000, 123.0
    rows = records(load, outside=np.sin(np.arange(len(load))))
    settings = tables(model="auto", unit="kW", limit="190 kW", demand={"interval": "1h"})
    whole = check_monitor_contract(settings, "grid", grid=rows[:50] + rows[56:])
    assert {alert["kind"] for alert in whole.alerts} == {"limit", "demand_peak", "frozen_meter"}


def test_a_meter_faster_than_the_grid_keeps_the_contract():
    rows = records(site_load(2.1, 40 * SECOND), 40 * SECOND)
    check_monitor_contract(tables(model="linear", horizons=["40s", "10m"]), "grid", grid=rows)


def test_rows_that_fall_two_to_a_slot_now_and_then_keep_the_contract():
    rows = records(site_load(50, 7 * HOUR), 7 * HOUR)
    check_monitor_contract(tables(model="linear", horizons=["10m", "14d"]), "grid", grid=rows)


def test_an_odd_rate_with_jitter_keeps_the_contract():
    rows = records(site_load(4.5, 35 * MINUTE), 35 * MINUTE)
    for row, jitter in zip(rows, np.random.default_rng(0).integers(-9, 9, len(rows)).tolist()):
        row.time += jitter * SECOND
    check_monitor_contract(tables(model="linear"), "grid", grid=rows)
