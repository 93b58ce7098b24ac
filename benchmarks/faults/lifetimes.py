"""Simulated months with few labels or none: wear, seasons, set-point changes, and a fleet."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.faults.plant import NOISE, Fault, simulate
from benchmarks.scenario import target
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, HOUR, MINUTE, Record
from plantwatch.models.arrays import Floats
from tests.support.driving import START, Driven, drive, table_records

TABLES = {"sources": {"dcs": {}, "events": {}}, "fault_monitors": {"tank": {"inputs": "dcs", "labels": "events"}}}
CREEPING = "vibration"
SEEDS = range(200, 203)


def run() -> bool:
    creeps = [creep(seed, period) for seed, period in zip(SEEDS, (HOUR, 30 * MINUTE, 10 * MINUTE))]
    seasons = [seasonal_drift_alerts(seed, HOUR) for seed in SEEDS]
    standing, after_moves, named = (
        [share(seed) for seed in SEEDS] for share in (lasting_offset, after_set_points, sibling)
    )
    checks = [
        (
            "a 90-day creep is blamed on its tag within 60 days",
            ", ".join(f"{tag} on day {day:.0f}" for day, tag in creeps),
            all(day <= 60 and tag == CREEPING for day, tag in creeps),
        ),
        ("an offset stays in alarm for its 1,000 rows", _shares(standing), min(standing) == 1),
        ("a year of seasons raises no drift alert", ", ".join(map(str, seasons)), not any(seasons)),
        ("a fault after ten set-point changes is caught", _shares(after_moves), min(after_moves) > 0.5),
        ("a fault labelled on one pump is named on 80 % of its rows on another", _shares(named), min(named) >= 0.8),
    ]
    return all([target(f"simulated: {name}", figure, met) for name, figure, met in checks])  # noqa: C419 (each must print)


def creep(seed: int, period: int) -> tuple[float, str | None]:
    """One tag gains 12 times its noise over 90 days. Gives the day of the first drift alert, and its first tag."""
    columns = simulate(rows := 90 * DAY // period, seed=seed, drift=0)
    columns[CREEPING] += np.linspace(0, 12 * NOISE[CREEPING], rows)
    driven = _watch(columns, period)
    row_at = {prediction["time"]: row for row, prediction in enumerate(driven.predictions)}
    first = next((alert for alert in driven.alerts if alert["kind"] == "drift"), None)
    return (row_at[first["time"]] * period / DAY, first["tags"][0]) if first else (np.inf, None)


def seasonal_drift_alerts(seed: int, period: int) -> int:
    """Over a year in which the ambient temperature swings by 24 degrees, and the inlet and the steam with it."""
    days = np.arange(0, 365 * DAY, period) / DAY
    ambient = -12 * np.cos(2 * np.pi * days / 365) + 3 * np.sin(2 * np.pi * days)
    columns = simulate(len(days), seed=seed, drift=0, inlet_shift=0.6 * ambient)
    columns["ambient"] = 12 + ambient + np.random.default_rng(seed).normal(0, 0.3, len(days))
    return sum(alert["kind"] == "drift" and alert["state"] == "firing" for alert in _watch(columns, period).alerts)


def lasting_offset(seed: int) -> float:
    """The share of its rows in alarm, from the first that is. It is nothing unless that is among the first ten."""
    columns = simulate(3300, seed=seed, drift=0)
    columns["pump_current"][2300:] += 10 * NOISE["pump_current"]
    alarms = _column(_watch(columns, labels=[_label("normal", 0, 2000)]), "alarm")[2300:].astype(bool)
    return float(alarms[alarms.argmax() :].mean()) if alarms[:10].any() else 0


def after_set_points(seed: int) -> float:
    """The share of a leak's rows in alarm, after ten changes to feed rates that it had not seen."""
    rates = np.random.default_rng(seed).permutation(np.linspace(35, 90, 11))
    columns = simulate(
        4700, [Fault("step", 4600, 4700, 2)], seed, drift=0, feed_rate=np.repeat(rates, [400] * 10 + [700])
    )
    alarms = _column(_watch(columns), "alarm") == True  # noqa: E712 (None is no alarm)
    return 0 if alarms[4550:4600].any() else float(alarms[4600:].mean())


def sibling(seed: int) -> float:
    """The share of a leak's rows that are named on a pump whose tags have other levels and sizes."""
    leaks = [Fault("step", 1400, 1500, 2), Fault("step", 1800, 1900, 2)]
    first = simulate(2600, leaks, seed, drift=0)
    second = simulate(2600, [Fault("step", 2400, 2500, 2)], seed + 100, drift=0)
    second = {tag: 1.2 * readings + 30 * NOISE[tag] for tag, readings in second.items()}
    rows = sorted([*table_records(first, asset="A"), *table_records(second, asset="B")], key=lambda row: row.time)
    driven = drive(TABLES, 100, dcs=rows, events=[_label("leak", leak.start, leak.stop, "A") for leak in leaks])
    start, stop = (format_time(START + row * MINUTE) for row in (2400, 2500))
    during = [one for one in driven.predictions if one["asset"] == "B" and start <= one["time"] < stop]
    return float(np.mean([one["fault"] == "leak" for one in during]))


def _watch(columns: Mapping[str, Floats], period: int = MINUTE, labels: Sequence[Record] = ()) -> Driven:
    return drive(TABLES, dcs=table_records(columns, period=period), events=labels)


def _label(fault: str, start: int, stop: int, asset: str | None = None) -> Record:
    return Record(START + start * MINUTE, {"fault": fault}, asset, end=START + (stop - 1) * MINUTE)


def _column(driven: Driven, field: str) -> np.ndarray:
    return np.array([prediction[field] for prediction in driven.predictions], object)


def _shares(shares: Sequence[float]) -> str:
    return ", ".join(f"{100 * share:.0f} %" for share in shares)
