from dataclasses import replace

import numpy as np
import pytest

from plantwatch.models.forecast.analogues import Analogy, Likeness
from plantwatch.models.forecast.experts import Cases, ForecastTrainingSet, similar_days, similar_levels
from plantwatch.models.forecast.series import Days, LoadHistory, Series
from tests.forecast.meters import site_load

DAY = 24


def series_of(load, leads=(1, DAY), seen=True, per_day=DAY):
    count, clock = len(load), np.arange(len(load) + leads[-1])
    kind = clock // per_day % 7
    blank = np.zeros((count, len(leads))), np.zeros((count, 0)), np.zeros((count, 1 + len(leads), 0))
    history = LoadHistory(load, np.broadcast_to(seen, count), load, *blank, load)
    return Series(history, Days(clock, kind, np.maximum(kind - 4, 0), clock < 0), per_day, np.array(leads))


def forecasts(expert, series, split):
    model = expert.fit(ForecastTrainingSet.of(replace(series, history=series.history[:split])), None)
    return series.history.load[split:, None] + model.predict(Cases(series, split))


def test_the_slopes_are_those_of_the_forecast():
    choice = Likeness(series_of(site_load(15, noise=10)), np.arange(10 * DAY, 14 * DAY)).choice(3)
    prior, nudge = Analogy.prior(3 / DAY, True), np.random.default_rng(0).normal(0, 1e-4, 15)
    before, slopes = prior._with_slopes(choice)
    after = Analogy(prior.tastes + nudge[:11], prior.carries + nudge[11:]).predict(choice)
    # The median's width is held still in the slopes, so they are near and not exact.
    assert np.abs(after - before - slopes @ nudge).mean() < 0.25 * np.abs(after - before).mean()


def test_a_morning_is_matched_to_the_days_that_began_like_it():
    running = np.repeat(np.random.default_rng(0).random(42) < 0.5, DAY)
    hour = np.arange(len(running)) % DAY
    load = 10 + running * np.select([hour >= 20, hour >= 12, hour >= 6], [0, 100, 20], 0)
    load = load + np.random.default_rng(1).normal(0, 1, len(load))
    before_noon = forecasts(similar_days, series_of(load), 35 * DAY)[11::DAY, 0]
    assert before_noon == pytest.approx(load[35 * DAY + 12 :: DAY], abs=10)  # on and off are 100 apart


def test_a_lasting_offset_is_carried_by_days_and_not_by_levels():
    load = site_load(25, noise=1) + np.cumsum(np.random.default_rng(0).normal(0, 1, 25 * DAY))
    load[24 * DAY :] += 200
    days, levels = (forecasts(expert, series_of(load), 24 * DAY)[5, 0] for expert in (similar_days, similar_levels))
    assert days == pytest.approx(load[24 * DAY + 6], abs=20)
    assert load[: 24 * DAY].min() < levels < load[: 24 * DAY].max()


def test_an_estimated_load_is_never_offered_as_what_followed():
    load = site_load(10)
    seen = np.arange(len(load)) % DAY != 12
    load[~seen] = 1e4
    assert forecasts(similar_levels, series_of(load, seen=seen), 9 * DAY)[11, 0] < 210


def test_it_keeps_quiet_at_a_lead_that_no_earlier_day_reaches():
    said = forecasts(similar_days, series_of(site_load(6), leads=(1, 7 * DAY)), 5 * DAY)
    assert np.isfinite(said[:, 0]).all()
    assert np.isnan(said[:, 1]).all()


@pytest.mark.parametrize("per_day", [1, 2, DAY])
@pytest.mark.parametrize("level", [0.0, 5e9])
def test_a_load_that_never_changes_is_forecast_to_stay(per_day, level):
    series = series_of(np.full(30 * per_day, level), leads=(1,), per_day=per_day)
    assert (forecasts(similar_days, series, 25 * per_day) == level).all()
