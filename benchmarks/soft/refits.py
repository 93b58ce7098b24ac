"""What a refit costs, beside release 0.1.0. RELEASED names the `plantwatch` command of that release."""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.scenario import Scored, print_table, target

_COMPARED = ("soft-debutanizer", "soft-dow-impurity")  # few tags, and the most
_RELEASED_REPLAY = """
import sys
from pathlib import Path
from plantwatch.daemon.config.loading import load_config
from plantwatch.daemon.replay.replay import replay
if __name__ == "__main__":
    replayed = replay(load_config(Path(sys.argv[1]), {}), Path(sys.argv[2]))
    print(replayed.fit_seconds / replayed.fits.total())
"""


def refit_cost(clean: dict[Path, Scored]) -> bool:
    released, rows, pairs = os.environ.get("RELEASED"), [], []
    for scenario, scored in clean.items():
        (monitor,), fits = scored.replayed.monitors.values(), scored.replayed.fits.total()
        version, own, theirs = monitor.memory.versions.history[-1], scored.replayed.fit_seconds / fits, None
        if released and scenario.name in _COMPARED:
            pairs.append((own, theirs := _released_seconds(Path(released), scenario)))
        rows.append((scenario.name, fits, own, theirs or "", version.recipe, f"{version.evidence['virtual_gain']:.1%}"))
    print_table("Fits", ("Scenario", "Fits", "CPU-seconds a fit", "0.1.0", "Last recipe", "Virtual gain"), rows)
    if not pairs:
        return target("a refit takes at most half of 0.1.0's time", "not measured, as RELEASED is not set", False)
    ratio = sum(own for own, _ in pairs) / sum(theirs for _, theirs in pairs)
    return target("a refit takes at most half of 0.1.0's time", f"{ratio:.2f}", ratio <= 0.5)


def _released_seconds(released: Path, scenario: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [released.with_name("python"), "-c", _RELEASED_REPLAY, scenario / "plantwatch.toml", folder]
        return float(subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout)
