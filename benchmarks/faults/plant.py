"""A simulated plant for fault monitors: a pump feeds a steam-heated tank, at three rates and with slow drift.

Flows, the level and the temperature are under feedback control, and the valves and the pump are not linear.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats

FEED_RATES = (40.0, 60.0, 85.0)  # the operating points
DRIFT_ROWS = 20_000  # over which the exchanger fouls by 4 %, and the pressure gauge gains ten times its noise
NOISE = {
    "feed_flow": 0.3,
    "feed_valve": 0.1,
    "pump_pressure": 0.02,
    "pump_current": 0.15,
    "vibration": 0.05,
    "level": 0.3,
    "outlet_flow": 0.3,
    "outlet_valve": 0.1,
    "inlet_temp": 0.1,
    "steam_flow": 0.04,
    "steam_valve": 0.1,
    "tank_temp": 0.1,
}
KINDS = ("step", "ramp", "stuck_valve")


class Fault(NamedTuple):
    """A "step" is a leak, a "ramp" is a wearing bearing, and a "stuck_valve" is the steam valve's.

    The valve tags are what the controllers ask for, so no reading freezes when a valve sticks.
    """

    kind: str
    start: int
    stop: int
    size: float = 1


def simulate(
    rows: int,
    faults: Sequence[Fault] = (),
    seed: int = 0,
    drift: float = 1,
    feed_rate: Floats | None = None,
    inlet_shift: Floats | None = None,
) -> dict[str, Floats]:
    """Readings by tag. Unless each row's `feed_rate` is given, the first 1,200 rows visit each operating point."""
    rng = np.random.default_rng(seed)
    stays = rng.integers(250, 400, rows // 250 + 1)
    turns = np.cumsum(np.append([0, 1, 1], rng.integers(1, 3, len(stays))))[: len(stays)]
    wanted = np.repeat(np.take(FEED_RATES, turns, mode="wrap"), stays)[:rows] if feed_rate is None else feed_rate
    season = np.zeros(rows) if inlet_shift is None else inlet_shift
    active = {kind: np.zeros(rows) for kind in KINDS}
    for kind, start, stop, size in faults:
        active[kind][start:stop] = size * (np.linspace(0, 1, stop - start) if kind == "ramp" else 1)
    shocks = np.random.default_rng([seed, 1]).normal(size=(rows, 3))

    readings = np.empty((rows, len(NOISE)))
    setpoint = feed = wanted[0]
    head = weather = header = level = warmth = trim = 0.0  # each a deviation from its usual value
    demand = opening = 0.7 * feed
    for row, (target, shock, leak, wear, stuck) in enumerate(zip(wanted, shocks, *active.values())):
        age = drift * row / DRIFT_ROWS
        setpoint += min(max(target - setpoint, -2), 2)
        head, header = 0.9 * head + 0.004 * shock[0], 0.95 * header + 0.006 * shock[1]
        weather = 0.99 * weather + 0.08 * shock[2]
        feed += 0.6 * (setpoint * (1 + head) - feed)
        pressure = (6 - 2e-4 * feed**2) * (1 + head)
        outlet = feed * (1 - 0.05 * leak) + 0.5 * level
        level = 0.7 * level + 0.3 * (feed - setpoint)

        inlet = 20 + weather + 2 * age + season[row]
        needed = feed * (80 - inlet) / 600
        steam = opening * (1 + header) / 7
        warmth += 0.4 * (60 * (steam * (1 - 0.04 * age) / needed - 1) - warmth)
        trim = min(max(trim - 0.005 * warmth, -0.08), 0.12)
        demand = 7 * needed * (1 + trim)
        opening = opening if stuck else demand
        readings[row] = (
            feed,
            2.2 * feed**0.9 / np.sqrt(pressure),
            pressure + 0.2 * age,
            12 + 0.15 * feed + 8e-4 * feed**2 + 2 * wear,
            1.5 + 0.008 * feed + 0.8 * wear,
            50 + level,
            outlet,
            1.9 * outlet**0.85,
            inlet,
            steam,
            demand,
            80 + warmth,
        )
    readings += np.random.default_rng([seed, 2]).normal(size=readings.shape) * list(NOISE.values())
    return dict(zip(NOISE, readings.T.copy()))
