"""Load forecasts from a damaged meter: 2 % of rows missing, 0.1 % spiked, and a gap of two days."""

import numpy as np
import pandas as pd

from benchmarks.load_meters import Meter, default_run, meter, run_meter
from benchmarks.scenario import print_table, scenarios, scorer, target

DAYS = 28
SCORED_FROM, GAP = 8, (17, 19)  # days


def run() -> bool:
    rows = []
    for scenario in scenarios("load-"):
        one = meter(scenario)
        damaged, spiked = _damaged(one)
        before, after = (_misses(one, r.predictions) for r in (default_run(scenario), run_meter(one, damaged)))
        # Elsewhere: every forecast that the damaged run made, but for those whose target was lost or spiked.
        targets = after.index.get_level_values("target_time")
        scored = targets >= one.table.index[0] + pd.Timedelta(days=SCORED_FROM)
        after = after[scored & targets.isin(damaged.index.difference(spiked))]
        horizons = after.index.get_level_values("target_time") - after.index.get_level_values("time")
        rise = after.groupby(horizons).mean() / before[after.index].groupby(horizons).mean() - 1
        rows.append((one.name, *(100 * rise).tolist()))
    print_table(f"Rise in MAE, %, over the first {DAYS} days", ("Meter", "One step", "Hours", "24 h"), rows)
    worst = max(rise for row in rows for rise in row[1:])
    return target("MAE elsewhere rises by at most 10 %", f"{worst:.1f} %", worst <= 10)


def _damaged(one: Meter) -> tuple[pd.DataFrame, pd.Index]:
    rng, table = np.random.default_rng(0), one.first_days(DAYS)
    day = (table.index - table.index[0]) / pd.Timedelta(days=1)
    table = table[(rng.random(len(table)) >= 0.02) & ((day < GAP[0]) | (day >= GAP[1]))].copy()
    spiked = table.index[rng.choice(len(table), round(0.001 * len(table)), replace=False)]
    table.loc[spiked, one.target] *= np.resize([10, 0, 3], len(spiked))
    return table, spiked


def _misses(one: Meter, predictions: pd.DataFrame) -> pd.Series:
    times = [scorer().utc(predictions[name]) for name in ("time", "target_time")]
    truth = one.table[one.target].reindex(times[1]).to_numpy()
    return pd.Series(np.abs(predictions.value.to_numpy() - truth), pd.MultiIndex.from_arrays(times))
