import numpy as np
import pytest

from plantwatch.connectors.records import DAY, HOUR, MINUTE, SECOND
from plantwatch.daemon.engine.prediction_history import KEPT_SPAN, PredictionHistory
from plantwatch.daemon.replay.log import FullHistory
from plantwatch.daemon.state import codec
from plantwatch.daemon.web.views.series import series_view
from plantwatch.models.rows import Answers
from tests.support.driving import START


def filled(history, times, values, block=1000):
    for start in range(0, len(times), block):
        part = slice(start, start + block)
        columns = {"value": values[part], "low": values[part] - 1, "high": values[part] + 1}
        history.add(Answers(times[part], ~np.isnan(values[part]), columns, {"high": values[part] > 2}))
    return history


def noise(count, period):
    return START + period * np.arange(count), np.random.default_rng(0).standard_normal(count)


def kept(history):
    return history.times[: history.count]


@pytest.mark.parametrize(("count", "block"), [(6000, 1), (400_000, 777), (400_000, 400_000)])
def test_it_stays_small_and_keeps_real_rows_and_every_spike(count, block):
    times, values = noise(count, SECOND)
    spikes = {count // 7: 50, count // 2: -50, count - 900: 40}
    values[list(spikes)] = list(spikes.values())
    history = filled(PredictionHistory(), times, values, block)

    assert history.times.nbytes + history.values.nbytes <= PredictionHistory.room
    assert len(codec.dumps(history)) < 60_000
    rows = (kept(history) - START) // SECOND
    assert history.count > 800
    assert (np.diff(rows) > 0).all()
    assert {0, count - 1, *spikes} <= set(rows.tolist())
    np.testing.assert_allclose(history.column("high"), values[rows] + 1, atol=1e-5)
    assert history.column("doubted").tolist() == (values[rows] > 2).tolist()
    assert (history.latest()[0]["value"], history.latest()[0]["status"]) == (values[-1], history.status())


@pytest.mark.parametrize(("value", "status"), [(0.0, "good"), (3.0, "uncertain"), (np.nan, "bad")])
def test_the_status_is_that_of_the_latest_row(value, status):
    assert filled(PredictionHistory(), START + np.arange(3), np.array([np.nan, 3.0, value])).status() == status


def test_every_range_of_the_chart_has_detail():
    history = filled(PredictionHistory(), *noise(90 * 1440, MINUTE))
    ages = kept(history)[-1] - kept(history)
    assert KEPT_SPAN - DAY < ages[0] < KEPT_SPAN + 2 * DAY
    assert (ages < HOUR).sum() >= 55
    for length in (8 * HOUR, DAY, 7 * DAY, KEPT_SPAN):
        assert ((ages > length / 2) & (ages <= length)).sum() >= 70


def test_rare_rows_are_kept_for_years():
    history = filled(PredictionHistory(), *noise(3000, DAY), block=1)
    assert history.count > 1000
    assert (np.diff(kept(history)) == DAY).all()


def test_a_replay_keeps_its_whole_span_evenly():
    times, values = noise(500_000, MINUTE)
    history = filled(FullHistory(), times, values)
    tenths = np.histogram(kept(history), 10, (times[0], times[-1]))[0]
    assert kept(history)[0] == times[0]
    assert tenths.min() > 1000
    assert tenths[:-1].max() < 1.2 * tenths[:-1].min()


def test_long_stops_take_no_room_from_the_runs():
    times, values = noise(200_000, SECOND)
    times += np.arange(len(times)) // 5000 * DAY
    history = filled(FullHistory(), times, values)
    assert (kept(history) < times[100_000]).sum() > 4000


def test_a_restart_changes_nothing():
    times, values = noise(9000, MINUTE)
    restored = codec.loads(codec.dumps(filled(PredictionHistory(), times[:5000], values[:5000])))
    assert codec.dumps(filled(restored, times[5000:], values[5000:])) == codec.dumps(
        filled(PredictionHistory(), times, values)
    )


def test_an_outage_breaks_the_line_and_thinning_does_not():
    times, values = noise(30_000, MINUTE)
    times[20_000:] += 2 * DAY
    values[25_000:26_000] = np.nan
    series = series_view(filled(PredictionHistory(), times, values))
    (gap,) = series.gaps
    assert series.times[gap - 1] <= times[19_999] // 1000 < times[20_000] // 1000 <= series.times[gap]
    assert np.isnan(series.horizons[0].value).any()


def test_a_forecast_keeps_three_of_its_horizons():
    horizons, times = np.arange(1, 97) * 15 * MINUTE, START + MINUTE * np.arange(50)
    columns = {"target_time": (times[:, None] + horizons).ravel(), "value": np.tile(np.arange(96.0), 50)}
    history = PredictionHistory()
    history.add(Answers(times.repeat(96), np.ones(4800, bool), columns, measured=np.arange(50.0).repeat(96)))
    series = series_view(history)
    assert [(one.horizon // 10**6, *set(one.value)) for one in series.horizons] == [(900, 0), (44100, 48), (86400, 95)]
    assert series.measured.tolist() == list(range(50))
    assert len(history.latest()) == 96
