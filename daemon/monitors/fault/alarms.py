"""Turn a model's assessment of rows into alarms, names and alerts."""

from typing import Any

import numpy as np

from plantwatch.daemon.monitors.base import Monitor
from plantwatch.daemon.monitors.fault.buffer import NORMAL, UNKNOWN
from plantwatch.daemon.monitors.fault.episodes import Episode, Evidence
from plantwatch.daemon.monitors.fault.state import FaultState
from plantwatch.daemon.settings.fault import FaultSettings
from plantwatch.models.arrays import Ints, Mask
from plantwatch.models.fault.blame import Blame
from plantwatch.models.fault.model import LIMIT, RELEASE, Assessment
from plantwatch.models.rows import Answers

ALERT = "fault"


def quiet_answers(times: Ints, answered: bool) -> Answers:
    count = len(times)
    columns = {
        "alarm": [False if answered else None] * count,
        "score": np.full(count, np.nan),
        "fault": [None] * count,
        "tags": [()] * count,
        "directions": [()] * count,
        "cause": [None] * count,
    }
    return Answers(times, np.full(count, answered), columns)


class Alarms:
    def __init__(self, monitor: Monitor[FaultSettings, FaultState]) -> None:
        self._monitor, self._state, self._settings = monitor, monitor.state, monitor.settings

    def judge(self, times: Ints, follows: Mask, assessment: Assessment) -> tuple[Answers, Mask]:
        """Also gives the rows that are over the limit, whether or not a delay or an excuse keeps them silent."""
        state, episodes, namer = self._state, self._state.episodes, assessment.model.namer
        answers = quiet_answers(times, True)
        answers.answered = readable = np.asarray(assessment.present.any(axis=1))
        columns, count = answers.columns, len(times)
        columns["score"] = np.where(readable, assessment.score, np.nan)
        over, clearing, unproven = np.zeros((3, count), bool)
        answers.notes["clearing"], answers.doubts["name_unproven"] = clearing, unproven

        high = np.flatnonzero(assessment.pressure >= RELEASE)
        blames = dict(zip(high.tolist(), assessment.blame(high))) if len(high) else {}
        evidence = dict(zip(blames, assessment.evidence(high))) if namer and blames else {}
        excused, repair = state.serial < state.excused_until, state.repair
        for row, (time, pressure) in enumerate(zip(times.tolist(), assessment.pressure.tolist())):
            if not readable[row]:  # no news is not good news: an open episode stays open
                columns["alarm"][row] = None
                continue
            if not follows[row]:
                episodes.evidence, episodes.lull = Evidence(), 0
            over[row] = loud = pressure > LIMIT or (pressure >= RELEASE and episodes.over_since is not None)
            if loud and (excused or (repair and (repair.shifted or not repair.checked))):
                loud = bool(namer and repair and repair.checked and not excused and namer.name(evidence[row]))
            episodes.note_row(time, loud)
            if loud:
                fault = episodes.evidence.name(namer, evidence[row]) if namer else UNKNOWN
                self._sound(time, float(assessment.score[row]), fault, blames[row], assessment.model.tags)
            elif not episodes.is_open:
                episodes.evidence = Evidence()
            elif episodes.has_ended(time, self._settings.off_delay):
                self.clear(time)

            if (episode := episodes.open) and (loud or episodes.holds_alarm(self._settings.off_delay)):
                tags, directions = episode.tags, episode.directions
                if loud:
                    tags, directions = _words(blames[row], assessment.model.tags)
                for name, value in zip(_ALARM_COLUMNS, (True, episode.name, tags, directions, episode.cause)):
                    columns[name][row] = value
                unproven[row] = not episode.label and episode.fault not in {UNKNOWN, *state.record.tally.proven}
            clearing[row] = episodes.is_open and not loud
        self.refresh()
        return answers, over

    def clear(self, time: int) -> None:
        self.refresh()
        self._monitor.resolve(ALERT, time)
        self._state.episodes.close()

    def refresh(self) -> None:
        """Bring the open alert up to date with its episode."""
        if (episode := self._state.episodes.open) and ALERT in self._monitor.memory.open_alerts:
            self._monitor.revise(ALERT, summary=episode.summary, **self._fields(episode))

    def _sound(self, time: int, score: float, fault: str, blame: Blame, tags: tuple[str, ...]) -> None:
        episodes = self._state.episodes
        assert episodes.over_since is not None
        if (episode := episodes.open) is None:
            if time - episodes.over_since < self._settings.on_delay:
                return
            episodes.begin(episode := Episode("", episodes.over_since, time))
        episode.end, episode.fault = time, fault
        episode.rows, episode.sensor_rows = episode.rows + 1, episode.sensor_rows + blame.sensor
        if score >= episode.peak:
            episode.peak, (episode.tags, episode.directions) = score, _words(blame, tags)
        if not episode.id:
            episode.id = self._monitor.fire(ALERT, time, episode.start, episode.summary, **self._fields(episode)).id

    def _fields(self, episode: Episode) -> dict[str, Any]:
        return {
            "fault": episode.name,
            "tags": episode.tags,
            "priority": self._settings.priority,
            "advice": self._settings.advice,
            "extra": {"directions": episode.directions, "cause": episode.cause, "false_alarm": episode.label == NORMAL},
        }


_ALARM_COLUMNS = ("alarm", "fault", "tags", "directions", "cause")


def _words(blame: Blame, tags: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(tags[tag] for tag in blame.tags), tuple(blame.directions)
