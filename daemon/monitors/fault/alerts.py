"""What a fault monitor's alerts say."""

from typing import Any

from plantwatch.connectors.parsing.times import format_time
from plantwatch.daemon.settings.fault import FaultSettings
from plantwatch.models.fault.blame import Blame
from plantwatch.models.fault.buffer import NORMAL, UNKNOWN
from plantwatch.models.fault.drift import DriftWatch
from plantwatch.models.fault.episodes import Episode

FAULT, DRIFT = "fault", "drift"  # the kinds of alert
DRIFT_ADVICE = "Look for wear, fouling or a drifting instrument. If all is well, label the last hours normal."


def of_episode(episode: Episode, settings: FaultSettings) -> dict[str, Any]:
    """Fields of `Alert`."""
    outcome = {"taken_for": episode.fault, "false_alarm": episode.label == NORMAL, "accepted": episode.accepted}
    return {
        "summary": _summary(episode),
        "fault": episode.name,
        "tags": episode.blame.tags,
        "priority": settings.priority,
        "advice": settings.advice,
        "extra": _evidence(episode.blame) | {"cause": episode.cause} | outcome,
    }


def of_drift(drift: DriftWatch) -> dict[str, Any]:
    """Fields of `Alert`."""
    blame = drift.blame
    moves = ", ".join(
        f"{tag} reads {reading:.5g} where {expected:.5g} was usual"
        for tag, reading, expected in zip(blame.tags, blame.readings, blame.expected)
    )
    return {
        "summary": f"Drift since {format_time(drift.compared_with)[:10]}: {moves}.",
        "tags": blame.tags,
        "priority": "low",
        "advice": DRIFT_ADVICE,
        "extra": _evidence(blame),
    }


def _evidence(blame: Blame) -> dict[str, Any]:
    return {"directions": blame.directions, "readings": blame.readings, "expected_readings": blame.expected}


def _summary(episode: Episode) -> str:
    blame = episode.blame
    blamed = ", ".join(f"{tag} {direction}" for tag, direction in zip(blame.tags, blame.directions))
    if episode.label == NORMAL:
        return f"Marked as a false alarm: {blamed}."
    if episode.accepted:
        return f"Nobody confirmed this alarm, so it is now accepted as the new normal: {blamed}."
    if episode.name != UNKNOWN:
        return f"{'Fault' if episode.label else 'Looks like'} {episode.name}: {blamed}."
    if episode.sensor:
        return f"Check the instrument: {blame.tags[0]} is {blame.directions[0]}, and the other tags are in order."
    return f"{'A second fault' if episode.joined_by else 'Unknown fault'}: {blamed}."
