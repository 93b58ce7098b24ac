"""The blend, the simple rules in it, and the parts that let a block be taken at once."""

import numpy as np
import pytest

from plantwatch.connectors.records import HOUR
from plantwatch.models.forecast.blend import Blend
from plantwatch.models.forecast.delay import DelayLine
from plantwatch.models.forecast.lookback import Lookback
from plantwatch.models.forecast.series import Days, Series
from tests.forecast.meters import forecast, misses, site_load


def blended(errors, days=20):
    """The blend's misses on its last days, of experts that miss a load of zero by [hour, expert] `errors()`."""
    blend, made = Blend.start(24, np.array([1]), errors().shape[1]), []
    for day in range(days):
        made.append(
            blend.take(24 * day, errors()[:, None], np.zeros(24), np.ones(24, bool), np.arange(24)[:, None] / 24)
        )
        blend.review(24)
    return np.abs(made[-5:]).mean()


def test_weight_goes_to_the_expert_that_has_been_right():
    rng = np.random.default_rng(0)
    assert blended(lambda: rng.normal(size=(24, 3)) * [10, 1, 10]) < 1  # alone, the best misses by 0.8


def test_a_poor_expert_is_heard_if_its_misses_cancel_the_others():
    rng = np.random.default_rng(0)
    assert blended(lambda: rng.normal(size=(24, 1)) * [1, 1, -1.5]) < 0.4  # alone, the best misses by 0.8


def test_each_expert_is_heard_at_the_time_of_day_that_it_knows():
    rng, night = np.random.default_rng(0), np.arange(24)[:, None] < 12
    assert blended(lambda: rng.normal(size=(24, 2)) * np.where(night, [0.1, 2], [2, 0.1])) < 0.65  # their mean: 0.8


def test_on_a_random_walk_it_is_hardly_worse_than_the_last_reading():
    load = np.random.default_rng(0).standard_t(3, 28 * 24).cumsum()
    errors = misses(forecast(load, model="auto", experts="linear"), load, 1)
    assert errors[8 * 24 :].mean() < 1.05 * np.abs(np.diff(load))[8 * 24 - 1 :].mean()


def test_the_first_weekend_is_not_carried_into_the_first_monday_after_it():
    load = site_load(8)
    assert misses(forecast(load, model="auto", experts="linear"), load, 24, horizon=1)[7 * 24 :].mean() < 6


def test_every_other_friday_off_is_learned():
    load = site_load(63, 2 * HOUR)
    fridays_off = np.arange(len(load)) // 12 % 14 == 4
    load[fridays_off] = np.random.default_rng(1).normal(100, 2, fridays_off.sum())
    blend, backbone = (
        misses(forecast(load, 2 * HOUR, **settings), load, 12, horizon=1)[-14 * 12 :].mean()
        for settings in ({"model": "auto", "experts": "linear"}, {})
    )
    assert blend < 0.7 * backbone


def test_a_delay_line_hands_back_the_same_however_it_is_fed():
    leads, issued = np.array([1, 3, 7]), np.arange(120.0).reshape(20, 3, 2)
    whole, line = DelayLine.start(leads, 2).exchange(5, issued), DelayLine.start(leads, 2)
    parts = [line.exchange(5 + start, issued[start:stop]) for start, stop in ((0, 1), (1, 10), (10, 13), (13, 20))]
    np.testing.assert_equal(np.concatenate(parts), whole)
    np.testing.assert_equal(whole[7:, 2], issued[:-7, 2])


@pytest.mark.parametrize("span", [5, 600])
def test_a_trailing_mean_is_near_the_true_one_and_the_same_in_any_block(span):
    clock, values = np.arange(2000) + 17, np.sqrt(np.arange(2000.0))
    series = Series(None, Days(clock, clock, clock, clock), 1440, np.array([1]))
    block, alone = (Lookback(series, slots, [span]) for slots in (np.arange(1000, 2000), np.array([1999])))
    assert len(alone.points) < 70
    mean = alone.mean(values[alone.points], span)[0]
    assert mean == pytest.approx(block.mean(values[block.points], span)[-1], rel=1e-12)
    assert mean == pytest.approx(values[-span:].mean(), rel=0.005)
