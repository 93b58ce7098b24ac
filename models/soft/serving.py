"""A model made ready to serve: corrected by the lab results that it has not seen, and calibrated on those it has."""

import numpy as np

from plantwatch.models.arrays import Ints, Mask
from plantwatch.models.soft.bias import BiasUpdate, update_bias
from plantwatch.models.soft.calibration import stretch
from plantwatch.models.soft.history import CAPACITY
from plantwatch.models.soft.inputs.windows import rewindow
from plantwatch.models.soft.lab_results import HELD, LabResult, LabResults, stacked_means
from plantwatch.models.soft.model import Estimate, RowEstimator, SoftModel
from plantwatch.models.soft.operation import MOST_MODES
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.rivals import LAST, RIVALS, skill
from plantwatch.models.soft.state import SoftState
from plantwatch.models.soft.vetting import FAR

LATELY = 30  # results over which the live error is taken
SKILL_OVER = 100  # results, for the status
_OWN_CALIBRATION = 15  # results from which a mode has its own
_SEEN_IN_BIAS = 5  # results, after which a fit has taken in a shift by itself
_FEW_IN_MODE = 3
_STALE = 20  # spacings without a result
_CLEARLY_WORSE = 1.25
_ALL = np.ones(CAPACITY, bool)
_ALL.flags.writeable = False


def everywhere(rows: int) -> Mask:
    """A mask that holds for each of these rows. It is shared, which saves time on single rows."""
    return _ALL[:rows]


class Serving:
    """Derived from the state, and made anew when the model, the tags or the lab results change."""

    def __init__(self, model: SoftModel, state: SoftState, labs: LabResults, options: SoftOptions) -> None:
        self.model, self._state, self._options, self._edges = model, state, options, labs.edges
        self._rows, self._reach = RowEstimator(model), int(model.edges[-1])
        place = {tag: index for index, tag in enumerate(state.tags)}
        columns = np.array([place[tag] for tag in model.tags])
        self._columns: Ints | slice = slice(len(columns)) if (columns == np.arange(len(columns))).all() else columns
        samples = labs.samples
        self.bias = self._bias_update(self._bias_results(labs))[0].by_mode
        self.stretch = np.full(MOST_MODES + 1, stretch(samples))
        codes = np.array([sample.mode for sample in samples], dtype=int)
        for mode in np.unique(codes) if state.operation.codes else ():
            if len(own := [sample for sample in samples if sample.mode == mode and sample.served]) >= _OWN_CALIBRATION:
                self.stretch[mode] = stretch(own)
        self._new_mode = np.bincount(codes, minlength=MOST_MODES + 1) < _FEW_IN_MODE
        self._stale_from = (samples[-1].time if samples else model.latest) + _STALE * model.spacing
        self._standing = _standing_doubts(labs)
        self.unconfirmed = bool(samples) and samples[-1].limited

    def estimate(self, entries: slice) -> Estimate:
        """For these entries of the history."""
        arrays = self._state.history.arrays
        times, modes = arrays["times"][: entries.stop], arrays["modes"][entries]
        past = slice(times.searchsorted(times.item(entries.start) - self._reach), entries.stop)
        value, below, above, novel = self._rows(times[past], arrays["values"][past, self._columns], modes)
        return Estimate(value + self.bias.take(modes), below, above, novel)

    def estimate_results(self, results: list[LabResult], edges: Ints) -> Estimate:
        """Without the bias update. `edges` are those of the results' windows."""
        if not results:
            return Estimate(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, bool))
        means = rewindow(stacked_means(results)[:, :, self._columns].astype(np.float64), edges, self.model.edges)
        times, modes = np.array([(result.time, result.mode) for result in results]).T
        return self.model.estimate_samples(means, times, modes)

    def shadow(self, labs: LabResults) -> list[tuple[LabResult, float, float, float]]:
        """The results drawn after the model's own, each with the value, low and high that it would have published."""
        results = self._bias_results(labs)
        update, estimate = self._bias_update(results)
        shadowed = []
        for result, value, below, above in zip(results, estimate.value + update.when_drawn, *estimate[1:3]):
            if result.judges and result.serial > self.model.last_serial and result.time > self.model.latest:
                widened = result.served.stretch if result.served else 1
                ends = np.array([value, value - widened * below, value + widened * above])
                value, low, high = self._options.bounded(ends).tolist()
                shadowed.append((result, value, low, high))
        return shadowed

    def doubts(self, times: Ints, modes: Ints) -> dict[str, Mask]:
        doubts = dict.fromkeys(self._standing, everywhere(len(times)))
        if times.item(-1) > self._stale_from:
            doubts["no_recent_lab_result"] = times > self._stale_from
        if self._state.operation.codes:
            doubts["new_mode"] = self._new_mode[modes]
        if self._options.bias_limit is not None:
            doubts["bias_at_limit"] = np.abs(self.bias[modes]) >= self._options.bias_limit
        return doubts

    def farthest_tags(self, entries: slice, novel: Mask) -> Mask:
        """[row, tag]: in the rows that are outside the samples' range, the tags that are most to blame."""
        values = self._state.history["values"][entries]
        blamed, columns = np.zeros(values.shape, bool), np.arange(values.shape[1])[self._columns]
        blamed[np.ix_(novel, columns)] = self.model.farthest_tags(values[novel][:, columns])
        return blamed

    def _bias_results(self, labs: LabResults) -> list[LabResult]:
        """Those that the model has not seen, and the last few that it has."""
        seen = {sample.serial for sample in labs.samples if sample.serial <= self.model.last_serial}
        last = [result.serial for result in labs.results if result.serial in seen][-_SEEN_IN_BIAS:]
        return [result for result in labs.results if result.serial > self.model.last_serial or result.serial in last]

    def _bias_update(self, results: list[LabResult]) -> tuple[BiasUpdate, Estimate]:
        estimate = self.estimate_results(results, self._edges)
        return update_bias(self.model, results, estimate, self._options), estimate


def _standing_doubts(labs: LabResults) -> list[str]:
    """The reasons that hold until the next lab result."""
    found, latest = skill(labs.scorecard, SKILL_OVER), labs.results[-1] if labs.results else None
    lately = labs.scorecard.compare(LATELY)
    last = lately[RIVALS.index(LAST)] if lately and lately[0].count >= LATELY / 2 else None
    holds = {
        "unproven": found == "unproven",
        "no_skill": found == "none",
        "worse_than_naive": last and last.error > _CLEARLY_WORSE * last.rival_error > 0,
        "suspect_lab_result": latest and (latest.state == HELD or (latest.limited and abs(latest.surprise) > FAR)),
    }
    return [reason for reason, true in holds.items() if true]
