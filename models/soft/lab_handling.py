"""Take lab results as they come: late, out of order, twice, corrected, withdrawn, censored or plain wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plantwatch.models.durations import HOUR
from plantwatch.models.online import LabelError
from plantwatch.models.soft.inputs.profile import Profile
from plantwatch.models.soft.inputs.windows import SHORTEST_REACH, window_edges
from plantwatch.models.soft.lab_results import (
    CENSORED,
    EXCLUDED,
    HELD,
    LEARNED,
    WITHDRAWN,
    LabReport,
    LabResult,
    Served,
)
from plantwatch.models.soft.lab_table import LabTable
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.serving import Serving
from plantwatch.models.soft.state import SoftState
from plantwatch.models.soft.vetting import (
    FAR,
    SURPRISING,
    Expected,
    beyond_limit,
    confirmed_shift,
    disagree,
    is_explained,
    is_new_level,
    like_the_others,
    odd_ones_out,
    read,
    recent_shift,
    refutes,
    vet,
)

_LONGEST_REACH = 8 * HOUR
_REACH = 1.5  # spacings: a lab samples about as often as the process can change
_SLACK = 1.5  # the windows stay as they are until those wanted differ by this factor
_STOP_REFUTED = 10  # believable results in a row
_LEVEL_FROM = 5  # samples before a shift, which give the earlier level


class LabHandler:
    """Changes to one soft sensor's lab results, which take effect at `store`."""

    def __init__(self, state: SoftState, options: SoftOptions, serving: Serving | None) -> None:
        self.state, self.labs, self.options, self.serving = state, state.labs.unpacked(), options, serving
        self.revised = False  # a result that a model may have learned is no longer believed
        self.surprised = False  # the next fit should not wait

    def store(self) -> None:
        self.state.labs = LabTable.of(self.labs)

    def withdraw(self, report: LabReport) -> None:
        result = self.labs.find(report.time, report.key)
        # A key names one result. Another that merely shares its time is not the one meant.
        if result is None or (report.key is not None and result.key not in (None, report.key)):
            raise LabelError("unknown_result", "it withdraws a lab result that is not among those kept")
        self.revised = result.counts
        self.labs.mark(result, EXCLUDED if report.by_operator else WITHDRAWN)

    def take(self, report: LabReport) -> list[LabResult]:
        """Enter a new or corrected result. Returns the results that are held back because of it."""
        options, reported = self.options, report.value
        reading = read(reported, options.minimum, options.maximum)
        earlier = self.labs.find(report.time, report.key)
        same_sample = earlier is not None and earlier.time == report.time
        if earlier and same_sample and earlier.reported == reported and earlier.state != WITHDRAWN:
            raise LabelError("duplicate", "this lab result has been taken before")
        if earlier:
            self.revised = True
            self.labs.remove(earlier)
        result = (
            replace(earlier, key=report.key or earlier.key)
            if earlier and same_sample
            else self._sample(report, reading.number)
        )
        result.reported, result.value, result.surprise = reported or reading.number, reading.number, 0.0
        result.state, result.slipped, result.retracted = CENSORED if reading.side else LEARNED, False, False
        peers = [sample for sample in self.labs.samples if sample.mode == result.mode]
        expected, result.novel = self._expected(result)
        retracted: list[LabResult] = []
        if reading.side:
            expected = expected or like_the_others(peers)
            result.value = beyond_limit(reading, expected, self._floor(reading.number), options.maximum)
        else:
            views = list(self._views(result, expected))
            retracted, followed = self._retract_shift(result, peers)
            if retracted:
                views = [views[0]._replace(value=views[0].value - followed)]
                peers = [peer for peer in peers if peer.counts]
            vet(result, views, peers, options.acceptance_limit)
        self.labs.add(result)
        self.surprised = result.counts and abs(result.surprise) > SURPRISING
        if not reading.side:
            self._release_shift(result.mode)
            self._release_earlier(result)
        odd = odd_ones_out([sample for sample in self.labs.samples if sample.mode == result.mode])
        for sample in odd:
            self.labs.mark(sample, HELD)
            self.revised = True
        self.labs.trim(options.buffer)
        held = [*retracted, *odd]
        return [result, *held] if result.state == HELD and result not in held else held

    def fit_windows(self) -> None:
        """Scale the windows to the rates of the rows and of the lab."""
        step, edges, reach = self.state.history.step, self.labs.edges, self.options.max_delay
        if reach is None:
            reach = max(SHORTEST_REACH * step, min(int(_REACH * (self.labs.spacing or 0)), _LONGEST_REACH))
        wanted = window_edges(step, reach + step * (self.options.max_delay is not None))
        slack = _SLACK if self.options.max_delay is None else 1.1
        if not len(edges) or np.abs(np.log(wanted[[1, -1]] / edges[[1, -1]])).max() > np.log(slack):
            self.labs.use_edges(wanted)
            self._read_again()

    def _sample(self, report: LabReport, value: float) -> LabResult:
        history, labs = self.state.history, self.labs
        entry = history.locate(report.time, self.options.label_window)
        if objection := history.objection(entry):
            self._doubt_the_stop(objection, value)
            raise objection
        self.state.schedule.results_while_stopped = 0
        self.fit_windows()
        labs.serial += 1
        mode, served = int(history["modes"][entry]), history["served"][entry]
        means, filled = history.sample(entry, report.time, labs.edges)
        result = LabResult(labs.serial, report.time, int(history.times[-1]), report.key, mode, means, filled, None)
        if not np.isnan(served).any():
            result.served, result.rivals = Served(*served.tolist()), labs.rivals_for(result)
        return result

    def _read_again(self) -> None:
        """For new windows, the rows are better than the old windows' means, while they are still kept unthinned."""
        history = self.state.history
        for result in self.labs.results:
            if (entry := history.whole_row(result.time)) is not None:
                result.means, result.filled = history.sample(entry, result.time, self.labs.edges)

    def _expected(self, result: LabResult) -> tuple[Expected | None, bool]:
        """By the model's own account, which unlike the published figures owes nothing to the size of blocks."""
        if self.serving is None:
            return None, False
        value, below, above, novel = (
            float(each[0]) for each in self.serving.estimate_results([result], self.labs.edges)
        )
        return Expected(value + float(self.serving.bias[result.mode]), below, above), bool(novel)

    def _views(self, result: LabResult, expected: Expected | None) -> Iterator[Expected]:
        """What the model says now, and what was published at the time."""
        if expected and self.serving:
            stretch = float(self.serving.stretch[result.mode])
            yield Expected(expected.value, expected.below * stretch, expected.above * stretch)
            if result.served and self.revised:  # a correction: the model may have learned the wrong value
                yield Expected(result.served.value, result.served.below * stretch, result.served.above * stretch)

    def _floor(self, limit: float) -> float | None:
        """A detection limit on a figure that has never been negative has zero below it."""
        if self.options.minimum is None and limit > 0 and all(sample.value >= 0 for sample in self.labs.samples):
            return 0.0
        return self.options.minimum

    def _release_shift(self, mode: int) -> None:
        run = confirmed_shift([result for result in self.labs.results if result.mode == mode])
        before = [sample for sample in self.labs.samples if sample.mode == mode and sample not in run]
        unexplained = bool(run) and is_new_level(run, before)
        if unexplained and disagree(run):
            return
        for result in run:
            self.labs.mark(result, LEARNED)
            result.retracted = False
            result.regime, self.surprised = run[0].serial if unexplained else result.regime, True

    def _retract_shift(self, newest: LabResult, peers: list[LabResult]) -> tuple[list[LabResult], float]:
        """Hold the results of a shift that the newest refutes. Returns them, and how far the estimate followed them.

        That is read off the samples before the shift, by what would be estimated for their tags now. So it does not
        matter whether a fit or the bias update did the following.
        """
        run = recent_shift(peers)
        start = peers.index(run[0]) if run else 0
        before, since = peers[:start][-_LEVEL_FROM:], [*peers[start:], newest]
        if not before or self.serving is None or newest.time < peers[-1].time:
            return [], 0.0
        now = [replace(result, time=newest.time) for result in (*before, *since)]
        estimates = self.serving.estimate_results(now, self.labs.edges).value + self.serving.bias[newest.mode]
        errors = np.array([result.measured for result in now]) - estimates
        followed = -float(np.median(errors[: len(before)]))
        if not refutes(run, (errors[len(before) :] + followed).tolist()):
            return [], 0.0
        for result in run:
            self.labs.mark(result, HELD)
            result.retracted = self.revised = True
        for result in since:
            result.regime = before[-1].regime
        return run, followed

    def _release_earlier(self, newest: LabResult) -> None:
        """Learn in full the earlier results that were only a little off, or that a later model finds plausible.

        With a later result beside it, the teacher's long-tailed noise can tell such a result from a change. A retracted
        result stays held, as the model may find it plausible only for having learned it.
        """
        doubted = [
            result
            for result in self.labs.results
            if result is not newest and (result.limited or result.state == HELD) and not result.retracted
        ]
        if doubted and self.serving:
            for result, value, *widths in zip(doubted, *self.serving.estimate_results(doubted, self.labs.edges)[:3]):
                if result.limited and abs(result.surprise) <= FAR and result.mode == newest.mode:
                    self.labs.mark(result, LEARNED)
                elif is_explained(result, later := Expected(value, *widths), self.options.acceptance_limit):
                    result.surprise = float(later.deviations(result.measured))
                    self.labs.mark(result, LEARNED)

    def _doubt_the_stop(self, objection: LabelError, value: float) -> None:
        """An inferred stop is refuted by a lab that goes on finding normal product: the plant has only changed."""
        schedule, values = self.state.schedule, [sample.value for sample in self.labs.samples]
        if objection.reason != "plant_stopped" or not self.options.infer_stops:
            return
        believable = not values or min(values) <= value <= max(values)
        schedule.results_while_stopped = schedule.results_while_stopped + 1 if believable else 0
        screen = self.state.screen
        moving = (screen.still < screen.profile.longest_still)[screen.profile.spread > 0]
        if schedule.results_while_stopped >= _STOP_REFUTED and moving.sum() > len(moving) / 2:
            screen.profile, schedule.results_while_stopped = Profile.blank(len(self.state.tags)), 0
            schedule.profile_soon()
