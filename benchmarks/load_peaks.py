"""Peak warnings with a limit at each meter's 98th centile, beside two rules of thumb, and the published chance."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.load_meters import meter, run_meter
from benchmarks.scenario import print_table, scenarios, scorer, target

AHEAD, CALM, ONE_PEAK = pd.Timedelta("4h"), pd.Timedelta("30min"), pd.Timedelta("1h")  # as the monitor has them
BINS = np.linspace(0, 1, 6)
RULES = ("Within 10 % of the limit", "Crossed at this time yesterday or last week")


class Fared(NamedTuple):
    """Shares, of warnings or of peaks."""

    true: float  # a crossing came before the warning cleared
    prompt: float  # and within `warn_ahead` of its start
    warned: float  # of the peaks, before their first reading
    foretold: float  # and by an alert that no earlier crossing had opened
    open: float  # of the time

    @property
    def f1(self) -> float:
        return 2 * self.true * self.warned / ((self.true + self.warned) or 1)


def run() -> bool:
    fared, chances = {}, []
    for scenario in scenarios("load-"):
        one = meter(scenario)
        load = one.table[one.target]
        limit = float(load.quantile(0.98))
        replayed, over = run_meter(one, settings={"unit": "kW", "limit": f"{limit} kW"}), load > limit
        steps = AHEAD // (load.index[1] - load.index[0])
        follows = over[::-1].rolling(steps).max()[::-1].shift(-1)
        earlier = (follows.shift(freq=days).reindex(over.index) > 0 for days in ("1D", "7D"))
        rules = load >= limit - 0.1 * abs(limit), np.logical_or(*earlier)
        alerts = [_open_alerts(replayed.alerts, over.index), *(_held(rule | over) for rule in rules)]
        fared[one.name] = [_fared(each, over) for each in alerts]
        said = replayed.predictions.drop_duplicates("time")
        said = said.limit_chance.set_axis(scorer().utc(said.time))
        chances.append(pd.DataFrame({"said": said, "followed": follows}).dropna())

    means = [Fared(*np.mean([each[method] for each in fared.values()], axis=0)) for method in range(3)]
    scores = [float(np.mean([each[method].f1 for each in fared.values()])) for method in range(3)]
    header = ("Came true", "Within 4 h", "Peaks warned of", "By a warning", "Time open", "F1")
    print_table("Warnings", ("Meter", *header), [(name, *own, own.f1) for name, (own, *_) in fared.items()])
    methods = zip(("plantwatch", *RULES), means, scores)
    print_table("Means over the meters", ("Method", *header), [(name, *mean, f1) for name, mean, f1 in methods])

    pooled = pd.concat(chances)
    bins = pooled.groupby(np.digitize(pooled.said, BINS[1:-1])).agg(["mean", "size"])
    rows = [(f"{100 * BINS[n]:.0f} to {100 * BINS[n + 1]:.0f} %", *bins.loc[n]) for n in bins.index]
    print_table("The chance", ("Published", "Mean", "Followed", "Rows"), [(r[0], r[1], r[3], int(r[2])) for r in rows])
    followed = bins["followed", "mean"]
    within = bool(((BINS[bins.index] <= followed) & (followed <= BINS[bins.index + 1])).all())
    return all(
        [
            target("half of the warnings come true", f"{means[0].true:.0%}", means[0].true >= 0.5),
            target("60 % of peaks are warned of", f"{means[0].warned:.0%}", means[0].warned >= 0.6),
            target(
                "a better F1 than both rules", f"{scores[0]:.2f} to {max(scores[1:]):.2f}", scores[0] > max(scores[1:])
            ),
            target("crossings follow as often as each bin says", ", ".join(f"{f:.0%}" for f in followed), within),
        ]
    )


def _open_alerts(alerts: pd.DataFrame, times: pd.Index) -> pd.Series:
    """After each row: whether the limit's alert is open."""
    own = alerts[alerts.kind == "limit"]
    return (own.state == "firing").set_axis(scorer().utc(own.time)).reindex(times, method="ffill").eq(True)


def _held(raised: pd.Series) -> pd.Series:
    """A rule's alerts clear as the monitor's do."""
    return raised.rolling(CALM).max() > 0


def _fared(is_open: pd.Series, over: pd.Series) -> Fared:
    was_open, crossings = is_open.shift(fill_value=False), over.index[over].to_series()
    number = (is_open & ~was_open).cumsum()[is_open]
    starts = number.index.to_series().groupby(number).first()
    waits = (crossings.groupby(number).first().reindex(starts.index) - starts)[~starts.isin(crossings)]
    peaks = crossings[~(crossings.diff() <= ONE_PEAK)]
    foretold = was_open[peaks] & number[peaks].isin(waits.index)
    return Fared(waits.notna().mean(), (waits <= AHEAD).mean(), was_open[peaks].mean(), foretold.mean(), is_open.mean())
