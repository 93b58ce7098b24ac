"""The soft sensor's monitor: answer rows, take lab results, and decide when to refit."""

from functools import partial
from typing import Any

import numpy as np

from plantwatch.connectors.records import Record
from plantwatch.daemon.monitors.base import Monitor, MonitorMemory
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.monitors.soft import reporting
from plantwatch.daemon.monitors.soft.history import BLIND, DEFAULT_WINDOW, DEFAULT_WINDOW_ROWS, FINE, SETTLING, STOPPED
from plantwatch.daemon.monitors.soft.lab_handling import LabHandler
from plantwatch.daemon.monitors.soft.lab_results import LEARNED, stacked_means
from plantwatch.daemon.monitors.soft.operation import DEFAULT_SETTLE_ROWS
from plantwatch.daemon.monitors.soft.serving import Serving
from plantwatch.daemon.monitors.soft.state import SoftState
from plantwatch.daemon.settings.soft import SoftSensorSettings
from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.soft.fitting import Carry, fit
from plantwatch.models.soft.training_set import TrainingSet

FIRST_FIT = 5  # samples
_BLOCK = 512  # rows whose window means still fit in the processor's cache
_STRAYS = 100  # rows outside the tags' usual ranges, after which those are learned anew
_FLAGS = {"plant_stopped": STOPPED, "settling": SETTLING, "no_inputs": BLIND}
_RANKED_FOR_GOOD = 3  # tags, in the evidence of a version whose model is gone
_UNLABELLED = 240  # rows in a fit
# One more result matters less the more there have been. After n of them, fits are at least n / 16 rows apart.
_LABELS_A_ROW, _LONGEST_WAIT = 16, 1000


class SoftSensor(Monitor[SoftSensorSettings, SoftState]):
    reasons = reporting.REASONS

    def __init__(
        self,
        name: str,
        asset: str | None,
        settings: SoftSensorSettings,
        memory: MonitorMemory[SoftState] | None = None,
        fleet: Any = None,
    ) -> None:
        super().__init__(name, asset, settings, memory, fleet)
        self._row_tags: tuple[str, ...] | None = None
        self._columns = np.zeros(0, int)  # of our tags among those, or -1
        self._absent = False
        self._serving: Serving | None = None
        self._basis: tuple[int, ...] = ()

    def new_state(self) -> SoftState:
        return SoftState()

    def observe(self, rows: Rows) -> int:
        state, settings, schedule = self.state, self.settings, self.state.schedule
        if rows.tags != self._row_tags:
            self._match_tags(rows.tags)
        count = min(len(rows), _BLOCK, state.history.room, schedule.profile_at - schedule.rows)
        if scheduled := self._scheduled_within(rows.times[:count]):
            count = scheduled
        rows = rows if count == len(rows) else rows[:count]
        self._answer(rows, *self._take_in(rows))
        schedule.rows += count
        self.memory.fit_due |= bool(scheduled)
        if not state.history.room:
            state.history.thin(settings.label_window, int(state.book.edges.max(initial=0)))
            self.memory.fit_due |= self._inputs_have_drifted()
            if state.screen.strays > _STRAYS:
                schedule.profile_at = schedule.rows
        if schedule.rows == schedule.profile_at:
            schedule.profiled()
            state.refresh_profile()
        return count

    def learn(self, source: str, record: Record) -> None:
        labs, labels = LabHandler(self.state, self.settings, self._ready()), self.state.book.labels
        try:
            if record.withdrawn:
                labs.withdraw(record, by_operator=source not in self.settings.labels)
            else:
                for result in labs.take(record):
                    self.reject(source, *reporting.held_back(result, record))
        finally:  # even a correction that is rejected has taken the earlier result away
            if labs.urgent or self.state.book.labels != labels:
                self.state.schedule.unfitted += 1
                self.memory.fit_due |= labs.urgent or self.state.schedule.rows >= self._next_fit_row()

    def begin_fit(self) -> Any:
        state, schedule = self.state, self.state.schedule
        schedule.unfitted = 0
        if len(state.book.samples) < FIRST_FIT:
            schedule.fitted_at = None
            return None
        schedule.fitted_at_row, schedule.fitted_at = schedule.rows, self.memory.clock
        schedule.novel_rows, schedule.dead = 0, self._dead_tags()
        return partial(fit, self._lessons(), state.carry, self.settings.augment, self.settings.model)

    def finish_fit(self, result: Any) -> None:
        self.state.carry, self.state.picture = result.carry, result.picture or self.state.picture
        evidence = result.evidence | reporting.live_evidence(self.state)
        self.propose(result.model, result.recipe, result.why, result.real, result.virtual, evidence)
        for old in self.memory.versions.history:  # fifty full rankings would outweigh the models
            if old.model is None and "inputs" in old.evidence:
                del old.evidence["inputs"][_RANKED_FOR_GOOD:]

    def recipe_changed(self, tags: tuple[str, ...]) -> None:
        super().recipe_changed(tags)
        self.state.keep_tags(tuple(tag for tag in self.state.tags if tag in tags))
        self.state.carry, self._row_tags = Carry(self.state.carry.teacher), None
        if self.state.book.results:
            LabHandler(self.state, self.settings, None).fit_windows()

    def readout(self) -> Readout:
        return reporting.readout(self.state)

    def verdict(self) -> Verdict:
        return reporting.verdict(self.state, self.settings, self.memory.versions.serving)

    def details(self, replayed: Any = None) -> dict[str, Any]:
        """Times and delays are in microseconds.

        - `labs`: the latest results, oldest first. Each has `time`, `key`, `value`, `reported` (the same, or text such
          as "<0.05"), `mode`, `state` (learned, censored, held, withdrawn or excluded), and from before it arrived
          `predicted`, `low`, `high` and `naive`, or nulls.
        - `inputs`: the serving version's tags, most telling first: `tag`, `weight`, `delay`, `raises`.
        - `recipes`: `name`, `error` (RMSE on results that it had not seen) and `serving`, best first.
        - `modes`: `mode` (null without one), `samples`, `error`, `naive_error` and `current`.
        - `dead_tags`: names.
        - `samples`: `real` and `virtual` as lists of [x, y], and the axes' names as `x` and `y`.
        """
        return reporting.details(self.state, self.settings, self.memory.versions.serving) | {
            "dead_tags": list(self._dead_tags())
        }

    def _match_tags(self, tags: tuple[str, ...]) -> None:
        known, place = set(self.state.tags), {tag: index for index, tag in enumerate(tags)}
        if new := tuple(tag for tag in self.settings.inputs_among(tags) if tag not in known):
            self.state.add_tags(new)
        self._row_tags, self._columns = tags, np.array([place.get(tag, -1) for tag in self.state.tags], dtype=int)
        self._absent = bool((self._columns < 0).any())

    def _take_in(self, rows: Rows) -> tuple[slice, dict[str, Mask], Mask]:
        """Screen the rows into the history. Returns where they went, the doubts so far, and which can be answered."""
        state, settings, operation = self.state, self.settings, self.state.operation
        values = np.pad(rows.values, ((0, 0), (0, 1)), constant_values=np.nan) if self._absent else rows.values
        mode = rows.context.get(settings.mode or "")
        halted = None if rows.running is None else operation.halts(rows.running)
        modes = operation.modes(mode) if mode else np.full(len(rows), operation.mode, np.uint8)
        screened = state.screen.apply(values.take(self._columns, axis=1), halted)
        settle = DEFAULT_SETTLE_ROWS * (rows.period or 0) if settings.settle is None else settings.settle
        settling = operation.settling(rows.times, modes, screened.lasting, settle)
        doubts = screened.reasons | {"plant_stopped": screened.stopped, "settling": settling}
        doubts = {reason: where for reason, where in doubts.items() if np.count_nonzero(where)}
        flags = sum(flag * doubts[reason] for reason, flag in _FLAGS.items() if reason in doubts)
        answerable = ~doubts.get("no_inputs", np.zeros(len(rows), bool))
        if halted is not None:
            answerable &= ~halted
        return state.history.append(rows.times, screened.values, screened.filled, flags, modes), doubts, answerable

    def _answer(self, rows: Rows, entries: slice, doubts: dict[str, Mask], answerable: Mask) -> None:
        serving, history, settings, times = self._ready(), self.state.history, self.settings, rows.times
        if serving is None:
            nothing, columns = (
                np.zeros(len(rows), bool),
                dict.fromkeys(("value", "low", "high"), np.full(len(rows), np.nan)),
            )
            self.answer(Answers(times, nothing, columns, doubts | {"warming_up": ~nothing}))
            return
        modes, notes = history.modes[entries], {}
        value, below, above, novel = serving.estimate(entries)
        stretch = serving.stretch.take(modes)
        low, high = value - below * stretch, value + above * stretch
        if settings.ramp:  # the interval stays where the model believes the truth is, and takes the ramp in
            offset = self._ramp(serving, entries, value)
            value, notes["ramping"] = value + offset, offset != 0
            low, high = np.minimum(low, value), np.maximum(high, value)
        if settings.minimum is not None or settings.maximum is not None:
            free = value
            value, low, high = np.clip([value, low, high], settings.minimum, settings.maximum)
            notes["at_bound"] = value != free
        if np.count_nonzero(answerable) < len(answerable):
            value, low, high = np.where(answerable, [value, low, high], np.nan)
        history.served[entries].T[:] = np.array([value, below, above, stretch])
        doubts |= serving.doubts(times, modes)
        doubts["outside_range"] = novel
        self.state.schedule.novel_rows += int(np.count_nonzero(novel))
        self.answer(Answers(times, answerable, {"value": value, "low": low, "high": high}, doubts, notes))

    def _ramp(self, serving: Serving, entries: slice, values: Floats) -> Floats:
        """What to add so that the estimate starts from where it was, after a new version or lab result."""
        ramp, history, before = self.state.ramp, self.state.history, slice(entries.start - 1, entries.start)
        if ramp.basis != self._basis and ramp.last is not None:
            now = float(serving.estimate(before).value[0])
            ramp.offset, ramp.since = ramp.last - now, int(history.times[before.start])
        offsets = ramp.offset * np.maximum(1 - (history.times[entries] - ramp.since) / self.settings.ramp, 0)
        ramp.basis, ramp.last = self._basis, float(values[-1] + offsets[-1])
        return offsets

    def _ready(self) -> Serving | None:
        basis = self.memory.versions.serving_number or 0, self.state.book.revision
        if basis != self._basis:
            model = self.model
            self._serving, self._basis = model and Serving(model, self.state), basis
        return self._serving

    def _next_fit_row(self) -> int:
        return self.state.schedule.fitted_at_row + min(self.state.book.labels // _LABELS_A_ROW, _LONGEST_WAIT)

    def _scheduled_within(self, times: Ints) -> int:
        """How many of these rows there are up to the one that makes a fit due, or 0."""
        schedule, every = self.state.schedule, self.settings.retrain_every
        if schedule.fitted_at is None or self.memory.fit_due:
            return 0
        count = int(times.searchsorted(schedule.fitted_at + (every or DEFAULT_WINDOW))) + 1
        if not every:
            count = max(count, schedule.fitted_at_row + DEFAULT_WINDOW_ROWS - schedule.rows)
        if schedule.unfitted:
            count = min(count, max(self._next_fit_row() - schedule.rows, 1))
        return count if count <= len(times) else 0

    def _dead_tags(self) -> tuple[str, ...]:
        dead = ~self.state.usable & ~np.isnan(self.state.screen.good)
        return tuple(tag for tag, is_dead in zip(self.state.tags, dead) if is_dead)

    def _inputs_have_drifted(self) -> bool:
        schedule = self.state.schedule
        return schedule.fitted_at is not None and (schedule.novel_rows > FINE or self._dead_tags() != schedule.dead)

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
