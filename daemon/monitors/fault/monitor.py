"""The fault monitor, as the engine sees it."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.monitors.fault import adaptation, job, labels, reporting
from plantwatch.daemon.monitors.fault.alarms import Alarms, quiet_answers
from plantwatch.daemon.monitors.fault.buffer import NORMAL
from plantwatch.daemon.monitors.fault.episodes import Evidence
from plantwatch.daemon.monitors.fault.samples import ASSUMED, STRETCH, UNSCREENED, Samples
from plantwatch.daemon.monitors.fault.state import FaultState
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.daemon.settings.fault import LEARNING_ROWS, LEAST_ROWS, FaultSettings
from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault.model import FaultModel, Tracker
from plantwatch.models.fault.naming.recipes import candidates
from plantwatch.models.rows import Answers, Rows

GAP_PERIODS = 10  # a longer step is a gap, after which the last rows say nothing about the next
LARGEST = 1e30  # rows are kept in single precision, as a control system keeps them
FEW_ROWS = 8  # labels for fewer rows than this are gathered for one fit
LONGEST_EXCUSE = 16  # stretches
MANY_MISSING = 0.2  # of the watched tags


class FaultMonitor(Monitor[FaultSettings, FaultState]):
    reasons = reporting.REASONS

    def new_state(self) -> FaultState:
        return FaultState()

    def observe(self, rows: Rows) -> int:
        self.state.period = rows.period or self.state.period
        was_due, done = self.memory.fit_due, 0
        while done < len(rows) and self.memory.fit_due == was_due:
            done += self._answer_some(rows[done : done + STRETCH])
        return done

    def learn(self, source: str, record: Record) -> None:
        state = self.state
        if record.withdrawn:
            self._heed(labels.withdraw(state, record), urgent=True)
            return
        fault = labels.fault_name(state, record, "fault" if source == "operator" else self.settings.fault_field)
        is_repair = record.end is None and fault != NORMAL
        known = self.model.namer.names if self.model and self.model.namer else ()
        try:
            self._heed(labels.learn(state, record, fault, known), source == "operator" or fault not in (NORMAL, *known))
            state.labels_learned += 1
        except Rejected as rejected:
            if rejected.reason != "unmatched_work_order" or source == "operator":
                raise
            self.reject(source, record, rejected)
        if is_repair and self.model and adaptation.note_repair(state, record.time, self.memory.clock or record.time):
            Alarms(self).clear(self.memory.clock or record.time)
            self._relearn()

    def begin_fit(self) -> Any:
        state, buffer, settings = self.state, self.state.buffer, self.settings
        state.fitted, state.unfitted_rows, state.excuse_in_fit = state.serial, 0, state.excused_until > 0
        if state.repair:
            state.repair.in_fit = state.repair.taken
        if len(buffer.normal) < LEAST_ROWS:
            if self.model and not self.memory.versions.pinned:  # labels have taken away what it was fitted to
                self.memory.versions.drop_models()
                Alarms(self).clear(self.memory.clock or 0)
                state.repair = None
            return None
        tags = tuple(tag for tag in state.tags if tag not in state.deselected)
        normal, faulty = (rows.widened(len(state.tags)) for rows in (buffer.normal, buffer.faulty))
        fault_labels = {number: label for number, label in buffer.labels.items() if label.fault != NORMAL}
        recipes = candidates(settings.augment, settings.extraction)
        return partial(job.fit, tags, _columns(state.tags, tags), normal, faulty, fault_labels, recipes)

    def finish_fit(self, result: Any) -> None:
        state, normal = self.state, self.state.buffer.normal
        screened = (normal.labels == UNSCREENED) & np.isin(normal.serials, result.screened)
        normal = replace(normal, labels=np.where(screened, ASSUMED, normal.labels))
        state.buffer.normal = normal[~(screened & np.isin(normal.serials, result.upsets))]
        self.propose(result.model, result.recipe, result.why, result.real, result.virtual, result.evidence)
        if state.excuse_in_fit:
            state.excused_until, state.excuse_in_fit = 0, False
        if state.repair and state.repair.in_fit:
            state.repair = None
        if self.model and state.judged_from is None:
            state.judged_from = state.serial

    def recipe_changed(self, tags: tuple[str, ...]) -> None:
        super().recipe_changed(tags)
        self.state.deselected = set(self.state.tags) - set(tags)

    def readout(self) -> Readout:
        return reporting.readout(self.state)

    def verdict(self) -> Verdict:
        return reporting.verdict(self.state, self.model)

    def details(self, replayed: Any = None) -> dict[str, Any]:
        """Times are in microseconds.

        - `episodes`: the latest 50, oldest first. Each has `id` (its alert's), `start`, `end` (None while it is open),
          `last` (its latest row over the limit), `fault` (the monitor's name for it), `label` (what it was told, or
          None), `tags` and `directions` (high, low, erratic or frozen, one for each tag), `cause` (sensor or process)
          and `peak` (the highest score).
        - `faults`: each known fault's number of labelled episodes. `fault_rows`: and of rows kept.
        - `limit`: the score above which it alarms.
        - `normal_rows`: how many are kept. `unwatched`: the tags that were constant or mostly missing in them.
        - `samples`: None until a fault is known. Then the classifier's samples in two features: `real` and `virtual`
          as [x, y], their names in `classes` and `virtual_classes`, and the axes' names `x` and `y`.
        """
        return reporting.details(self.state, self.model)

    def _answer_some(self, rows: Rows) -> int:
        """Up to the end of the stretch, or to where the machine stops or starts."""
        state, times = self.state, rows.times
        follows = np.diff(times, prepend=state.last_time or 0) <= GAP_PERIODS * state.period
        follows[0] &= state.last_time is not None
        serials = state.serial + np.cumsum(2 - follows)
        count = int(np.searchsorted(serials, (state.serial + 1) // STRETCH * STRETCH + STRETCH - 1)) + 1
        idle, unknown = self._running(rows[:count])
        count = len(unknown)
        if idle:
            answers = quiet_answers(times[:count], True)
            answers.notes[idle] = np.ones(count, bool)
            Alarms(self).clear(int(times[0]))
            state.last_time = None
        else:
            answers = self._watch(times[:count], serials[:count], self._values(rows[:count]), follows[:count])
        answers.doubts["running_unknown"] = unknown
        self.answer(answers)
        if not idle:
            ended = (serials[count - 1] + 1) // STRETCH > (state.serial + 1) // STRETCH
            state.serial, state.last_time = int(serials[count - 1]), int(times[count - 1])
            if ended:
                self._end_stretch()
        return count

    def _running(self, rows: Rows) -> tuple[str | None, Mask]:
        """Why the first rows are not watched, if they are not, and for each of them whether that is a guess."""
        state = self.state
        if rows.running is None:
            return None, np.zeros(len(rows), bool)
        first, unknown = None, list[bool]()
        for time, reading in zip(rows.times.tolist(), rows.running.tolist()):
            holds = None if reading != reading else bool(reading)
            running = state.running if holds is None else holds
            started = time if running and not state.running else state.started
            starting = started is not None and time - started < self.settings.startup_time
            idle = "stopped" if not running else "starting" if starting else None
            if unknown and idle != first:
                break
            first, state.running, state.started = idle, running, started
            unknown.append(holds is None)
        return first, np.array(unknown)

    def _values(self, rows: Rows) -> Floats:
        """In the state's columns, less the drift."""
        state = self.state
        if new := _new_tags(state.tags, rows.tags):
            state.tags, state.drift = state.tags + new, np.append(state.drift, np.zeros(len(new)))
        values = np.full((len(rows), len(state.tags)), np.nan)
        values[:, _columns(state.tags, rows.tags)] = rows.values
        return np.clip(values - state.drift, -LARGEST, LARGEST).astype(np.float32)

    def _watch(self, times: Ints, serials: Ints, values: Floats, follows: Mask) -> Answers:
        state, model, count = self.state, self.model, len(times)
        if model is None:
            answers, over = quiet_answers(times, False), np.zeros(count, bool)
            answers.doubts["learning"] = ~over
        else:
            assessment = model.assess(self._tracker(model), values[:, _columns(state.tags, model.tags)], follows)
            answers, over = Alarms(self).judge(times, follows, assessment)
            self._give_reasons(answers, model, 1 - assessment.present.mean(axis=1))
        state.history.add(Samples(times, serials, values, over, np.zeros(count, np.int32)))
        return answers

    def _tracker(self, model: FaultModel) -> Tracker:
        """A model that has just begun to serve first reads the last rows, so that an open alarm carries on."""
        state, version = self.state, self.memory.versions.serving_number
        if state.tracker is None or state.tracked_version != version:
            state.tracker, state.tracked_version = model.new_tracker(), version
            state.episodes.evidence = Evidence()
            rows = state.history.last(STRETCH).widened(len(state.tags))
            if len(rows):
                model.assess(state.tracker, rows.values[:, _columns(state.tags, model.tags)], rows.follows)
        return state.tracker

    def _give_reasons(self, answers: Answers, model: FaultModel, missing: Floats) -> None:
        state, everywhere = self.state, np.ones(len(missing), bool)
        answers.doubts["no_readings"] = missing == 1
        answers.doubts["many_missing_tags"] = (missing > MANY_MISSING) & (missing < 1)
        answers.notes["missing_tags"] = (missing > 0) & (missing <= MANY_MISSING)
        if not model.vouched:
            answers.notes["normal_assumed"] = everywhere
        for reason, holds in (
            ("little_normal_data", adaptation.is_young(model.normal_rows, model.vouched)),
            ("relearning", state.repair is not None or state.serial < state.excused_until),
            ("classifier_no_skill", model.namer is not None and state.record.tally.skill is False),
        ):
            if holds:
                answers.doubts[reason] = everywhere

    def _end_stretch(self) -> None:
        state, model = self.state, self.model
        state.history.close_stretch(self.settings.label_window)
        if model is None:
            self.memory.fit_due |= adaptation.take_first_stretch(state, self.settings)
            return
        state.learning_from = state.serial + 1  # should the model go, only rows after it can be taken on trust
        if state.repair:
            self._relearn()
        else:
            adaptation.follow_drift(state, self.settings, model, _columns(state.tags, model.tags))
            self.memory.fit_due |= adaptation.keep_schedule(state, self.settings, model)

    def _relearn(self) -> None:
        state, repair = self.state, self.state.repair
        assert repair
        if not repair.taken:
            self.memory.fit_due |= adaptation.relearn(state, repair, self.model, _columns(state.tags, self.model.tags))
        elif state.serial > state.considered + LEARNING_ROWS:  # the fit has failed, and silence must not last
            state.repair = None

    def _heed(self, lesson: labels.LabelEffect, urgent: bool) -> None:
        state, episode = self.state, self.state.episodes.open
        state.unfitted_rows += lesson.rows
        if episode and episode.label == NORMAL:
            state.excused_until, state.excuse_in_fit = (state.serial // STRETCH + LONGEST_EXCUSE) * STRETCH - 1, False
            Alarms(self).clear(self.memory.clock or episode.end)
            urgent = True
        Alarms(self).refresh()
        still_sounding = lesson.false_alarm and episode and state.serial - state.fitted >= FEW_ROWS
        enough = lesson.rows >= FEW_ROWS or (self.model is None and state.unfitted_rows >= LEAST_ROWS)
        self.memory.fit_due |= bool(urgent or enough or still_sounding or (lesson.overturns and lesson.fault == NORMAL))


@lru_cache(maxsize=256)
def _columns(tags: tuple[str, ...], wanted: tuple[str, ...]) -> Ints:
    place = {tag: column for column, tag in enumerate(tags)}
    return np.array([place[tag] for tag in wanted], int)


@lru_cache(maxsize=256)
def _new_tags(known: tuple[str, ...], tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(tags) - set(known)))
