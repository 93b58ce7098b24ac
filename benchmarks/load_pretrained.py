"""The first four weeks with Chronos-2 in the blend. It needs the `pretrained` extra, and downloads the model."""

import sys
from importlib.util import find_spec
from statistics import geometric_mean

from benchmarks.load_meters import meter, run_meter
from benchmarks.scenario import print_table, scenarios, scorer, target
from plantwatch.daemon.settings.forecast import HUB_MODEL


def run() -> bool:
    if find_spec("chronos") is None:
        return target("the pretrained expert", 'not run; pip install ".[pretrained]"', False)
    rows = []
    for scenario in scenarios("load-"):
        one = meter(scenario)
        runs = [run_meter(one, one.first_days(28), settings) for settings in ({}, {"pretrained": HUB_MODEL})]
        if any("no_pretrained" in reasons for reasons in runs[1].predictions.reasons):
            return target("the pretrained expert", f"{HUB_MODEL} could not be loaded", False)
        before, after = (scorer().score(scenario, replayed.predictions) for replayed in runs)
        rows.append(
            (one.name, *(after[cell]["mae"] / before[cell]["mae"] for cell in after if cell.startswith("small")))
        )
        print(*rows[-1], file=sys.stderr, flush=True)  # each meter takes minutes
    shown = [(name, *(f"{ratio:.3f}" for ratio in ratios)) for name, *ratios in rows]
    print_table("MAE with Chronos-2 as a ratio to without, days 9 to 28", ("Meter", "One step", "Hours", "24 h"), shown)
    beyond, worst = geometric_mean([r for row in rows for r in row[2:]]), max(r for row in rows for r in row[1:])
    return all(
        [
            target("better beyond one step", f"{beyond:.3f}", beyond < 1),
            target("no cell worse by more than 1 %", f"{worst:.3f}", worst <= 1.01),
        ]
    )
