"""A model made ready to serve: corrected by the lab results that it has not seen, and calibrated on those it has."""

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.selection import FEWEST_TO_JUDGE
from plantwatch.models.soft.calibration import stretch
from plantwatch.models.soft.inputs.windows import rewindow
from plantwatch.models.soft.lab_results import HELD, LEARNED, LabResult, stacked_means
from plantwatch.models.soft.model import Estimate, RowEstimator, SoftModel
from plantwatch.models.soft.operation import MOST_MODES
from plantwatch.models.soft.state import SoftState

_CALIBRATED_ON = 100  # results
LATELY = 30  # results over which the live error is taken
_OWN_CALIBRATION = 15  # results from which a mode has its own
_LEAST_GAIN = 0.1  # of the bias update
_FEW_IN_MODE = 3
_STALE = 20  # spacings without a result
_CLEARLY_WORSE = 1.25


class Serving:
    """Derived from the state, and made anew when the model or the lab book changes."""

    def __init__(self, model: SoftModel, state: SoftState) -> None:
        self.model, self._state = model, state
        self._rows, self._reach = RowEstimator(model), int(model.edges[-1])
        place = {tag: index for index, tag in enumerate(state.tags)}
        columns = np.array([place[tag] for tag in model.tags])
        self.columns: Ints | slice = slice(len(columns)) if (columns == np.arange(len(columns))).all() else columns
        samples = state.book.samples
        scored = [sample for sample in samples if sample.scored]
        codes = np.array([sample.mode for sample in samples], dtype=int)
        self.bias = self._bias([s for s in samples if s.serial > model.last_serial and s.state == LEARNED][-LATELY:])
        self.stretch = np.full(MOST_MODES + 1, _stretch(scored), np.float32)
        for mode in np.unique(codes) if state.operation.codes else ():
            if len(own := [sample for sample in scored if sample.mode == mode]) >= _OWN_CALIBRATION:
                self.stretch[mode] = _stretch(own)
        self._new_mode = np.bincount(codes, minlength=MOST_MODES + 1) < _FEW_IN_MODE
        self._stale_from = (samples[-1].time if samples else model.latest) + _STALE * model.spacing
        error, naive_error = live_errors(scored)
        standing = {
            "unproven": len(scored) < FEWEST_TO_JUDGE,
            "worse_than_naive": len(scored) >= LATELY / 2 and (error or 0) > _CLEARLY_WORSE * (naive_error or np.inf),
            "suspect_lab_result": bool(state.book.results) and state.book.results[-1].state == HELD,
        }
        self._standing = [reason for reason, holds in standing.items() if holds]

    def estimate(self, entries: slice) -> Estimate:
        """For these entries of the history."""
        history = self._state.history
        past = slice(
            int(history.times[: entries.stop].searchsorted(history.times[entries.start] - self._reach)), entries.stop
        )
        modes = history.modes[entries]
        value, below, above, novel = self._rows(history.times[past], history.values[past, self.columns], modes)
        return Estimate(value + self.bias.take(modes), below, above, novel)

    def estimate_results(self, results: list[LabResult]) -> Estimate:
        """Without the bias update."""
        kept = stacked_means(results, len(self._state.tags))[:, :, self.columns].astype(np.float64)
        means = rewindow(kept, self._state.book.edges, self.model.edges)
        times, modes = np.array([(result.time, result.mode) for result in results]).T
        return self.model.estimate_samples(means, times, modes)

    def doubts(self, times: Ints, modes: Ints) -> dict[str, Mask]:
        doubts = {reason: np.ones(len(times), bool) for reason in self._standing}
        if times[-1] > self._stale_from:
            doubts["no_recent_lab_result"] = times > self._stale_from
        if self._state.operation.codes:
            doubts["new_mode"] = self._new_mode[modes]
        return doubts

    def _bias(self, unseen: list[LabResult]) -> Floats:
        """The usual bias update, which bridges the time until the next fit, and keeps a pinned version on track."""
        bias, gain = np.zeros(MOST_MODES + 1), max(self.model.drift_share, _LEAST_GAIN)
        for result, value in zip(unseen, self.estimate_results(unseen).value if unseen else ()):
            bias[result.mode] += gain * (result.value - value - bias[result.mode])
        return bias


def _stretch(scored: list[LabResult]) -> float:
    recent = scored[-_CALIBRATED_ON:]
    value, below, above, stretched = np.array([result.served for result in recent]).reshape(-1, 4).T
    errors = np.array([result.value for result in recent]) - value
    scores = np.abs(errors) / np.maximum(np.where(errors > 0, above, below), 1e-30)
    return stretch(scores, scores > stretched)


def live_errors(results: list[LabResult]) -> tuple[float | None, float | None]:
    """The mean absolute error lately of what was published, and of the last lab result held."""
    scored = [result for result in results if result.scored][-LATELY:]
    if not scored:
        return None, None
    value, served, naive = np.array([(r.value, r.served and r.served[0], r.naive) for r in scored]).T
    return float(np.abs(served - value).mean()), float(np.abs(naive - value).mean())
