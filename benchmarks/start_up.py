"""What `plantwatch --help` costs, beside importing NumPy."""

from pathlib import Path

from benchmarks.files import PLANTWATCH, cost
from benchmarks.scenario import target


def run() -> bool:
    numpy, own = (cost(Path(), *each, tries=9).seconds for each in (("-c", "import numpy"), (*PLANTWATCH, "--help")))
    return target(
        "--help, at most 1.5 times importing NumPy", f"{own:.2f} s, {own / numpy:.2f} times", own <= 1.5 * numpy
    )
