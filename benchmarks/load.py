"""Load forecasts with default settings: error beside the best baseline, coverage, CPU time and memory."""

from statistics import geometric_mean

from benchmarks.load_meters import default_run, meter
from benchmarks.scenario import baselines, print_table, scenarios, scorer, target


def run() -> bool:
    cells, costs, answered = [], [], []
    for scenario in scenarios("load-"):
        replayed, others, name = default_run(scenario), baselines(scenario), meter(scenario).name
        for cell, figures in scorer().score(scenario, replayed.predictions).items():
            best = min(others, key=lambda method: others[method][cell]["mae"])
            ratio = figures["mae"] / others[best][cell]["mae"]
            cells.append((name, cell, f"{figures['mae']:.4g}", best, ratio, 100 * figures["coverage"]))
            answered.append(figures["answered"])
        # The buffer is full after a quarter of the year.
        third = len(replayed.memory) // 3
        costs.append(
            (
                name,
                replayed.cpu_seconds / 60,
                max(replayed.memory[2 * third :]) - max(replayed.memory[third : 2 * third]),
            )
        )
    print_table("Load forecasts", ("Meter", "Cell", "MAE", "Best baseline", "Ratio", "Coverage %"), cells)
    print_table("A year's replay", ("Meter", "CPU minutes", "MB grown in the last four months"), costs)

    ratios, coverages = [cell[4] for cell in cells], [cell[5] for cell in cells]
    mean, minutes, grown = geometric_mean(ratios), max(cost[1] for cost in costs), max(cost[2] for cost in costs)
    return all(
        [
            target("MAE at most 0.92 of the best baseline", f"{mean:.3f}", mean <= 0.92),
            target("no cell above 1.02", f"{max(ratios):.3f}", max(ratios) <= 1.02),
            target("99 % of rows answered", f"{100 * min(answered):.1f} %", min(answered) >= 0.99),
            target(
                "coverage from 85 to 95 %",
                f"{min(coverages):.1f} to {max(coverages):.1f} %",
                min(coverages) >= 85 and max(coverages) <= 95,
            ),
            target("a year in 5 CPU-minutes", f"{minutes:.1f}", minutes <= 5),
            target("memory flat (within 5 MB) once the buffer is full", f"{grown:+.1f} MB", grown <= 5),
        ]
    )
