import numpy as np
import pytest

from plantwatch.connectors.records import DAY, HOUR, MINUTE
from plantwatch.models.forecast.peaks import Threat, Watch
from tests.forecast.meters import at, forecast, records, site_load, tables
from tests.support.driving import START, drive, start

LOAD = site_load(12)


def firing(driven):
    return [alert for alert in driven.alerts if alert["state"] == "firing"]


def test_a_limit_is_warned_of_hours_ahead_and_the_replay_counts_it():
    driven = forecast(LOAD, unit="kW", limit="0.18 MW", warn_ahead="3h", alert_on="value")
    last = firing(driven)[-1]
    assert (last["kind"], last["threshold"], last["unit"]) == ("limit", 180, "kW")
    assert (last["time"], last["expected"]) == (at(11 * 24 + 8), at(11 * 24 + 11))
    assert driven.alerts[-1]["state"] == "resolved"
    figures = dict(driven.monitor.verdict().figures)
    assert figures["Peaks caught (the limit)"] == "9 of 10"  # not the very first
    assert 120 <= int(figures["Mean warning time (the limit)"].split()[0]) <= 180


def test_the_upper_band_warns_where_the_forecast_alone_would_not():
    load = site_load(12, noise=6)
    band, value = (len(firing(forecast(load, unit="kW", limit="212 kW", alert_on=on))) for on in ("high", "value"))
    assert band > value + 3


@pytest.mark.parametrize(("limit", "alerts"), [("180 kW", True), ("300 kW", False)])
@pytest.mark.parametrize("meter", ["energy", "counter"])
def test_a_limit_in_kilowatts_is_compared_with_power_whatever_the_meter_reads(meter, limit, alerts):
    energy = site_load(1, 15 * MINUTE) / 4
    driven = forecast(
        energy if meter == "energy" else energy.cumsum(), 15 * MINUTE, meter=meter, unit="kWh", limit=limit
    )
    assert bool(driven.alerts) == alerts


def test_a_spike_is_no_peak():
    load = LOAD.copy()
    load[200] = 9999
    assert not forecast(load, unit="kW", limit="400 kW").alerts


def test_removing_the_limit_clears_its_alert():
    rows = records(LOAD[:14])
    driven = (
        start(tables(unit="kW", limit="150 kW")).feed(grid=rows[:12]).restart(tables(unit="kW")).feed(grid=rows[12:])
    )
    assert [alert["state"] for alert in driven.alerts] == ["firing", "resolved"]


def test_a_demand_charge_warns_only_of_a_new_peak_within_tariff_hours():
    load = site_load(19, noise=0.5)
    load[:168] += 5 * (load[:168] > 150)
    load[3::24] += 60 + np.arange(19) * 3  # higher than all else in the end, but at night
    demand = {"interval": "1h", "hours": "08:00-20:00", "days": ["mon", "tue", "wed", "thu", "fri"], "billing_day": 18}
    driven = forecast(load, unit="kW", demand=demand, alert_on="value")
    assert [a["time"] for a in firing(driven) if at(4 * 24) < a["time"] < at(17 * 24)] == []
    assert firing(driven)[-1]["time"] > at(17 * 24)  # a new period starts from nothing
    assert driven.monitor.details()["limits"][0]["value"] == pytest.approx(200, abs=2)


@pytest.mark.parametrize(("stamp", "peak"), [("start", 150), ("end", 200)])
def test_the_billing_peak_is_a_mean_over_intervals_that_follow_the_stamps(stamp, peak):
    power = 100 + np.arange(40) * 1e-3
    power[[9, 10]] = 200  # stamped 02:15 and 02:30
    driven = forecast(power / 4, 15 * MINUTE, meter="energy", unit="kWh", stamp=stamp, demand={"interval": "30m"})
    assert driven.monitor.state.demand.peak == pytest.approx(peak, abs=0.1)


def test_a_floor_keeps_a_new_period_quiet():
    rows = records(LOAD[:72], start=START + 29 * DAY)
    assert not drive(tables(unit="kW", demand={"interval": "1h", "floor": "500 kW"}), grid=rows).alerts


def test_warnings_are_scored_by_what_followed():
    quiet, coming, over = Threat(1, False, None, 0), Threat(1, False, 0, 2), Threat(1, True, None, 2)
    watch, story = Watch(), [coming, coming, over, over, quiet, coming, quiet, over, quiet]
    opened = [watch.update(hour * HOUR, threat, lag=0) for hour, threat in enumerate(story)]
    assert opened == [True, True, True, True, False, True, False, True, False]
    assert (watch.peaks, watch.caught, watch.warning, watch.alerts, watch.false_alerts) == (2, 1, 2 * HOUR, 3, 1)
