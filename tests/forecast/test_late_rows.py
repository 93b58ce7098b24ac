"""Readings that come after their slot has closed."""

import numpy as np
import pytest

from tests.forecast.meters import records, site_load, tables
from tests.support.driving import drive, start

LOAD = site_load(6)
GAP = slice(4 * 24 + 10, 4 * 24 + 15)


def delayed(rows):
    return [*rows[: GAP.start], *rows[GAP.stop : GAP.stop + 9], *rows[GAP], *rows[GAP.stop + 9 :]]


def test_they_fill_the_gap_that_fits_learn_from_and_are_never_answered():
    driven = drive(tables(), grid=delayed(records(LOAD, outside=-LOAD)))
    history = driven.monitor.state.forecaster.history
    assert history.seen.all()
    assert history.load == pytest.approx(LOAD[1:])
    assert history.others[:, 0] == pytest.approx(-LOAD[1:])
    assert len(driven.predictions) == 2 * (len(LOAD) - 5)


def test_a_counter_s_late_totals_become_loads():
    driven = drive(tables(meter="counter", unit="kWh"), grid=delayed(records(LOAD.cumsum())))
    assert driven.monitor.state.forecaster.history.measured[GAP.start : GAP.stop - 1] == pytest.approx(LOAD[GAP][1:])


@pytest.mark.parametrize(("late", "peak"), [(320, 320), (65535, LOAD.max())])
def test_a_late_breach_sets_the_billing_peak_and_an_error_code_does_not(late, peak):
    load = LOAD.copy()
    load[GAP.start + 1] = late
    driven = drive(tables(unit="kW", demand={"interval": "1h"}), grid=delayed(records(load)))
    assert driven.monitor.details().bills[0].peak == pytest.approx(peak)
    assert driven.monitor.state.forecaster.history.load.max() < 220


def test_a_new_tag_s_past_is_filled_in():
    rows = records(LOAD, outside=-LOAD)
    driven = start(tables(exclude="outside")).feed(grid=rows[:100]).restart(tables(), grid=rows[:100])
    history = driven.monitor.state.forecaster.history
    assert history.tags == ("outside",)
    assert history.others[:, 0] == pytest.approx(-history.load)
    assert not np.isnan(history.others).any()
