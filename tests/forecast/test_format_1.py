"""A forecast that plantwatch 0.1.0 stored goes on where it stopped.

That release wrote both files in `stored/`: the monitor's memory after the first 204 of `ROWS`, with its version pinned
and its alerts open; and what its experts said then, its counts, and its next twelve forecasts.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from plantwatch.daemon.state import codec
from plantwatch.models.forecast.series import Series
from tests.forecast.meters import records, site_load, tables
from tests.support.driving import start

FOLDER = Path(__file__).with_name("stored")
THEN = json.loads((FOLDER / "format-1.json").read_text())
LOAD = site_load(10)
ROWS = records(LOAD, outside=np.roll(LOAD, -1) / 2 + np.sin(np.arange(len(LOAD))))


def upgraded(**settings):
    config = tables(model="auto", horizons="2h", unit="kW", limit="190 kW", demand={"interval": "1h"}, **settings)
    driven = start(config, fitter=None).feed(grid=ROWS[:204])
    (runner,) = driven.engine.runners.values()
    runner.state.memory = codec.loads((FOLDER / "format-1.bin").read_bytes())
    driven.engine.state().announced.firing = {alert.id: alert for alert in runner.state.memory.open_alerts.values()}
    driven.predictions, driven.alerts = [], []
    return driven.restart()


def test_every_fitted_expert_says_what_it_said():
    """Not to the last digit, as the longest trailing means are now sampled."""
    model = upgraded().monitor.algorithm
    forecaster, count = model.state.forecaster, len(model.state.forecaster.history)
    said = model.fitted.opinions(
        Series(forecaster.history, model.feed.days(1 - count, 4), 24, forecaster.leads), count - 1
    )
    assert {name: opinion[0].tolist() for name, opinion in said.items()} == {
        name: pytest.approx(opinion, abs=0.05) for name, opinion in THEN["opinions"].items()
    }


def test_forecasts_bands_alerts_counts_and_the_pin_carry_on():
    driven = upgraded()
    details = driven.monitor.details()
    assert (details.limits[1].peaks, details.limits[1].caught) == (THEN["peaks"], THEN["caught"])
    assert (details.bills[0].peak, details.inputs["others"]) == (THEN["peak"], ["outside"])
    driven.feed(grid=ROWS[204:216])
    made = [[p[name] for name in ("value", "low", "high")] for p in driven.predictions]
    assert np.array(made) == pytest.approx(np.array(THEN["next"]), abs=4)
    assert {p["status"] for p in driven.predictions} == {"good"}
    assert {a["kind"]: a["id"] for a in driven.alerts if a["state"] == "resolved"} == THEN["open"]
    driven.finish_fit(driven.begin_fit())
    assert driven.monitor.memory.versions.pinned
    assert driven.restart().feed(grid=ROWS[216:]).monitor.readout().real_samples == len(ROWS) - 1


def test_a_curve_now_needs_longer_leads_so_the_history_is_kept_and_the_pin_s_end_is_told():
    driven = upgraded(curve=True).feed(grid=ROWS[204:])
    assert driven.monitor.readout().real_samples == len(ROWS) - 1
    assert ["pin on version" in notice for notice in driven.notices] == [True]
