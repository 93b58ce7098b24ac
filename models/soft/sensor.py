"""The soft sensor: answer rows, take lab results, and decide when to refit."""

from functools import partial

import numpy as np

from plantwatch.models.arrays import Floats, Mask
from plantwatch.models.online import Job, ModelMemory, OnlineModel
from plantwatch.models.retraining import RetrainSchedule
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.soft.fitting import Carry, fit
from plantwatch.models.soft.history import BLIND, DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS, FINE, SETTLING, STOPPED
from plantwatch.models.soft.lab_handling import LabHandler
from plantwatch.models.soft.lab_results import LEARNED, LabReport, LabResult, stacked_means
from plantwatch.models.soft.operation import DEFAULT_SETTLE_ROWS, folded
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.reasons import REASONS
from plantwatch.models.soft.serving import Serving, live_errors
from plantwatch.models.soft.state import SoftState
from plantwatch.models.soft.training_set import TrainingSet
from plantwatch.models.versions import FitResult

FIRST_FIT = 5  # samples
_BLOCK = 512  # rows whose window means still fit in the processor's cache
_STRAYS = 100  # rows outside the tags' usual ranges, after which those are learned anew
_FLAGS = {"plant_stopped": STOPPED, "settling": SETTLING, "no_inputs": BLIND}
_RANKED_FOR_GOOD = 3  # tags, in the evidence of a version whose model is gone
_UNLABELLED = 240  # rows in a fit
# One more result matters less the more there have been. After n of them, fits are at least n / 16 rows apart.
_LABELS_A_ROW, _LONGEST_WAIT = 16, 1000


class SoftSensorModel(OnlineModel[SoftOptions, SoftState, LabReport]):
    """One asset's soft sensor."""

    reasons = REASONS

    def __init__(self, options: SoftOptions, memory: ModelMemory[SoftState] | None = None) -> None:
        super().__init__(options, memory)
        self.held_back: list[LabResult] = []  # because of the latest report
        every = options.retrain_every
        age = (every, 0) if every else (DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS)
        self._schedule = RetrainSchedule(1 / _LABELS_A_ROW, 0, _LONGEST_WAIT, *age)
        self._row_tags: tuple[str, ...] | None = None
        self._columns = np.zeros(0, int)  # of our tags among those, or -1
        self._absent = False
        self._serving: Serving | None = None
        self._basis: tuple[int, ...] = ()

    def new_state(self) -> SoftState:
        return SoftState()

    def predict(self, rows: Rows) -> Answers:
        state, options, schedule = self.state, self.options, self.state.schedule
        if rows.tags != self._row_tags:
            self._match_tags(rows.tags)
        count = min(len(rows), _BLOCK, state.history.room, schedule.profile_at - schedule.rows)
        if scheduled := self.retrain.steps_until_due(self._schedule, state.book.labels, rows.times[:count]):
            count = scheduled
        rows = rows if count == len(rows) else rows[:count]
        answers = self._answer(rows, *self._take_in(rows))
        schedule.rows += count
        self.retrain.step += count
        if scheduled:
            self.retrain.request("on schedule")
        if not state.history.room:
            state.history.thin(options.label_window, int(state.book.edges.max(initial=0)))
            if self._inputs_have_drifted():
                self.retrain.request("as the tags have changed")
            if state.screen.strays > _STRAYS:
                schedule.profile_at = schedule.rows
        if schedule.rows == schedule.profile_at:
            schedule.profiled()
            state.refresh_profile()
        return answers

    def learn(self, label: LabReport) -> None:
        labs, labels = LabHandler(self.state, self.options, self._ready()), self.state.book.labels
        self.held_back = []
        try:
            if label.withdrawn:
                labs.withdraw(label)
            else:
                self.held_back = labs.take(label)
        finally:  # even a correction that is rejected has taken the earlier result away
            if labs.urgent or self.state.book.labels != labels:
                self.retrain.new_samples += 1
                if labs.urgent or self.retrain.has_waited(self._schedule, self.state.book.labels):
                    self.retrain.request("after a lab result")

    def amend(self, rows: Rows) -> None:
        """Rows are kept as they were answered."""

    def next_fit(self, cause: str) -> Job | None:
        state, schedule = self.state, self.state.schedule
        if len(state.book.samples) < FIRST_FIT:
            self.retrain.fitted_time = None
            return None
        schedule.novel_rows, schedule.dead = 0, self.dead_tags
        return partial(fit, self._lessons(), state.carry, self.options.augment, self.options.model)

    def finish_fit(self, result: FitResult) -> None:
        self.state.carry, picture = result.carry
        self.state.picture = picture or self.state.picture
        for name, error in zip(("live_mae", "naive_mae"), live_errors(self.state.book.results)):
            result.evidence[name] = error and float(f"{error:.4g}")
        super().finish_fit(result)
        for old in self.versions.history:  # fifty full rankings would outweigh the models
            if old.model is None and "inputs" in old.evidence:
                del old.evidence["inputs"][_RANKED_FOR_GOOD:]

    def change_recipe(self, tags: tuple[str, ...]) -> None:
        """Follow a change of tags, sampler, learner or longest delay. Rows now bring these `tags`."""
        self.state.keep_tags(tuple(tag for tag in self.state.tags if tag in tags))
        self.state.carry, self._row_tags = Carry(self.state.carry.teacher), None
        if self.state.book.results:
            LabHandler(self.state, self.options, None).fit_windows()

    def _match_tags(self, tags: tuple[str, ...]) -> None:
        known, place = set(self.state.tags), {tag: index for index, tag in enumerate(tags)}
        never = {folded(self.options.target), folded(self.options.mode or "")}  # a grade's number is no measurement
        if new := tuple(tag for tag in tags if tag not in known and folded(tag) not in never):
            self.state.add_tags(new)
        self._row_tags, self._columns = tags, np.array([place.get(tag, -1) for tag in self.state.tags], dtype=int)
        self._absent = bool((self._columns < 0).any())

    def _take_in(self, rows: Rows) -> tuple[slice, dict[str, Mask], Mask]:
        """Screen the rows into the history. Returns where they went, the doubts so far, and which can be answered."""
        state, options, operation = self.state, self.options, self.state.operation
        values = np.pad(rows.values, ((0, 0), (0, 1)), constant_values=np.nan) if self._absent else rows.values
        mode = rows.context.get(options.mode or "")
        halted = None if rows.running is None else operation.halts(rows.running)
        modes = operation.modes(mode) if mode else np.full(len(rows), operation.mode, np.uint8)
        screened = state.screen.apply(values.take(self._columns, axis=1), halted)
        settle = DEFAULT_SETTLE_ROWS * (rows.period or 0) if options.settle is None else options.settle
        settling = operation.settling(rows.times, modes, screened.lasting, settle)
        doubts = screened.reasons | {"plant_stopped": screened.stopped, "settling": settling}
        doubts = {reason: where for reason, where in doubts.items() if np.count_nonzero(where)}
        flags = sum(flag * doubts[reason] for reason, flag in _FLAGS.items() if reason in doubts)
        answerable = ~doubts.get("no_inputs", np.zeros(len(rows), bool))
        if halted is not None:
            answerable &= ~halted
        return state.history.append(rows.times, screened.values, screened.filled, flags, modes), doubts, answerable

    def _answer(self, rows: Rows, entries: slice, doubts: dict[str, Mask], answerable: Mask) -> Answers:
        serving, history, options, times = self._ready(), self.state.history, self.options, rows.times
        if serving is None:
            nothing, columns = (
                np.zeros(len(rows), bool),
                dict.fromkeys(("value", "low", "high"), np.full(len(rows), np.nan)),
            )
            return Answers(times, nothing, columns, doubts | {"warming_up": ~nothing})
        modes, notes = history.modes[entries], {}
        value, below, above, novel = serving.estimate(entries)
        stretch = serving.stretch.take(modes)
        low, high = value - below * stretch, value + above * stretch
        if options.ramp:  # the interval stays where the model believes the truth is, and takes the ramp in
            offset = self._ramp(serving, entries, value)
            value, notes["ramping"] = value + offset, offset != 0
            low, high = np.minimum(low, value), np.maximum(high, value)
        if options.minimum is not None or options.maximum is not None:
            free = value
            value, low, high = np.clip([value, low, high], options.minimum, options.maximum)
            notes["at_bound"] = value != free
        if np.count_nonzero(answerable) < len(answerable):
            value, low, high = np.where(answerable, [value, low, high], np.nan)
        history.served[entries].T[:] = np.array([value, below, above, stretch])
        doubts |= serving.doubts(times, modes)
        doubts["outside_range"] = novel
        self.state.schedule.novel_rows += int(np.count_nonzero(novel))
        return Answers(times, answerable, {"value": value, "low": low, "high": high}, doubts, notes)

    def _ramp(self, serving: Serving, entries: slice, values: Floats) -> Floats:
        """What to add so that the estimate starts from where it was, after a new version or lab result."""
        ramp, history, before = self.state.ramp, self.state.history, slice(entries.start - 1, entries.start)
        if ramp.basis != self._basis and ramp.last is not None:
            now = float(serving.estimate(before).value[0])
            ramp.offset, ramp.since = ramp.last - now, int(history.times[before.start])
        offsets = ramp.offset * np.maximum(1 - (history.times[entries] - ramp.since) / self.options.ramp, 0)
        ramp.basis, ramp.last = self._basis, float(values[-1] + offsets[-1])
        return offsets

    def _ready(self) -> Serving | None:
        basis = self.versions.serving_number or 0, self.state.book.revision
        if basis != self._basis:
            model = self.fitted
            self._serving, self._basis = model and Serving(model, self.state), basis
        return self._serving

    @property
    def dead_tags(self) -> tuple[str, ...]:
        dead = ~self.state.usable & ~np.isnan(self.state.screen.good)
        return tuple(tag for tag, is_dead in zip(self.state.tags, dead) if is_dead)

    def _inputs_have_drifted(self) -> bool:
        schedule = self.state.schedule
        return self.retrain.fitted_time is not None and (schedule.novel_rows > FINE or self.dead_tags != schedule.dead)

    def _lessons(self) -> TrainingSet:
        state, book, samples = self.state, self.state.book, self.state.book.samples
        means, steady = stacked_means(samples, len(state.tags)), state.history.steady_times(_UNLABELLED)
        filled = np.ones((len(samples), len(state.tags)), np.float32)
        for row, sample in zip(filled, samples):
            row[: len(sample.filled)] = sample.filled
        serials, times, modes, regimes = np.array([(s.serial, s.time, s.mode, s.regime) for s in samples]).T
        return TrainingSet(
            tags=state.tags,
            usable=state.usable,
            edges=book.edges,
            serials=serials,
            times=times,
            y=np.array([sample.value for sample in samples]),
            exact=np.array([sample.state == LEARNED for sample in samples]),
            means=means,
            filled=filled,
            modes=modes,
            regimes=regimes,
            unlabelled=state.history.means(steady, book.edges).astype(np.float32) if len(steady) else means[:0],
            spacing=book.spacing or 1,
            mode_regimes={sample.mode: sample.regime for sample in samples},
            mode=state.operation.mode,
        )
