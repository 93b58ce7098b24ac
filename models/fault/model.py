"""The fault model: alarms from normal rows alone, and names from a few labelled episodes."""

from dataclasses import replace
from functools import partial

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault import adaptation, labels, repairs, training
from plantwatch.models.fault.alarms import Alarms, everywhere, quiet_answers
from plantwatch.models.fault.buffer import NORMAL
from plantwatch.models.fault.detection.forms import wrapped, wraps
from plantwatch.models.fault.detection.trends import last_whole_block
from plantwatch.models.fault.fitted import FittedFaults, Tracker
from plantwatch.models.fault.fleet import ExampleKey, FaultFleet, SharedExample
from plantwatch.models.fault.labels import FaultReport, LabelEffect
from plantwatch.models.fault.naming.recipes import candidates
from plantwatch.models.fault.options import LEARNING_ROWS, LEAST_ROWS, FaultOptions
from plantwatch.models.fault.reasons import REASONS
from plantwatch.models.fault.samples import ASSUMED, STRETCH, UNSCREENED
from plantwatch.models.fault.state import FaultState
from plantwatch.models.online import Job, LabelError, ModelMemory, OnlineModel
from plantwatch.models.rows import Answers, Rows
from plantwatch.models.versions import FitResult

GAP_PERIODS = 10  # a longer step is a gap, after which the last rows say nothing about the next
LARGEST = 1e30  # rows are kept in single precision, as a control system keeps them
FEW_ROWS = 8  # labels for fewer rows than this are gathered for one fit
BORROWING_ROWS = 8  # that show a new asset's levels
LONGEST_EXCUSE = 16  # stretches
MANY_MISSING = 0.2  # of the watched tags


class FaultModel(OnlineModel[FaultOptions, FaultState, FaultReport]):
    """One asset's fault detector and classifier. docs/fault-monitors-method.md gives the method.

    It learns at the end of each stretch of 32 rows, and from labels. Episodes that open or close are put in
    `alarms.events`, for the caller to take. Assets that are given one `fleet` learn from each other.

    >>> rng, minute = np.random.default_rng(0), 60_000_000
    >>> values = rng.normal(size=(500, 1)) * [1, 2, -1] + rng.normal(0, 0.1, (500, 3))
    >>> values[450:, 1] += 3
    >>> model = FaultModel(FaultOptions())
    >>> *_, last = model.run(Rows(minute * np.arange(500), ("flow", "power", "level"), values, minute))
    >>> last.columns["alarm"][-1], last.columns["tags"][-1][0], last.columns["directions"][-1][0]
    (True, 'power', 'high')
    """

    reasons = REASONS

    def __init__(
        self,
        options: FaultOptions,
        memory: ModelMemory[FaultState] | None = None,
        fleet: FaultFleet | None = None,
        asset: str = "",
    ) -> None:
        super().__init__(options, memory)
        self.fleet, self.asset, self.alarms = fleet, asset, Alarms(options, self.state)

    def new_state(self) -> FaultState:
        return FaultState()

    def predict(self, rows: Rows) -> Answers:
        """Up to the end of the stretch, a gap, or where the machine stops or starts."""
        state, model = self.state, self.fitted
        state.period, stamps = rows.period or state.period, rows.times[:STRETCH].tolist()
        if state.ledger.since is None:
            state.ledger.since = stamps[0]
        follows = state.last_time is not None and stamps[0] - state.last_time <= GAP_PERIODS * state.period
        first = state.serial + (1 if follows else 2)
        count = self._unbroken(stamps, first, model)
        readings = self._readings(rows, count)
        turned = self._first_wrap(model, readings, follows) if model else None
        idle, unknown = self._running(rows, stamps[: count if turned is None else turned[0] + 1])
        times = rows.times[: len(unknown)]
        if idle:
            answers = quiet_answers(times, True)
            answers.notes[idle] = everywhere(len(times))
            self.alarms.close(stamps[0], model)
            state.last_time = None
        else:
            if turned and turned[0] < len(times):
                self._note_angles(turned[1])
            answers = self._watch(model, times, first, readings[: len(times)], follows)
        if True in unknown:
            answers.doubts["running_unknown"] = np.array(unknown)
        return answers

    def learn(self, label: FaultReport) -> None:
        state, model = self.state, self.fitted
        if (fault := label.fault) is None:
            self._heed(labels.withdraw(state, label), urgent=True)
            return
        known = model.namer.names if model and model.namer else ()
        try:
            effect = labels.learn(state, label, fault, known)
        except LabelError as error:
            if error.reason == "unmatched_work_order" and not label.urgent:
                self._note_repair(label.time)
            raise
        state.labels_learned += 1
        self._heed(effect, label.urgent or fault not in (NORMAL, *known))
        if label.is_work_order:
            self._note_repair(label.time)
        elif fault == NORMAL and state.drift.since is not None and (label.end or 0) >= state.drift.since:
            state.drift.trust_from_now()

    def amend(self, rows: Rows) -> None:
        state = self.state
        if not len(kept := state.history.rows):
            return
        places = np.minimum(kept.times.searchsorted(rows.times), len(kept) - 1)
        if (found := kept.times[places] == rows.times).any() and not np.isnan(rows.values[found]).all():
            late, places = self._less_offsets(self._readings(rows, len(rows))[found]), places[found]
            kept["values"][places] = np.where(np.isnan(kept["values"][places]), late, kept["values"][places])

    def next_fit(self, cause: str) -> Job | None:
        state, buffer = self.state, self.state.buffer
        state.strange_rows, state.excuse_in_fit = 0, state.excused_until > 0
        shared = self._shared_examples()
        state.shared_examples = set(shared)
        if state.repair:
            state.repair.in_fit = state.repair.taken
        if len(buffer.normal) < LEAST_ROWS:
            if (model := self.fitted) and not model.borrowed and not self.versions.pinned:
                self.alarms.close(self.memory.clock or 0, model)  # labels have taken away what it was fitted to
                self.versions.drop_models()
                state.repair = None
            return None
        given = training.FaultTrainingSet(
            state.tags,
            frozenset(state.deselected),
            frozenset(state.angles),
            buffer.normal.widened(len(state.tags)),
            buffer.faulty.widened(len(state.tags)),
            {number: label for number, label in buffer.labels.items() if label.fault != NORMAL},
            *state.peaks.normal_until(state.considered_time, len(state.tags)),
            state.peaks.normal_means(state.considered_time, len(state.tags)),
            sum(episode.accepted and state.peaks.covers(episode.end) for episode in state.episodes.recent),
            list(shared.values()),
            candidates(self.options.augment, self.options.features),
        )
        return partial(training.fit, given)

    def finish_fit(self, result: FitResult) -> None:
        state, normal = self.state, self.state.buffer.normal
        if (findings := result.carry) is None:  # a fit that an earlier release made
            self.retrain.request("after an upgrade")
            return
        screened = (normal.labels == UNSCREENED) & np.isin(normal.serials, findings.screened)
        normal = replace(normal, labels=np.where(screened, ASSUMED, normal.labels))
        state.buffer.normal = normal[~(screened & np.isin(normal.serials, findings.upsets))]
        state.angles.update(findings.angles)
        super().finish_fit(result)
        if self.fleet and result.model:
            self.fleet.share(self.asset, result.model, findings.examples, self.memory.clock or 0)
        if state.excuse_in_fit:
            state.excused_until, state.excuse_in_fit = 0, False
        if state.repair and state.repair.in_fit:
            state.repair = None
        if self.fitted and state.judged_from is None:
            state.judged_from = state.serial

    def known_faults(self) -> list[str]:
        """The names that this asset or another of its fleet has been given."""
        shared = [example.fault for example in self.fleet.examples.values()] if self.fleet else []
        return list(dict.fromkeys([*self.state.buffer.faults(), *shared]))

    def select_tags(self, tags: tuple[str, ...]) -> None:
        """Leave all others out of later fits, though their past readings are kept."""
        self.state.deselected = set(self.state.tags) - set(tags)

    def _unbroken(self, stamps: list[int], first: int, model: FittedFaults | None) -> int:
        """How many of these rows come before a gap, and before something may be learned."""
        count, longest = min(len(stamps), STRETCH - first % STRETCH), GAP_PERIODS * self.state.period
        if model is None and (lacking := BORROWING_ROWS - len(self.state.history.rows)) > 0:
            count = min(count, lacking)
        for row in range(1, count):
            if stamps[row] - stamps[row - 1] > longest:
                return row
        return count

    def _running(self, rows: Rows, stamps: list[int]) -> tuple[str | None, list[bool]]:
        """Why the first rows are not watched, if they are not, and for each of them whether that is a guess."""
        state = self.state
        if rows.running is None:
            return None, [False] * len(stamps)
        first, unknown = None, list[bool]()
        for time, reading in zip(stamps, rows.running[: len(stamps)].tolist()):
            running = state.running if reading != reading else bool(reading)
            started = time if running and not state.running else state.started
            starting = started is not None and time - started < self.options.startup_time
            idle = "stopped" if not running else "starting" if starting else None
            if unknown and idle != first:
                break
            first, state.running, state.started = idle, running, started
            unknown.append(reading != reading)
        return first, unknown

    def _readings(self, rows: Rows, count: int) -> Floats:
        """In the state's columns."""
        state = self.state
        if rows.angles and not rows.angles <= state.angles:
            self._note_angles(rows.angles)
        if rows.tags == state.tags:
            return rows.values[:count]
        state.add_tags(rows.tags)
        readings = np.full((count, len(state.tags)), np.nan)
        readings[:, state.columns(rows.tags)] = rows.values[:count]
        return readings

    def _less_offsets(self, readings: Floats) -> Floats:
        return np.minimum(np.maximum(readings - self.state.offsets, -LARGEST), LARGEST).astype(np.float32)

    def _first_wrap(self, model: FittedFaults, readings: Floats, follows: bool) -> tuple[int, set[str]] | None:
        """The first row on which tags show themselves to be directions, and those tags."""
        state = self.state
        if not (tags := model.possible_angles) or not len(state.history.rows):
            return None
        columns = state.columns(tags)
        # What has just passed north is half a turn from where it used to be. Few rows need the closer look.
        if not np.count_nonzero(np.abs(readings.take(columns, axis=1) - model.usual_bearings) > 180):
            return None
        before = state.history.rows["values"][-1:] + state.offsets if follows else readings[:1]
        window = np.concatenate((before, readings)).take(columns, axis=1)
        found = wraps(window[:-1], window[1:], model.longest_wraps[model.longest_wraps > 0])
        for row, place in zip(*found.nonzero()):
            if tags[place] not in state.angles:
                return int(row), {tags[place] for place in np.flatnonzero(found[row])}
        return None

    def _note_angles(self, tags: frozenset[str] | set[str]) -> None:
        self.state.angles |= tags
        if self.fitted:
            self.retrain.request("as a tag has turned out to be a direction")

    def _watch(self, model: FittedFaults | None, times: Ints, first: int, readings: Floats, follows: bool) -> Answers:
        state, count, values = self.state, len(times), self._less_offsets(readings)
        if model is None:
            answers = quiet_answers(times, False)
            answers.doubts["learning"] = everywhere(count)
        else:
            tracker, columns = self._tracker(model, follows), state.columns(model.tags)
            assessment = model.assess(tracker, self._unwrapped(model, values.take(columns, axis=1)))
        # Kept first, so that an episode which ends here has them in its chart.
        kept = state.history.add(times, np.arange(first, first + count), values, everywhere(count, False))
        if model is not None:
            past = state.history.rows
            assessment = assessment.with_trends(
                tracker.trends.follow(model.trends, past["serials"], past["values"], columns, count)
            )
            answers, over = self.alarms.judge(times, readings.take(columns, axis=1), assessment)
            state.history.rows.arrays["over"][kept] = over
            self._give_reasons(answers, model, assessment.detection.missing)

        ended = (first + count) // STRETCH > (state.serial + 1) // STRETCH
        state.serial, state.last_time = first + count - 1, int(times[-1])
        state.stretch_rows += count
        self.retrain.step += count
        if ended:
            self._end_stretch(model, state.last_time)
        if model is None and self.fleet and (ended or len(state.history.rows) == BORROWING_ROWS):
            self._borrow(self.fleet, state.last_time)
        return answers

    def _unwrapped(self, model: FittedFaults, values: Floats) -> Floats:
        """A direction that the serving model takes for a plain number is kept on that model's side of north."""
        if self.state.angles and (tags := self.state.angles.intersection(model.possible_angles)):
            places = [model.tags.index(tag) for tag in tags]
            centre = model.detector.centre[places]
            values[:, places] = centre + wrapped(values[:, places] - centre)
        return values

    def _tracker(self, model: FittedFaults, follows: bool) -> Tracker:
        """A model that has just begun to serve first reads the last rows, so that an open alarm carries on."""
        state, version = self.state, self.versions.serving_number
        if state.tracker is not None and state.tracked_version == version and follows:
            return state.tracker
        state.tracker, state.tracked_version = model.new_tracker(), version
        state.episodes.forget_evidence()
        if not follows:
            state.episodes.lull, state.strangeness = 0, 0
            state.tracker.trends.block = last_whole_block(state.serial + 2)  # no trend runs across the gap
        elif len(rows := state.history.last(2 * STRETCH)):
            unbroken = rows.values[np.flatnonzero(~rows.follows)[-1] :, state.columns(model.tags)]
            model.assess(state.tracker, self._unwrapped(model, unbroken))
        return state.tracker

    def _give_reasons(self, answers: Answers, model: FittedFaults, missing: Mask | None) -> None:
        state, all_rows = self.state, everywhere(len(answers.times))
        if missing is not None:
            share = np.add.reduce(missing, axis=1) / missing.shape[1]
            answers.doubts["no_readings"] = share == 1
            answers.doubts["many_missing_tags"] = (share > MANY_MISSING) & (share < 1)
            answers.notes["missing_tags"] = (share > 0) & (share <= MANY_MISSING)
        if not model.vouched_rows:
            answers.notes["normal_assumed"] = all_rows
        if adaptation.is_young(model):
            answers.doubts["borrowed_model" if model.borrowed else "little_normal_data"] = all_rows
        if state.repair is not None or state.serial < state.excused_until:
            answers.doubts["relearning"] = all_rows
        if model.namer is not None and state.outcomes.tally.skill is False:
            answers.doubts["classifier_no_skill"] = all_rows

    def _end_stretch(self, model: FittedFaults | None, now: int) -> None:
        state, options = self.state, self.options
        rows, state.stretch_rows = state.history.last(state.stretch_rows), 0
        quiet = not rows.over.any() and not state.episodes.is_open
        columns = state.columns(model.tags if model else ())
        if quiet:
            state.drift.add(int(rows.times[0]), rows.values + state.offsets)
            if state.drift.is_due(now, options.drift_time):
                state.drift.end_period(model, columns)
        state.history.trim(options.label_window)

        if model is None or model.borrowed:
            if adaptation.take_first_stretch(state, options):
                self.retrain.request("on the first stretch")
        else:
            state.learning_from = state.serial + 1  # should the model go, only later rows can be taken on trust
            if state.tracker:
                peaks = model.detector.free_states(state.tracker.detector)
                state.peaks.add(rows, peaks, columns, quiet, state.strange_rows > 0)
            if state.repair:
                self._relearn(model)
            elif quiet:
                adaptation.follow_slow_change(state, options, model, rows)
            self._keep_schedule(model)
        if model and (episode := state.episodes.open) and adaptation.is_overdue(state, options, model, episode):
            adaptation.accept(state, episode, now)
            self._excuse(now, "as an alarm was accepted as the new normal")

    def _keep_schedule(self, model: FittedFaults) -> None:
        state, retrain = self.state, self.retrain
        waited = retrain.step - retrain.fitted_step
        taken = 0 if state.repair or retrain.due else adaptation.take_quiet_rows(state, self.options, model, waited)
        gathered = retrain.new_samples >= max(STRETCH, len(state.buffer) // 4)
        if taken or gathered or (retrain.new_samples and waited >= self.options.retrain_rows(state.period)):
            retrain.request("on schedule")
        elif self._shared_examples().keys() != state.shared_examples:
            retrain.request("as a fault was labelled on another asset")

    def _shared_examples(self) -> dict[ExampleKey, SharedExample]:
        return self.fleet.examples_for(self.asset, self.state.last_time or 0) if self.fleet else {}

    def _borrow(self, fleet: FaultFleet, now: int) -> None:
        state = self.state
        if state.judged_from is not None or len(rows := state.history.last(STRETCH)) < BORROWING_ROWS:
            return
        if model := fleet.lend(state.tags, rows.values, now):
            state.add_tags(model.tags)
            why = "It is another asset's model at this one's levels, until this one has rows enough of its own."
            self.versions.propose(FitResult(model, why, "borrowed"), now)

    def _note_repair(self, time: int) -> None:
        now = self.memory.clock or time
        if (model := self.fitted) and not model.borrowed and repairs.note_repair(self.state, time, now):
            self.alarms.close(now, model)
            self._relearn(model)

    def _relearn(self, model: FittedFaults) -> None:
        state, repair = self.state, self.state.repair
        assert repair
        if not repair.taken:
            if repairs.relearn(state, repair, model, state.columns(model.tags)):
                self.retrain.request("after a repair")
        elif state.serial > state.considered + LEARNING_ROWS:  # the fit has failed, and silence must not last
            state.repair = None

    def _excuse(self, now: int, cause: str) -> None:
        """End the open episode, and stay silent until a fit has learned that it is normal."""
        state = self.state
        state.excused_until, state.excuse_in_fit = (state.serial // STRETCH + LONGEST_EXCUSE) * STRETCH - 1, False
        self.alarms.close(now, self.fitted)
        self.retrain.request(cause)

    def _heed(self, effect: LabelEffect, urgent: bool) -> None:
        retrain, episode = self.retrain, self.state.episodes.open
        retrain.new_samples += effect.rows
        if episode and episode.label == NORMAL:
            self._excuse(self.memory.clock or episode.end, "after a false alarm")
        still_sounding = effect.false_alarm and episode and retrain.step - retrain.fitted_step >= FEW_ROWS
        enough = effect.rows >= FEW_ROWS or (self.fitted is None and retrain.new_samples >= LEAST_ROWS)
        if urgent or enough or still_sounding or effect.unaccepts or (effect.overturns and effect.fault == NORMAL):
            retrain.request("after a label")
