"""A fault monitor's condition, in figures and plain words."""

from typing import Any

import numpy as np

from plantwatch.daemon.monitors.fault.episodes import Episode
from plantwatch.daemon.monitors.fault.record import LEAST_JUDGED
from plantwatch.daemon.monitors.fault.state import FaultState
from plantwatch.daemon.monitors.report import Readout, Verdict
from plantwatch.models.fault.model import LIMIT, FaultModel

SHOWN_EPISODES = 50

REASONS = {
    "learning": "It is still collecting its first stretch of normal rows.",
    "no_readings": "None of the watched tags has a reading.",
    "little_normal_data": "It has seen little normal operation, so its limits are rough.",
    "many_missing_tags": "Over a fifth of the watched tags have no reading.",
    "name_unproven": "No label has yet confirmed this name after the monitor gave it.",
    "classifier_no_skill": "Known faults have been caught and named no better than by chance.",
    "relearning": "Alarms may be held back while it learns from a repair or a false alarm.",
    "running_unknown": "The tag of the running condition has no reading, so its last state is assumed.",
    "normal_assumed": "No stretch has been labelled normal, so it took the first one and later quiet rows to be so.",
    "missing_tags": "A few watched tags have no reading, and are inferred from the others.",
    "clearing": "The score is back below the limit, and the alert clears if it stays there.",
    "stopped": "The machine is not running.",
    "starting": "The machine has only just started.",
}


def readout(state: FaultState) -> Readout:
    tally = state.record.tally
    error, naive = (1 - right / tally.repeats if tally.repeats else None for right in (tally.named, tally.guessed))
    return Readout(state.labels_learned, len(state.buffer), error, naive, "share misnamed", "the commonest name")


def verdict(state: FaultState, model: FaultModel | None) -> Verdict:
    if model is None:
        advice = "Give it more rows, with tags that change, or label a stretch of 40 rows or more as normal."
        return Verdict(None, "It has not yet learned what is normal.", (advice,))
    tally, faults = state.record.tally, state.buffer.faults()
    figures = [("Alerts", str(state.episodes.count)), ("Known faults", str(len(faults)))]
    summary = f"It raised {state.episodes.count} alert{'' if state.episodes.count == 1 else 's'}"
    if tally.faults:
        figures.append(("Labelled faults caught", f"{tally.caught} of {tally.faults}"))
        summary += f", and had caught {tally.caught} of {tally.faults} faults before their labels came"
    if tally.normals:
        figures.append(("Normal stretches with an alarm", f"{tally.false_alarms} of {tally.normals}"))
    if tally.repeats:
        figures.append(("Repeats named", f"{tally.named} of {tally.repeats}"))
        summary += f". It named {tally.named} of {tally.repeats} repeats of a known fault"
    judgement = {None: ".", True: ", which is better than chance.", False: ", which is no better than chance."}
    advice_if = {
        "Label a stretch of normal operation that covers each operating point.": not model.vouched,
        "Name its episodes with `plantwatch label`, so that it can name the next.": not faults,
        f"Names can be judged once known faults have come again {LEAST_JUDGED} times.": faults and tally.skill is None,
        "These tags may not show the labelled faults: add others, or check the labels' times.": tally.skill is False,
    }
    helpful = tuple(sentence for sentence, applies in advice_if.items() if applies)
    return Verdict(tally.skill, summary + judgement[tally.skill], helpful, tuple(figures))


def details(state: FaultState, model: FaultModel | None) -> dict[str, Any]:
    buffer, faults = state.buffer, state.buffer.faults()
    episodes = list(state.episodes.recent)[-SHOWN_EPISODES:]
    return {
        "episodes": [_shown(episode, episode is state.episodes.open) for episode in episodes],
        "faults": {fault: len(numbers) for fault, numbers in faults.items()},
        "fault_rows": {fault: int(np.isin(buffer.faulty.labels, numbers).sum()) for fault, numbers in faults.items()},
        "limit": LIMIT,
        "normal_rows": len(buffer.normal),
        "unwatched": sorted(set(state.tags) - set(model.tags)) if model else [],
        "samples": model.picture or None if model else None,
    }


def _shown(episode: Episode, is_open: bool) -> dict[str, Any]:
    return {
        "id": episode.id,
        "start": episode.start,
        "end": None if is_open else episode.end,
        "last": episode.end,
        "fault": episode.fault,
        "label": episode.label,
        "tags": list(episode.tags),
        "directions": list(episode.directions),
        "cause": episode.cause,
        "peak": episode.peak,
    }
