"""Whether verdicts tell skill from chance."""

from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.scenario import Scored, baselines, print_table, scenarios_folder, target
from benchmarks.soft.driving import Driver
from plantwatch.models.soft.rivals import skill

_CLEARLY = 0.9  # of the running mean's RMSE
_PLANTS = ("soft-debutanizer", "soft-sru-h2s", "soft-turbine-nox", "soft-evaporator-solids", "soft-boiler-steam")
_TARGETS, _RESULTS, _SPACING = 40, 48, 16
_RESULTS_A_FIT = 6  # which keeps this quick


def scenario_verdicts(clean: dict[Path, Scored]) -> bool:
    rows, wronged = [], 0
    for scenario, scored in clean.items():
        (monitor,), mean = scored.replayed.monitors.values(), baselines(scenario)["running_mean"]
        ratio = geometric_mean(own["rmse"] / mean[phase]["rmse"] for phase, own in scored.figures.items())
        found, best = skill(monitor.state.labs.scorecard), monitor.state.labs.scorecard.against_best()
        flagged = scored.predictions.reasons.map(lambda reasons: "no_skill" in reasons).mean()
        wronged += ratio < _CLEARLY and found == "none"
        rows.append((scenario.name, ratio, found, f"{flagged:.0%}", best.rival, best.standing))
    print_table("Verdicts", ("Scenario", "RMSE to the mean's", "Skill", "Rows no_skill", "Best rival", "It is"), rows)
    return target("none that clearly beats the running mean is called unskilled", str(wronged), not wronged)


def noise_targets() -> bool:
    """Real process data, with targets that are drawn at random: normal, skewed, long-tailed and uniform in turn."""
    plants = [pd.read_csv(scenarios_folder() / name / "process.csv", index_col="time").to_numpy() for name in _PLANTS]
    endorsed, unskilled, good = 0, 0, []
    for seed in range(_TARGETS):
        rng, rows = np.random.default_rng(seed), _RESULTS * _SPACING
        y = [rng.normal(size=rows), rng.lognormal(size=rows), rng.standard_t(3, rows), rng.random(rows)][seed % 4]
        driver = Driver(plants[seed % len(plants)][40 * seed :][:rows])
        results = [(row, row + _SPACING // 2, y[row]) for row in range(_SPACING // 4, rows, _SPACING)]
        for first in range(0, _RESULTS, _RESULTS_A_FIT):
            driver.learn(results[first : first + _RESULTS_A_FIT], refit=False)
            driver.refit()
        endorsed += driver.monitor.verdict().better is True
        unskilled += skill(driver.monitor.state.labs.scorecard) == "none"
        for answers in driver.monitor.outbox.answers:
            good += (answers.answered & ~np.any([*answers.doubts.values(), ~answers.answered], axis=0)).tolist()
    figure = f"{endorsed}; {unskilled} are called unskilled, and {np.mean(good):.1%} of rows are good"
    return target(f"at most 2 of {_TARGETS} noise targets are endorsed", figure, endorsed <= 2)
