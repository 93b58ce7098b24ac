"""Simulated meters, and short ways to forecast them."""

import numpy as np

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, HOUR
from tests.support.driving import START, drive, table_records


def site_load(days, period=HOUR, noise=2.0, seed=0, local=None):
    """About 100 at night, and up to 200 from 07:00 to 19:00 on working days. `local` gives the local times."""
    times = np.arange(round(days * DAY / period)) * period if local is None else local - START
    hour, working = times % DAY / HOUR, times // DAY % 7 < 5
    shift = np.sin(np.pi * np.clip((hour - 7) / 12, 0, 1))
    return 100 + shift * np.where(working, 100, 20) + np.random.default_rng(seed).normal(0, noise, len(times))


def tables(sources=(), **settings):
    """With the backbone alone unless `model` says otherwise, as that needs no fit."""
    monitor = {"inputs": "grid", "target": "load", "horizons": ["1h", "24h"], "model": "smoothing"} | settings
    return {"sources": {"grid": {}, **dict(sources)}, "forecasts": {"site": monitor}}


def records(load, period=HOUR, start=START, **others):
    return table_records({"load": load, **others}, start, period)


def forecast(load, period=HOUR, **settings):
    return drive(tables(**settings), grid=records(load, period))


def column(driven, name, horizon=0):
    """One field of one horizon's predictions, row by row."""
    values = [p[name] for p in driven.predictions[horizon :: len(driven.monitor.settings.horizons)]]
    return np.array(values, float) if name in ("value", "low", "high") else values


def misses(driven, truth, lead, horizon=0):
    """Absolute errors by the target's row, with NaN for the first `lead`."""
    return np.concatenate([np.full(lead, np.nan), np.abs(column(driven, "value", horizon)[:-lead] - truth[lead:])])


def marked(driven, reason, horizon=0):
    return [row for row, reasons in enumerate(column(driven, "reasons", horizon)) if reason in reasons]


def firing(driven, kind=None):
    return [alert for alert in driven.alerts if alert["state"] == "firing" and kind in (None, alert["kind"])]


def at(row, period=HOUR):
    return format_time(START + row * period)
