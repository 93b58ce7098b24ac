"""The bodies of `POST /api/actions`, and the engine's action that each stands for."""

import time
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, SECOND, Record, fold
from plantwatch.daemon.engine.actions import Action, earlier_version
from plantwatch.daemon.engine.runner import MonitorRunner, Shelf
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.types import PositiveDuration, Settings, format_duration

LONGEST_SHELF = 30 * DAY
NORMAL = "normal"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    if any(character < " " or "\x7f" <= character <= "\x9f" for character in text):
        raise ValueError("must have no control characters")
    return text


def _read_time(text: object) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip() if isinstance(text, str) else "")
    except ValueError:
        moment = None
    if moment is None or moment.year < _EPOCH.year:
        raise ValueError(f'{text!r} is not a time; write it like "2025-03-01T14:30:00Z"')
    return moment


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_one_line)]
Name = Annotated[Words, Field(max_length=80)]
Time = Annotated[datetime, BeforeValidator(_read_time)]
Plan: TypeAlias = tuple[str, str, dict[str, Any]]  # an action's name, summary and other fields


class ActionRequest(Settings, ABC):
    monitor: str
    asset: str | None = None
    by: Name | None = None

    def to_action(self, runner: MonitorRunner, config: Config, address: str) -> Action:
        """The caller holds the runner still. Raises `UserError`."""
        zone = ZoneInfo(config.sources[runner.monitor.settings.inputs[0]].timezone)
        name, summary, fields = self.plan(runner, zone)
        by = f"{self.by} at {address}" if self.by else address
        return Action(name, self.monitor, self.asset, _now(), summary, by, **fields)

    @abstractmethod
    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan: ...


class LabelRequest(ActionRequest):
    action: Literal["label"]
    fault: Name
    episode: str | None = None
    start: Time | None = None
    end: Time | None = None

    @model_validator(mode="after")
    def _one_span(self) -> Self:
        if (self.episode is None) == (self.start is None) or (self.end and not self.start):
            raise ValueError("give either an episode, or a start and perhaps an end")
        return self

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        episodes = _listed(runner, "episodes", "only a fault monitor has episodes to name")
        latest = runner.monitor.memory.clock or 0
        if self.start:
            start, end = _micros(self.start, zone), _micros(self.end, zone) if self.end else latest
        elif episode := next((one for one in episodes if one["id"] == self.episode), None):
            start, end = episode["start"], episode["end"] or latest
        else:
            raise UserError(f"{self.monitor!r} remembers no episode {self.episode!r}")
        if start > latest:
            raise UserError(f"it starts after the latest row, which is at {format_time(latest)}")
        if end < start:
            raise UserError("it ends before it starts")
        end, fault = min(end, latest), NORMAL if fold(self.fault) == NORMAL else self.fault
        span = f"{format_time(start)} to {format_time(end)}"
        summary = f"Marked {span} as normal." if fault == NORMAL else f'Named {span} "{fault}".'
        return "label", summary, {"record": Record(start, {"fault": fault}, self.asset, end=end)}


class ExcludeRequest(ActionRequest):
    action: Literal["exclude"]
    time: Time

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        sampled = _micros(self.time, zone)
        results = _listed(runner, "labs", "only a soft sensor has lab results to exclude")
        key = next((result.get("key") for result in results if result["time"] == sampled), None)
        record = Record(sampled, {runner.monitor.settings.target: None}, self.asset, key=key, withdrawn=True)
        return "label", f"Excluded the lab result sampled at {format_time(sampled)}.", {"record": record}


class ShelveRequest(ActionRequest):
    action: Literal["shelve"]
    kind: str | None = None
    duration: PositiveDuration
    reason: Annotated[Words, Field(max_length=200)]

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        if self.duration > LONGEST_SHELF:
            raise UserError(f"an alert can be shelved for at most {format_duration(LONGEST_SHELF)}")
        kind = _only_kind(self.kind, list(runner.monitor.memory.open_alerts), "open")
        summary = f"Shelved {kind} alerts for {format_duration(self.duration)}: {self.reason}"
        return "shelve", summary, {"alert_kind": kind, "shelf": Shelf(_now() + self.duration, self.reason)}


class UnshelveRequest(ActionRequest):
    action: Literal["unshelve"]
    kind: str | None = None

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        shelved = [kind for kind, shelf in runner.state.shelves.items() if shelf.until > _now()]
        kind = _only_kind(self.kind, shelved, "shelved")
        return "unshelve", f"Took {kind} alerts off the shelf.", {"alert_kind": kind}


class RetrainRequest(ActionRequest):
    action: Literal["retrain"]

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        return "retrain", "Asked for a retrain.", {}


class RollbackRequest(ActionRequest):
    action: Literal["rollback"]
    version: StrictInt | None = None
    pin: StrictBool = True

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        versions = runner.monitor.memory.versions
        number, serving = earlier_version(versions) if self.version is None else self.version, versions.serving_number
        if number == serving and self.pin:
            summary = f"Pinned version {number}."
        else:
            summary = f"Went from version {serving} to {number}" + (", and pinned it." if self.pin else ".")
        return "rollback", summary, {"version": number, "pin": self.pin}


class UnpinRequest(ActionRequest):
    action: Literal["unpin"]

    def plan(self, runner: MonitorRunner, zone: ZoneInfo) -> Plan:
        versions = runner.monitor.memory.versions
        if not versions.pinned:
            raise UserError("no version is pinned")
        return "unpin", f"Unpinned version {versions.serving_number}, so the next fit takes over.", {}


_ORDERS: TypeAdapter[ActionRequest] = TypeAdapter(
    Annotated[
        LabelRequest
        | ExcludeRequest
        | ShelveRequest
        | UnshelveRequest
        | RetrainRequest
        | RollbackRequest
        | UnpinRequest,
        Field(discriminator="action"),
    ]
)


def read_request(body: bytes) -> ActionRequest:
    try:
        return _ORDERS.validate_json(body)
    except ValidationError as invalid:
        problems = (": ".join([*map(str, error["loc"][1:]), error["msg"]]) for error in invalid.errors())
        raise UserError("; ".join(problems).replace("Value error, ", "")) from None


def _now() -> int:
    return int(time.time() * SECOND)


def _micros(moment: datetime, zone: ZoneInfo) -> int:
    """A time with no offset is in the zone of the monitor's rows."""
    return (moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // timedelta(microseconds=1)


def _listed(runner: MonitorRunner, name: str, otherwise: str) -> list[dict[str, Any]]:
    if (entries := runner.monitor.details().get(name)) is None:
        raise UserError(otherwise)
    return list(entries)


def _only_kind(wanted: str | None, kinds: list[str], how: str) -> str:
    if wanted in kinds or (wanted is None and len(kinds) == 1):
        return wanted or kinds[0]
    if not kinds:
        raise UserError(f"no alert is {how}")
    raise UserError(f"name the kind of alert; these are {how}: {', '.join(kinds)}")
