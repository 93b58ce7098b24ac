"""The lab results that a soft sensor keeps: its buffer of real samples, and those that it has set aside."""

from bisect import insort
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.soft.eviction import most_redundant
from plantwatch.models.soft.inputs.windows import rewindow
from plantwatch.models.stored import stored

LEARNED, CENSORED, HELD, WITHDRAWN, EXCLUDED = "learned", "censored", "held", "withdrawn", "excluded"
_MOST_SET_ASIDE = 30


@dataclass(frozen=True)
class LabReport:
    """A soft sensor's label: what the lab says of one sample. It may correct or withdraw an earlier report."""

    time: int  # when the sample was drawn
    value: float | str | None  # a number, or a limit such as "<0.05"
    key: str | None = None  # the lab's own name for the sample
    withdrawn: bool = False
    by_operator: bool = False  # an operator's withdrawal stands even if the lab sends the result again


@stored("lab_result")
@dataclass(slots=True, eq=False)
class LabResult:
    serial: int
    time: int  # when the sample was drawn
    arrived: int  # the time of the last row answered by then
    key: str | None
    mode: int
    means: Floats  # [window, tag]; tags that appeared later are not in it
    filled: Floats
    served: tuple[float, ...] | None  # as in `History.served`
    naive: float | None  # the last result known when it was drawn
    reported: float | str = 0.0
    value: float = 0.0  # for a censored result, what is likely beyond its limit
    state: str = LEARNED
    regime: int = 0  # the serial of the result that began it
    surprise: float = 0.0  # its error when it came, in deviations; 0 if there was no model to judge it
    slipped: bool = False  # it would fit with its decimal point elsewhere
    novel: bool = False  # its tags were outside the range of the samples

    @property
    def counts(self) -> bool:
        return self.state in (LEARNED, CENSORED)

    @property
    def scored(self) -> bool:
        return self.state == LEARNED and self.served is not None and self.naive is not None


@stored("lab_totals")
@dataclass
class Totals:
    """Since the start, over the results that had been predicted."""

    count: int = 0
    error: float = 0.0  # summed absolute
    naive_error: float = 0.0
    covered: int = 0
    ahead_from: int | None = None  # the number of labels from which the sum of errors has stayed below the naive one

    def add(self, result: LabResult, sign: int, labels: int) -> None:
        if not result.scored or result.served is None or result.naive is None:
            return
        value, below, above, stretch = result.served
        self.count += sign
        self.error += sign * abs(result.value - value)
        self.naive_error += sign * abs(result.value - result.naive)
        self.covered += sign * (-below * stretch <= result.value - value <= above * stretch)
        self.ahead_from = (self.ahead_from or labels) if self.error < self.naive_error else None


@stored("lab_book")
@dataclass
class LabResults:
    results: list[LabResult] = field(default_factory=list)  # in order of time
    edges: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of the windows in every result's means
    serial: int = 0  # the last one given out
    revision: int = 0  # rises with every change
    labels: int = 0  # learned since the start, whether still kept or not
    totals: Totals = field(default_factory=Totals)

    @property
    def samples(self) -> list[LabResult]:
        return [result for result in self.results if result.counts]

    @property
    def spacing(self) -> int | None:
        """The usual time between samples lately."""
        gaps = np.diff([result.time for result in self.results[-40:]])
        return max(int(np.median(gaps)), 1) if len(gaps) else None

    def find(self, time: int, key: str | None) -> LabResult | None:
        by_key = (result for result in reversed(self.results) if key is not None and result.key == key)
        return next(by_key, None) or next((result for result in reversed(self.results) if result.time == time), None)

    def last_known(self, time: int, mode: int) -> float | None:
        known = [result for result in self.results[-50:] if result.counts and result.arrived < time]
        return next(
            (result.value for result in reversed(known) if result.mode == mode), known[-1].value if known else None
        )

    def add(self, result: LabResult) -> None:
        """Unless it has one, it joins the regime that its mode was in at the time."""
        alike = [other for other in self.results if other.mode == result.mode and other.counts]
        nearest = next((other for other in reversed(alike) if other.time <= result.time), alike[0] if alike else None)
        result.regime = result.regime or (nearest.regime if nearest else result.serial)
        insort(self.results, result, key=attrgetter("time"))
        self._count(result, 1)

    def remove(self, result: LabResult) -> None:
        self._count(result, -1)
        self.results.remove(result)

    def mark(self, result: LabResult, state: str) -> None:
        self._count(result, -1)
        result.state = state
        self._count(result, 1)

    def trim(self, size: int, tags: int) -> None:
        for result in [result for result in self.results if not result.counts][:-_MOST_SET_ASIDE]:
            self.results.remove(result)
        while len(samples := self.samples) > size:
            values, modes = np.array([(sample.value, sample.mode) for sample in samples]).T
            self.results.remove(samples[most_redundant(stacked_means(samples, tags), values, modes.astype(int))])

    def use_edges(self, edges: Ints) -> None:
        for result in self.results:
            result.means = rewindow(result.means, self.edges, edges)
        self.edges = edges

    def _count(self, result: LabResult, sign: int) -> None:
        self.revision += 1
        self.labels += sign * result.counts
        self.totals.add(result, sign, self.labels)


def stacked_means(results: list[LabResult], tags: int) -> Floats:
    """[result, window, tag], with NaN for a tag that had not yet appeared."""
    means = np.full((len(results), len(results[0].means), tags), np.nan, np.float32)
    for row, result in zip(means, results):
        row[:, : result.means.shape[1]] = result.means
    return means
