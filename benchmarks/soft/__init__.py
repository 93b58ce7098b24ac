"""Soft sensors on the public scenarios: accuracy, intervals, cost, and the same with damaged data."""

import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.scenario import Scored, baselines, print_table, replay_scenario, scenarios, target
from benchmarks.soft.damage import damaged_copy
from benchmarks.soft.serving import serving_cost
from plantwatch.models.versions import Version

PHASES = ("small", "steady")


def run() -> bool:
    clean = {scenario: replay_scenario(scenario) for scenario in scenarios("soft-")}
    return all([accuracy(clean), cost(clean), robustness(clean)])


def last_version(scored: Scored) -> Version:
    (monitor,) = scored.replayed.monitors.values()
    assert monitor.memory.versions.serving
    return monitor.memory.versions.serving


def accuracy(clean: dict[Path, Scored]) -> bool:
    rows, to_best, to_pls, coverages, answered = [], [], [], [], []
    for scenario, scored in clean.items():
        for phase in PHASES:
            own, others = scored.figures[phase], {name: of[phase]["rmse"] for name, of in baselines(scenario).items()}
            best = min(others, key=others.__getitem__)
            to_best.append(own["rmse"] / others[best])
            to_pls.append(own["rmse"] / others["pls_bias"])
            coverages.append(own["coverage"])
            answered.append(own["answered"])
            rows.append((scenario.name, phase, own["rmse"], best, to_best[-1], to_pls[-1], f"{own['coverage']:.1%}"))
    print_table("Soft sensors", ("Scenario", "Phase", "RMSE", "Best baseline", "To best", "To PLS", "Coverage"), rows)
    mean, mean_to_pls = geometric_mean(to_best), geometric_mean(to_pls)
    span = f"{min(coverages):.1%} to {max(coverages):.1%}"
    return all(
        [
            target("99 % of rows answered", f"{min(answered):.1%}", min(answered) >= 0.99),
            target("RMSE no worse than PLS with a bias update", f"{mean_to_pls:.3f}", mean_to_pls <= 1),
            target("RMSE at most 0.90 of the best baseline", f"{mean:.3f}", mean <= 0.90),
            target("no phase above 1.05", f"{max(to_best):.3f}", max(to_best) <= 1.05),
            target("coverage from 85 to 95 %", span, min(coverages) >= 0.85 and max(coverages) <= 0.95),
        ]
    )


def cost(clean: dict[Path, Scored]) -> bool:
    rows = []
    for scenario, scored in clean.items():
        fits, version = scored.replayed.fits.total(), last_version(scored)
        gain = f"{version.evidence['virtual_gain']:.1%}"
        rows.append((scenario.name, fits, scored.replayed.fit_seconds / fits, version.recipe, gain))
    print_table("Fits", ("Scenario", "Fits", "CPU-seconds a fit", "Last recipe", "Gain from virtual samples"), rows)
    replays = [scored.replayed for scored in clean.values()]
    refit = sum(each.fit_seconds for each in replays) / sum(each.fits.total() for each in replays)
    return all([target("a refit takes at most 0.5 CPU-seconds", f"{refit:.2f}", refit <= 0.5), serving_cost()])


def robustness(clean: dict[Path, Scored]) -> bool:
    rows, rises = [], []
    for scenario, scored in clean.items():
        frozen = last_version(scored).evidence["inputs"][0]["tag"]
        with tempfile.TemporaryDirectory() as folder:
            damaged = replay_scenario(scenario, damaged_copy(scenario, Path(folder), frozen))
        own = [damaged.figures[phase]["rmse"] / scored.figures[phase]["rmse"] for phase in PHASES]
        rises.append(geometric_mean(own))
        held = sum(count for (_, reason), count in damaged.replayed.rejects.items() if reason == "wild_result")
        rows.append((scenario.name, frozen, *(f"{rise - 1:+.1%}" for rise in (*own, rises[-1])), held))
    print_table("RMSE with damaged data", ("Scenario", "Frozen tag", *PHASES, "Both", "Results held"), rows)
    figure = f"{max(rises) - 1:+.1%} at worst, {geometric_mean(rises) - 1:+.1%} overall"
    return target("RMSE rises by at most 15 % in each scenario", figure, max(rises) <= 1.15)
