import numpy as np

from plantwatch.connectors.records import DAY, HOUR, Record
from plantwatch.models.forecast.weather import Weather, WeatherForecast
from tests.forecast.meters import column, marked, misses, records, site_load, tables
from tests.support.driving import START, drive

DAYS = 12
TEMPERATURE = np.convolve(np.random.default_rng(2).normal(size=(DAYS + 2) * 24), np.hanning(9), "same") + 20
LOAD = site_load(DAYS) + 8 * (TEMPERATURE[: DAYS * 24] - 20)


def with_weather(temperature, notice, load=LOAD):
    """Each hour's temperature is known `notice` before it."""
    times = START + HOUR * np.arange(len(temperature))
    issued = [Record(t, {"temperature": v}, known_at=t - notice) for t, v in zip(times.tolist(), temperature.tolist())]
    return drive(tables({"sky": {}}, weather="sky", model="linear", horizons="6h"), grid=records(load), sky=issued)


def test_weather_forecasts_help_once_they_are_known_and_not_before():
    early, late = with_weather(TEMPERATURE, 6 * HOUR), with_weather(TEMPERATURE, 5 * HOUR)
    assert misses(early, LOAD, 6)[-96:].mean() < 0.7 * misses(late, LOAD, 6)[-96:].mean()
    assert marked(early, "no_weather") == []
    assert len(marked(late, "no_weather")) == len(LOAD) - 1


def test_a_forecast_issued_later_changes_no_earlier_prediction():
    revised = TEMPERATURE[:130].copy()
    revised[110:] += 10
    one, other = (column(with_weather(t, 6 * HOUR, LOAD[:120]), "value") for t in (TEMPERATURE[:130], revised))
    assert one[:104].tolist() == other[:104].tolist()


def test_the_latest_issue_counts_and_wide_gaps_are_not_bridged():
    weather = Weather()
    for hour, value, issued in [(0, 10, -9), (2, 0, -9), (2, 14, -3), (2, 99, -6), (24, 20, -3)]:
        weather.learn(WeatherForecast(hour * HOUR, {"t": value}, issued * HOUR), None)
    np.testing.assert_equal(
        weather.at(np.array([HOUR, 2 * HOUR, 12 * HOUR, DAY, 2 * DAY]))[:, 0], [12, 14, np.nan, 20, np.nan]
    )


def test_a_neighbour_that_leads_the_load_is_used_and_noise_is_not():
    rng = np.random.default_rng(3)
    neighbour = rng.normal(0, 10, DAYS * 24)
    load = site_load(DAYS) + np.roll(neighbour, 1)
    errors = [
        misses(drive(tables(model="linear", horizons="1h"), grid=records(load, **others)), load, 1)[-96:].mean()
        for others in ({}, {"neighbour": neighbour}, {"noise": rng.normal(size=len(load))})
    ]
    assert errors[1] < 0.7 * errors[0]
    assert errors[2] < 1.02 * errors[0]


def test_tags_may_appear_and_vanish_under_a_fitted_model():
    rows = records(LOAD[:130])
    for row in rows[80:110]:
        row.values["humidity"] = 50.0 + row.offset % 7
    driven = drive(tables(model="trees"), grid=rows)
    assert np.isfinite(column(driven, "value")).all()
    assert driven.monitor.details()["inputs"]["others"] == ["humidity"]
