"""Take lab results as they come: late, out of order, twice, corrected, withdrawn, censored or plain wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plantwatch.models.durations import HOUR
from plantwatch.models.online import LabelError
from plantwatch.models.soft.inputs.profile import Profile
from plantwatch.models.soft.inputs.windows import SHORTEST_REACH, window_edges
from plantwatch.models.soft.lab_results import CENSORED, EXCLUDED, HELD, LEARNED, WITHDRAWN, LabReport, LabResult
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.serving import Serving
from plantwatch.models.soft.state import SoftState
from plantwatch.models.soft.vetting import (
    SURPRISING,
    Expected,
    beyond_limit,
    confirmed_shift,
    is_explained,
    is_new_level,
    like_the_others,
    odd_ones_out,
    read,
    vet,
)

_LONGEST_REACH = 8 * HOUR
_REACH = 1.5  # spacings: a lab samples about as often as the process can change
_SLACK = 1.5  # the windows stay as they are until those wanted differ by this factor
_STOP_REFUTED = 10  # believable results in a row


class LabHandler:
    """One monitor's dealings with its lab book. `urgent` tells afterwards whether the next fit should not wait."""

    def __init__(self, state: SoftState, options: SoftOptions, serving: Serving | None) -> None:
        self.state, self.book, self.options, self.serving = state, state.book, options, serving
        self.urgent = False

    def withdraw(self, report: LabReport) -> None:
        result = self.book.find(report.time, report.key)
        # A key names one result. Another that merely shares its time is not the one meant.
        if result is None or (report.key is not None and result.key not in (None, report.key)):
            raise LabelError("unknown_result", "it withdraws a lab result that is not among those kept")
        self.urgent = result.counts
        self.book.mark(result, EXCLUDED if report.by_operator else WITHDRAWN)

    def take(self, report: LabReport) -> list[LabResult]:
        """Enter a new or corrected result. Returns the results that are held back because of it."""
        options, reported = self.options, report.value
        reading = read(reported, options.minimum, options.maximum)
        earlier = self.book.find(report.time, report.key)
        same_sample = earlier is not None and earlier.time == report.time
        if earlier and same_sample and earlier.reported == reported and earlier.state != WITHDRAWN:
            raise LabelError("duplicate", "this lab result has been taken before")
        if earlier:
            self.urgent = True
            self.book.remove(earlier)
        result = (
            replace(earlier, key=report.key or earlier.key)
            if earlier and same_sample
            else self._sample(report, reading.number)
        )
        result.reported, result.value, result.surprise = reported or reading.number, reading.number, 0.0
        result.state = CENSORED if reading.side else LEARNED
        peers = [sample for sample in self.book.samples if sample.mode == result.mode]
        expected, result.novel = self._expected(result)
        if reading.side:
            expected = expected or like_the_others(peers)
            result.value = beyond_limit(reading, expected, self._floor(reading.number), options.maximum)
        else:
            vet(result, list(self._views(result, expected)), peers)
        self.book.add(result)
        self.urgent |= abs(result.surprise) > SURPRISING
        if not reading.side:
            self._release_shift(result.mode)
            self._release_explained()
        odd = odd_ones_out([sample for sample in self.book.samples if sample.mode == result.mode])
        for sample in odd:
            self.book.mark(sample, HELD)
            self.urgent = True
        self.book.trim(options.buffer, len(self.state.tags))
        return [result, *odd] if result.state == HELD and result not in odd else odd

    def fit_windows(self) -> None:
        """Scale the windows to the rates of the rows and of the lab."""
        step, edges, reach = self.state.history.step, self.book.edges, self.options.max_delay
        if reach is None:
            reach = max(SHORTEST_REACH * step, min(int(_REACH * (self.book.spacing or 0)), _LONGEST_REACH))
        wanted = window_edges(step, reach + step * (self.options.max_delay is not None))
        slack = _SLACK if self.options.max_delay is None else 1.1
        if not len(edges) or np.abs(np.log(wanted[[1, -1]] / edges[[1, -1]])).max() > np.log(slack):
            self.book.use_edges(wanted)
            self._read_again()

    def _sample(self, report: LabReport, value: float) -> LabResult:
        history, book = self.state.history, self.book
        entry = history.locate(report.time, self.options.label_window)
        if objection := history.objection(entry):
            self._doubt_the_stop(objection, value)
            raise objection
        self.state.schedule.results_while_stopped = 0
        self.fit_windows()
        book.serial += 1
        mode, served = int(history.modes[entry]), history.served[entry]
        return LabResult(
            serial=book.serial,
            time=report.time,
            arrived=int(history.times[history.size - 1]),
            key=report.key,
            mode=mode,
            means=self._means(entry, report.time),
            filled=history.filled_share(entry),
            served=None if np.isnan(served).any() else tuple(served.tolist()),
            naive=book.last_known(report.time, mode),
        )

    def _means(self, entry: int, time: int) -> np.ndarray:
        history = self.state.history
        return history.means(np.minimum(history.times[entry : entry + 1], time), self.book.edges)[0].astype(np.float32)

    def _read_again(self) -> None:
        """For new windows, the rows are better than the old windows' means, while they are still kept unthinned."""
        history = self.state.history
        for result in self.book.results:
            entry = int(history.times[: history.size].searchsorted(result.time, "right")) - 1
            if entry >= 0 and history.counts[entry] == 1:
                result.means, result.filled = self._means(entry, result.time), history.filled_share(entry)

    def _expected(self, result: LabResult) -> tuple[Expected | None, bool]:
        """By the model's own account, which unlike the published figures owes nothing to the size of blocks."""
        if self.serving is None:
            return None, False
        value, below, above, novel = (float(each[0]) for each in self.serving.estimate_results([result]))
        return Expected(value + float(self.serving.bias[result.mode]), below, above), bool(novel)

    def _views(self, result: LabResult, expected: Expected | None) -> Iterator[Expected]:
        """What the model says now, and what was published at the time."""
        if expected and self.serving:
            stretch = max(float(self.serving.stretch[result.mode]), 1)
            yield Expected(expected.value, expected.below * stretch, expected.above * stretch)
            if result.served and self.urgent:  # a correction: the model may have learned the wrong value
                yield Expected(result.served[0], result.served[1] * stretch, result.served[2] * stretch)

    def _floor(self, limit: float) -> float | None:
        """A detection limit on a figure that has never been negative has zero below it."""
        if self.options.minimum is None and limit > 0 and all(sample.value >= 0 for sample in self.book.samples):
            return 0.0
        return self.options.minimum

    def _release_shift(self, mode: int) -> None:
        run = confirmed_shift([result for result in self.book.results if result.mode == mode])
        before = [sample for sample in self.book.samples if sample.mode == mode and sample not in run]
        unexplained = bool(run) and is_new_level(run, before)
        for result in run:
            self.book.mark(result, LEARNED)
            result.regime, self.urgent = run[0].serial if unexplained else result.regime, True

    def _release_explained(self) -> None:
        """A held result is learned after all if a later model, which has not seen it, finds it plausible."""
        held = [result for result in self.book.results if result.state == HELD]
        if held and self.serving:
            for result, *expected in zip(held, *self.serving.estimate_results(held)[:3]):
                if is_explained(result, later := Expected(*expected)):
                    result.surprise = float(later.deviations(result.value))
                    self.book.mark(result, LEARNED)

    def _doubt_the_stop(self, objection: LabelError, value: float) -> None:
        """An inferred stop is refuted by a lab that goes on finding normal product: the plant has only changed."""
        schedule, values = self.state.schedule, [sample.value for sample in self.book.samples]
        if objection.reason != "plant_stopped" or not self.options.infer_stops:
            return
        believable = not values or min(values) <= value <= max(values)
        schedule.results_while_stopped = schedule.results_while_stopped + 1 if believable else 0
        screen = self.state.screen
        moving = (screen.still < screen.profile.longest_still)[screen.profile.spread > 0]
        if schedule.results_while_stopped >= _STOP_REFUTED and moving.sum() > len(moving) / 2:
            screen.profile, schedule.results_while_stopped = Profile.blank(len(self.state.tags)), 0
            schedule.profile_soon()
