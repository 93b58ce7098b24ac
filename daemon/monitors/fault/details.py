"""What the page and the report show of a fault monitor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plantwatch.daemon.monitors.fault.alerts import FAULT
from plantwatch.daemon.monitors.fault.verdict import alert_record
from plantwatch.daemon.monitors.outputs import Alert
from plantwatch.daemon.monitors.report import ChartTime, ReplayEvents, Seconds, Time
from plantwatch.models.arrays import Floats
from plantwatch.models.fault.adaptation import standing_rows
from plantwatch.models.fault.blame import rounded
from plantwatch.models.fault.buffer import UNKNOWN
from plantwatch.models.fault.detection.detector import LIMIT
from plantwatch.models.fault.episodes import Episode
from plantwatch.models.fault.model import FaultModel
from plantwatch.models.fault.traces import Trace

SHOWN = 50  # episodes, and labelled faults, on the live page
FEW_TRACES, FEW_SAMPLES = 2, 60  # in a brief report


@dataclass(frozen=True)
class TagChart:
    """One blamed tag around an episode, in its own unit."""

    tag: str
    times: list[ChartTime]
    readings: list[float | None]
    expected: list[float | None]
    low: list[float | None]
    high: list[float | None]


@dataclass(frozen=True)
class EpisodeView:
    """One episode."""

    id: str  # its alert's
    start: Time
    end: Time | None  # None while it is open
    last: Time  # its latest row over the limit
    fault: str  # the monitor's own name for it
    label: str | None  # what it was told
    tags: list[str]
    directions: list[str]  # high, low, erratic or frozen, one for each tag
    readings: list[float]  # likewise, on the row with the highest score
    expected_readings: list[float]
    cause: str  # sensor or process
    peak: float | None  # the highest score
    accepted: bool  # as the new normal
    accepted_in: Seconds | None = None  # if it is open and stays unconfirmed
    charts: tuple[TagChart, ...] = ()  # for the latest episodes only


@dataclass(frozen=True)
class LabelledFault:
    """A fault that someone reported, and whether it had been caught."""

    fault: str
    start: Time
    end: Time
    work_order: bool
    caught: bool
    delay: Seconds | None  # None if it was missed, or for a work order, which does not say when the fault began


@dataclass(frozen=True)
class FaultDetails:
    """Lists are oldest first."""

    episodes: list[EpisodeView]
    labelled: list[LabelledFault]
    faults: dict[str, int]  # each known fault's number of labelled episodes
    fault_rows: dict[str, int]  # and of rows kept
    shared_faults: list[str]  # known only from other assets
    limit: float  # the score above which it alarms
    normal_rows: int  # that are kept
    operating_points: int
    unwatched: list[str]  # the tags that were constant or mostly missing in them
    angles: list[str]
    counters: list[str]
    # None until a fault is known. Then the classifier's samples in two features: `real` and `virtual` as [x, y], their
    # names in `classes` and `virtual_classes`, and the axes' names `x` and `y`.
    samples: dict[str, Any] | None


def details(algorithm: FaultModel, replayed: ReplayEvents | None) -> FaultDetails:
    state, model, brief = algorithm.state, algorithm.fitted, bool(replayed and replayed.brief)
    buffer, faults = state.buffer, state.buffer.faults()
    shown = slice(None if replayed and not brief else -SHOWN, None)
    recent = list(state.episodes.recent)[shown]
    charted = len(recent) - FEW_TRACES if brief else 0
    episodes = [_episode(algorithm, episode, place >= charted) for place, episode in enumerate(recent)]
    if replayed:
        known = {episode.id for episode in state.episodes.recent}
        episodes[:0] = [
            _from_alert(alert) for alert in replayed.alerts if alert.kind == FAULT and alert.id not in known
        ]
    record = alert_record(state.ledger, algorithm.memory.clock or 0)
    labelled = [
        LabelledFault(
            one.fault, one.start, one.end, one.work_order, caught, delay if caught and not one.work_order else None
        )
        for one, caught, delay in zip(record.faults, record.caught.tolist(), record.delays.tolist())
    ]
    forms, picture = model.detector.forms if model else None, model.picture if model else {}
    return FaultDetails(
        episodes[shown],
        labelled[shown],
        {fault: len(numbers) for fault, numbers in faults.items()},
        {fault: int(np.isin(buffer.faulty.labels, numbers).sum()) for fault, numbers in faults.items()},
        [fault for fault in (model.namer.names if model and model.namer else ()) if fault not in faults],
        LIMIT,
        len(buffer.normal),
        len(model.detector.scales.centres) if model else 0,
        sorted(set(state.tags) - set(model.tags)) if model else [],
        sorted(state.angles),
        [model.tags[column] for column in forms.counters] if forms else [],
        (_fewer(picture) if brief else picture) or None,
    )


def _episode(algorithm: FaultModel, episode: Episode, charted: bool) -> EpisodeView:
    state, blame, trace, left = algorithm.state, episode.blame, episode.trace, None
    if is_open := episode is state.episodes.open:
        trace = algorithm.alarms.trace(episode, algorithm.fitted, algorithm.memory.clock or episode.end)
        if algorithm.fitted and not episode.is_confirmed:
            left = max(standing_rows(state, algorithm.options, algorithm.fitted) - episode.rows, 0) * state.period
    return EpisodeView(
        *(episode.id, episode.start, None if is_open else episode.end, episode.end, episode.fault, episode.label),
        *(list(blame.tags), list(blame.directions), list(blame.readings), list(blame.expected)),
        *(episode.cause, episode.peak, episode.accepted, left),
        _charts(trace) if trace and charted else (),
    )


def _from_alert(alert: Alert) -> EpisodeView:
    """For an episode that the monitor no longer remembers."""
    extra, name = alert.extra, alert.fault or UNKNOWN
    return EpisodeView(
        *(
            alert.id,
            alert.started,
            alert.time,
            alert.time,
            extra["taken_for"],
            None if name == extra["taken_for"] else name,
        ),
        *(list(alert.tags), list(extra["directions"]), list(extra["readings"]), list(extra["expected_readings"])),
        *(extra["cause"], None, extra["accepted"]),
    )


def _charts(trace: Trace) -> tuple[TagChart, ...]:
    tables = trace.readings, trace.expected, trace.expected - trace.band, trace.expected + trace.band
    return tuple(
        TagChart(tag, trace.times.tolist(), *(_numbers(table[:, column]) for table in tables))
        for column, tag in enumerate(trace.tags)
    )


def _numbers(values: Floats) -> list[float | None]:
    return [rounded(value) if value == value else None for value in values.tolist()]


def _fewer(samples: dict[str, Any]) -> dict[str, Any]:
    """Lists of one length keep the same places, so each point keeps its class."""
    return {
        name: value[:: len(value) // FEW_SAMPLES + 1] if isinstance(value, list) else value
        for name, value in samples.items()
    }
