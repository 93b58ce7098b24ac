"""Turn a fitted model's assessment of rows into alarms, names and episodes."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.fault import blame, traces
from plantwatch.models.fault.buffer import UNKNOWN
from plantwatch.models.fault.detection.detector import LIMIT, RELEASE
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.fitted import Assessment, FittedFaults
from plantwatch.models.fault.options import FaultOptions
from plantwatch.models.fault.samples import STRETCH
from plantwatch.models.fault.state import FaultState
from plantwatch.models.rows import Answers

# A new operating point has this share of the tags far from any known one, and at least so many. With the second
# pair, the whole plant has moved, and what its tags should read is anyone's guess.
NEW_POINT, NEW_POINT_TAGS = 0.25, 2
MOVED, MOVED_TAGS = 0.5, 3
ROUGH_MOVED = 0.15  # the share on a rough plant, until someone has labelled what is normal
STRANGENESS_RATE = 0.2
BRIEF = 16  # rows; shorter alarms that nobody confirms are the plant's own bad habits, and count in its record
_ALARM_COLUMNS = ("alarm", "fault", "tags", "directions", "readings", "expected_readings", "cause")


class EpisodeEvent(NamedTuple):
    """An episode has opened or closed."""

    time: int
    opened: bool
    episode: Episode
    snapshot: Episode  # as it stood then


@lru_cache(maxsize=2 * STRETCH + 2)
def everywhere(count: int, holds: bool = True) -> Mask:
    """Shared, and so read-only."""
    mask = np.full(count, holds)
    mask.flags.writeable = False
    return mask


def quiet_answers(times: Ints, answered: bool, scores: Floats | None = None) -> Answers:
    count = len(times)
    columns = {
        "alarm": [False if answered else None] * count,
        "score": np.full(count, np.nan) if scores is None else scores,
        "fault": [None] * count,
        "tags": [()] * count,
        "directions": [()] * count,
        "readings": [()] * count,
        "expected_readings": [()] * count,
        "cause": [None] * count,
    }
    return Answers(times, everywhere(count, answered), columns)


def _give(reasons: dict[str, Mask], reason: str, row: int, count: int) -> None:
    if reason not in reasons:
        reasons[reason] = np.zeros(count, bool)
    reasons[reason][row] = True


def _blames(assessment: Assessment, readings: Floats, rows: list[int], first: str | None) -> dict[int, blame.Blame]:
    return dict(zip(rows, blame.assign(assessment, readings, np.array(rows), first)))


class Alarms:
    """Opens and closes episodes. `events` holds those that the caller has not yet taken."""

    def __init__(self, options: FaultOptions, state: FaultState) -> None:
        self._options, self._state = options, state
        self.events: list[EpisodeEvent] = []

    def judge(self, times: Ints, readings: Floats, assessment: Assessment) -> tuple[Answers, Mask]:
        """`readings` have the model's columns.

        Also gives the rows that are over the limit, whether or not a delay or an excuse keeps them silent.
        """
        state, episodes, model, count = self._state, self._state.episodes, assessment.model, len(times)
        pressures, missing = assessment.pressure.tolist(), assessment.detection.missing
        answers, over = quiet_answers(times, True, assessment.pressure), np.zeros(count, bool)
        columns, far_tags = answers.columns, assessment.detection.signs.far_tags.tolist()
        if missing is not None:
            answers.answered = ~np.logical_and.reduce(missing, axis=1)
        high = [row for row, pressure in enumerate(pressures) if pressure >= RELEASE]
        blames, evidence, blamed_first = {}, {}, self._lead(None)
        if high:
            columns["score"] = assessment.scores()
            blames = _blames(assessment, readings, high, blamed_first)
            evidence = dict(zip(high, assessment.evidence(np.array(high)))) if model.namer else {}

        moved_share = MOVED - (MOVED - ROUGH_MOVED) * (0 if model.vouched_rows else model.detector.scales.roughness)
        for row, (time, pressure, far) in enumerate(zip(times.tolist(), pressures, far_tags)):
            if missing is not None and not answers.answered[row]:  # no news is not good news: an episode stays open
                columns["alarm"][row], columns["score"][row] = None, np.nan
                continue
            if far >= NEW_POINT_TAGS and not model.detector.scales.is_rough:  # a rough plant's points are too blurred
                far = model.detector.scales.fewest_far_tags(assessment.detection.level[row])
            share = far / len(model.tags)
            state.strangeness += STRANGENESS_RATE * (share * (far >= NEW_POINT_TAGS) - state.strangeness)
            loud = pressure > LIMIT or (pressure >= RELEASE and episodes.over_since is not None)
            moved = not episodes.is_open and (
                (share >= moved_share and far >= MOVED_TAGS)
                or state.strangeness >= max(moved_share, MOVED_TAGS / len(model.tags))
            )
            if loud:
                known = bool(model.namer and model.namer.name(evidence[row]))
                if moved and not known:
                    loud = False
                over[row], loud = loud, loud and self._may_sound(known)
            episodes.note_row(time, loud)
            if held := not loud and episodes.is_open and episodes.course.persists(assessment, row):
                episodes.hold(time)
                over[row] = True
            if loud:
                second = self._second_fault(time, assessment, row, blames[row])
                if (lead := self._lead(second)) != blamed_first:
                    blames, blamed_first = _blames(assessment, readings, high, lead), lead
                self._sound(time, assessment, row, columns["score"][row], blames[row], evidence.get(row), second)
            elif not episodes.is_open:
                if episodes.evidence.rows:
                    episodes.forget_evidence()
                if moved or state.strangeness >= NEW_POINT:
                    state.strange_rows += 1
                    _give(answers.doubts, "new_operating_point", row, count)
            elif not held and episodes.has_ended(time, self._options.off_delay):
                self.close(time, model)

            state.ledger.rows += 1
            if (episode := episodes.open) is None:
                continue
            if not (loud or held):
                _give(answers.notes, "clearing", row, count)
            if loud or held or episodes.holds_alarm(self._options.off_delay):
                state.ledger.alarm_rows += 1
                now = blames[row] if loud else _blames(assessment, readings, [row], episode.blame.tags[0])[row]
                fields = True, episode.name, now.tags, now.directions, now.readings, now.expected, episode.cause
                for name, value in zip(_ALARM_COLUMNS, fields):
                    columns[name][row] = value
                if not episode.label and episode.fault != UNKNOWN and episode.fault not in state.outcomes.tally.proven:
                    _give(answers.doubts, "name_unproven", row, count)
        return answers, over

    def close(self, time: int, model: FittedFaults | None) -> None:
        """End the open episode, if there is one."""
        state = self._state
        if episode := state.episodes.open:
            episode.trace = self.trace(episode, model, time) or episode.trace
            if episode.rows < BRIEF and not episode.is_confirmed:
                state.peaks.mark(episode.start, episode.end, normal=True)
            state.ledger.close_alert(time)
            self.events.append(EpisodeEvent(time, False, episode, replace(episode)))
        state.episodes.close()

    def trace(self, episode: Episode, model: FittedFaults | None, until: int) -> traces.Trace | None:
        """From as long before the episode as half its length."""
        state = self._state
        lead = max((episode.end - episode.start) // 2, STRETCH * state.period)
        if model is None or not len(rows := state.history.between(episode.start - lead, until)):
            return None
        columns = state.columns(model.tags)
        return traces.trace(model, episode.blame.tags, rows.times, rows.values[:, columns], state.offsets[columns])

    def _lead(self, second: Episode | None) -> str | None:
        """The tag to blame first. A second fault's own tag says more than those of the fault that it came on top of."""
        episode = second or self._state.episodes.open
        return episode.joined_by if episode else None

    def _may_sound(self, known: bool) -> bool:
        """Not while a false alarm is being learned. After a repair that has shifted things, only for a known fault."""
        state, repair = self._state, self._state.repair
        if state.serial < state.excused_until:
            return False
        return repair is None or (repair.checked and (known or not repair.shifted))

    def _second_fault(self, time: int, assessment: Assessment, row: int, blamed: blame.Blame) -> Episode | None:
        """Follow the open episode's course. If another fault has joined in, end it and give the next."""
        episodes = self._state.episodes
        if (first := episodes.open) is None or not (
            tag := episodes.course.follow(assessment, row, blamed, first.involved)
        ):
            return None
        self.close(time, assessment.model)
        episodes.note_row(time, True)
        return Episode(
            "", time, time, involved=first.involved | {tag}, joined_by=tag, on_known_fault=first.is_confirmed
        )

    def _sound(
        self,
        time: int,
        assessment: Assessment,
        row: int,
        score: float,
        blamed: blame.Blame,
        evidence: Floats | None,
        second: Episode | None,
    ) -> None:
        """Take a row over the limit."""
        episodes, model = self._state.episodes, assessment.model
        assert episodes.over_since is not None
        episode = second or episodes.open
        fault = UNKNOWN if model.namer is None or evidence is None else episodes.evidence.name(model.namer, evidence)
        if episode is None:
            if time - episodes.over_since < self._options.on_delay:
                return
            episode = Episode("", episodes.over_since, time)
        episode.end, episode.rows = time, episode.rows + 1
        if episode.label is None:  # once it is named, the model learns that name from these very rows
            episode.fault = fault
        if score >= episode.peak:
            episode.peak, episode.blame = float(score), blamed
        if not episodes.is_open:
            episodes.begin(episode)
            episodes.course.follow(assessment, row, blamed, episode.involved)
        # What is known by the peak stands, as the rows in which a fault fades say little.
        if episodes.course.rows <= 2 * STRETCH and score > LIMIT:
            episode.sensor = episodes.course.blames_sensor(model, episode.blame)
        if episode.rows == 1:
            self._state.ledger.open_alert(time)
            self.events.append(EpisodeEvent(time, True, episode, replace(episode)))
