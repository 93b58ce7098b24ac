"""From readings to a soft sensor's answers: screen them, keep them, estimate, and say what is in doubt."""

from typing import Any

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.soft.history import BLIND, SETTLING, STOPPED
from plantwatch.models.soft.operation import DEFAULT_SETTLE_ROWS
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.serving import Serving, everywhere
from plantwatch.models.soft.spec_limits import off_spec_chance
from plantwatch.models.soft.state import SoftState
from plantwatch.models.versions import Version, Versions

APPROVED_RAMP_ROWS = 20
_MOST_NAMED = 10  # tags for one reason
_FLAGS = {"plant_stopped": STOPPED, "settling": SETTLING, "no_inputs": BLIND}


class Answerer:
    """Answers rows with the serving version, and with the candidate beside it."""

    def __init__(self, state: SoftState, versions: Versions, options: SoftOptions) -> None:
        self.state, self.versions, self.options = state, versions, options
        self._basis: tuple[Any, ...] = ()
        self._leading: Serving | None = None
        self._candidate: Serving | None = None

    def leading(self) -> Serving | None:
        """The serving version, or while none has been approved the candidate. Lab results are scored against it."""
        state, versions = self.state, self.versions
        basis = versions.serving_number, versions.candidate_number, state.labs.revision, state.tags
        if basis != self._basis:
            self._basis, self._candidate = basis, self.ready(versions.candidate)
            self._leading = self.ready(versions.serving) or self._candidate
        return self._leading

    def ready(self, version: Version | None) -> Serving | None:
        if version is None or version.model is None:
            return None
        return Serving(version.model, self.state, self.state.labs.unpacked(), self.options)

    def answer(self, rows: Rows, readings: Floats) -> Answers:
        """`readings` are the rows' values by the state's tags."""
        state, options, leading, count = self.state, self.options, self.leading(), len(readings)
        entries, answers, blamed = self._take_in(rows, readings, leading)
        if leading:
            estimates = self._estimate(leading, rows, entries, answers, blamed)
        else:
            estimates, answers.doubts["warming_up"] = np.full((3, count), np.nan), everywhere(count)
        beside = {}
        if options.needs_approval:
            beside = self._candidate_columns(entries, answers.answered)
        if not self.versions.serving_number:
            estimates, answers.answered = np.full((3, count), np.nan), np.zeros(count, bool)
            if leading:
                answers.doubts["awaiting_approval"] = ~answers.answered
        value, low, high = estimates[0], estimates[1], estimates[2]
        answers.columns = {
            "value": value,
            "low": low,
            "high": high,
            "suspect_tags": self._named(blamed, count),
            **beside,
        }
        if options.has_spec:
            chance = off_spec_chance(value, low, high, options.spec_low, options.spec_high)
            chance[state.history["flags"][entries] & STOPPED > 0] = np.nan
            answers.columns |= {
                "off_spec_chance": chance,
                "off_spec": state.spec_alarm.follow(chance, options.spec_chance),
            }
        if options.samples_per_day:
            steady, served = state.history["flags"][entries] == 0, state.history["served"][entries]
            worth = np.nan_to_num(served[:, 1] + served[:, 2]) ** 2
            asking = state.planner.follow(rows.times, worth, steady, rows.period or 0, options.samples_per_day)
            answers.columns["sample_now"] = asking
        return answers

    def _take_in(self, rows: Rows, readings: Floats, leading: Serving | None) -> tuple[slice, Answers, dict[str, Mask]]:
        """Screen the rows into the history. Returns where they went, answers with no columns, and the tags to blame."""
        state, options, operation = self.state, self.options, self.state.operation
        halted = None if rows.running is None else operation.halts(rows.running)
        mode = rows.context.get(options.mode or "")
        modes = operation.modes(mode) if mode else np.array([operation.mode] * len(readings), np.uint8)
        screened = state.screen.apply(readings, halted)
        settle = DEFAULT_SETTLE_ROWS * (rows.period or 0) if options.settle is None else options.settle
        settling = operation.settling(rows.times, modes, screened.lasting, settle)
        doubts, blamed, answered = {}, {}, everywhere(len(readings)) if halted is None else ~halted
        for reason, where in screened.reasons.items():
            if where.ndim == 2:
                blamed[reason] = where & self._tags_that_matter(leading) if state.retired else where
            doubts[reason] = np.asarray(blamed[reason].any(axis=1)) if reason in blamed else where
        if settling is not None:
            doubts["settling"] = settling
        if "no_inputs" in doubts:
            answered = answered & ~doubts["no_inputs"]
        flags = sum(_FLAGS[reason] * where for reason, where in doubts.items() if reason in _FLAGS) if doubts else 0
        entries = state.history.add(rows.times, screened.values, screened.filled, flags, modes)
        return entries, Answers(rows.times, answered, {}, doubts), blamed

    def _tags_that_matter(self, leading: Serving | None) -> Mask:
        """A tag that the config has dropped matters only to a version that still reads it."""
        read = leading.model.tags if leading else ()
        return np.array([tag in read or tag not in self.state.retired for tag in self.state.tags])

    def _estimate(
        self, leading: Serving, rows: Rows, entries: slice, answers: Answers, blamed: dict[str, Mask]
    ) -> Floats:
        """[(value, low, high), row]. It enters them in the history, and its reasons in `answers` and `blamed`."""
        state, options = self.state, self.options
        modes, served = state.history.arrays["modes"][entries], state.history.arrays["served"][entries]
        value, below, above, novel = leading.estimate(entries)
        stretch = leading.stretch.take(modes)
        estimates = np.array([value, value - below * stretch, value + above * stretch])
        if (offsets := self._ramp(leading, rows, entries)) is not None:
            estimates[0] += offsets
            answers.notes["ramping"] = offsets != 0
        if options.minimum is not None or options.maximum is not None:
            free = estimates[0].copy()
            estimates[0] = options.bounded(free)
            answers.notes["at_bound"] = estimates[0] != free
        if answers.notes:  # the interval stays where the model believes the truth is, and takes the value in
            estimates[1:] = estimates[:2].min(axis=0), estimates[::2].max(axis=0)
            below, above = (estimates[0] - estimates[1]) / stretch, (estimates[2] - estimates[0]) / stretch
            estimates = options.bounded(estimates)
        if rows.running is not None or "no_inputs" in answers.doubts:
            estimates[:, ~answers.answered] = np.nan
        served.T[:] = np.array([estimates[0], below, above, stretch])
        answers.doubts |= leading.doubts(rows.times, modes)
        if leading.unconfirmed:
            answers.notes["unconfirmed_lab_result"] = everywhere(len(value))
        if outside := np.count_nonzero(novel):
            answers.doubts["outside_range"], blamed["outside_range"] = novel, leading.farthest_tags(entries, novel)
            state.schedule.novel_rows += int(outside)
        return estimates

    def _ramp(self, leading: Serving, rows: Rows, entries: slice) -> Floats | None:
        """What to add so that the estimate starts from where it was, after a new version, lab result or setting."""
        state, options, ramp = self.state, self.options, self.state.ramp
        basis = self.versions.serving_number, state.labs.revision, options.bias_gain, options.bias_limit
        if basis != ramp.basis:
            version, before = self.versions.serving, slice(entries.start - 1, entries.start)
            approved = version is not None and (options.needs_approval or version.approved_by is not None)
            length = APPROVED_RAMP_ROWS * (rows.period or 0) * approved if options.ramp is None else options.ramp
            ramp.basis, ramp.offset = basis, 0.0
            state.note_service(int(rows.times[0]), self.versions.serving_number or 0)
            if length and entries.start and not np.isnan(last := state.history["served"][before][0, 0]):
                ramp.offset = float(last - options.bounded(leading.estimate(before).value)[0])
                ramp.since, ramp.length = int(state.history.times[before.start]), length
        if not ramp.offset or rows.times[0] >= ramp.since + ramp.length:
            return None
        return ramp.offset * np.maximum(1 - (rows.times - ramp.since) / ramp.length, 0)

    def _candidate_columns(self, entries: slice, answerable: Mask) -> dict[str, Any]:
        value = self._candidate.estimate(entries).value if self._candidate else np.nan
        value = self.options.bounded(np.where(answerable, value, np.nan))
        return {"candidate": [self.versions.candidate_number] * len(value), "candidate_value": value}

    def _named(self, blamed: dict[str, Mask], count: int) -> list[dict[str, list[str]] | None]:
        """For each row, the tags behind each reason that is about inputs."""
        named: list[Any] = [None] * count
        for reason, where in blamed.items():
            for row, tag in zip(*(each.tolist() for each in where.nonzero())):
                named[row] = named[row] or {}
                if len(names := named[row].setdefault(reason, [])) < _MOST_NAMED:
                    names.append(self.state.tags[tag])
        return named
