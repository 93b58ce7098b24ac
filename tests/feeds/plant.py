"""A small simulated plant, as a clean table and as the changes that a gateway would send."""

from datetime import UTC, datetime

import numpy as np

from plantwatch.connectors.records import MINUTE, SECOND

START = int(datetime(2026, 1, 12, 20, tzinfo=UTC).timestamp()) * SECOND
QUICK_RECIPE = {"model": "pls", "augment": "none"}  # of a soft sensor, where only its inputs are under test


def moment(time):
    return datetime.fromtimestamp(time / SECOND, UTC)


def iso(time):
    return moment(time).isoformat().replace("+00:00", "Z")


def simulate(count=300):
    """Rows as (time, values), in which None is a bad reading, and lab results as (time, reported, value)."""
    rng = np.random.default_rng(7)
    drift = np.cumsum(rng.normal(size=(count, 3)), axis=0)
    rows = []
    for n in range(count):
        values = {
            "TI101": round(81 + drift[n, 0], 2),
            "PI102": round(-3 + drift[n, 1] / 10, 4),
            "FI103": None if 40 <= n < 46 else round(1250 + 9 * drift[n, 2], 1),
            "SP104": 50.0 if n < 170 else 55.0,
            "AI105": round(2 + drift[n - n % 5, 0] / 20, 4),
        }
        rows.append((START + n * MINUTE, {tag: value and float(value) for tag, value in values.items()}))
    labs = [
        (time, time + 3 * MINUTE, round(values["TI101"] / 20 + values["PI102"] + rng.normal() / 100, 2))
        for time, values in rows[5:-5:10]
    ]
    return rows, labs


def changes(rows):
    """Each row's time, with only the values that differ from the row before."""
    before = {}
    for time, values in rows:
        yield time, {tag: value for tag, value in values.items() if before.get(tag, "new") != value}
        before = values


def wide_csv(rows):
    lines = [",".join(["time", *rows[0][1]])]
    lines += [",".join([iso(time), *("" if v is None else str(v) for v in values.values())]) for time, values in rows]
    return "\n".join(lines) + "\n"


def lab_csv(labs):
    return "time,reported,butane\n" + "".join(f"{iso(time)},{iso(known)},{value}\n" for time, known, value in labs)
