"""Find the settings under which a file or a topic reads well."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files.header import kind_of
from plantwatch.connectors.files.parts import TablePart
from plantwatch.connectors.files.reading import open_parts
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import as_text, squash
from plantwatch.connectors.parsing.numbers import numeric_fields
from plantwatch.connectors.parsing.quality import QualityReader
from plantwatch.connectors.parsing.roles import QUALITIES, REPORT_TIMES, STATUSES, Roles, find_roles, usual_field
from plantwatch.connectors.parsing.times import TimeReader, join_date_and_clock
from plantwatch.connectors.records import Rejected
from plantwatch.daemon.commissioning.candidates import CandidateSource
from plantwatch.daemon.commissioning.survey import Survey, survey
from plantwatch.daemon.settings.source import SourceSettings

_PLACES = (
    "asset",
    "samplepoint",
    "samplingpoint",
    "equipment",
    "machine",
    "device",
    "node",
    "location",
    "line",
    "unit",
)
_NO_PLACES = ("uom", "units", "unitofmeasure", "engunits", "comment", "comments", "note", "notes", "remarks", "analyst")
_MOST_TRIES = 4


@dataclass(eq=False)
class Guess:
    specimen: CandidateSource
    settings: dict[str, Any]
    found: Survey = field(default_factory=Survey)
    notes: dict[str, str] = field(default_factory=dict)  # by setting
    place: str | None = None  # the field that tells apart readings of one tag and time
    tag: tuple[str, ...] = ()  # the fields that name the tag
    zoneless: bool = False

    def resurvey(self, **changes: Any) -> None:
        self.settings |= changes
        settings = SourceSettings(**self.settings)
        self.found = survey(self.specimen.items(settings), settings, as_rows=True, as_labels=True)


def guess(specimen: CandidateSource, given: dict[str, Any]) -> Guess:
    """`given` holds the settings that the user has chosen."""
    made = Guess(specimen, dict(given))
    if (name := specimen.likely_format(Layout(**given))) != "json":
        if name == "avro" and "schema_registry" not in given:
            raise UserError(f"{specimen} holds Avro; give its registry with --schema-registry")
        made.settings["format"] = name
    if name != "avro":
        made.settings.pop("schema_registry", None)
    layout = Layout(**made.settings)
    entries = specimen.entries(layout)
    if entries:
        fields = list(dict.fromkeys(name for entry in entries[:200] for name in entry.fields))
        labels = list(dict.fromkeys(name for entry in entries[:200] for name in entry.labels or ()))
        if entries[0].tabular:
            _guess_fields(made, entries, fields, layout)
        roles = find_roles(
            Layout(**made.settings), fields, labels, entries[0].tabular, numeric_fields(entries[0].fields)
        )
        if specimen.path is not None and specimen.is_table:
            part = open_parts(specimen.path, Layout(**made.settings))[0]
            assert isinstance(part, TablePart)
            roles = part.roles
            _spell_out(made, roles, part.memory["order"])
        made.tag, made.zoneless = roles.tag, _is_zoneless(entries[0], roles)
    _survey_apart(made, _place_fields(entries, roles) if entries else [])
    if not made.found.records:
        why = next(iter(made.found.examples.values()), "it holds nothing yet")
        raise UserError(f"{specimen}: no record can be read: {why}")
    return made


def _column(entries: list[Entry], name: str) -> list[Any]:
    cells = (entry.fields.get(name, (entry.labels or {}).get(name)) for entry in entries)
    return [cell for cell in cells if as_text(cell)]


def _mostly(entries: list[Entry], name: str) -> str:
    kinds = Counter(map(kind_of, _column(entries[:50], name)))
    return kinds.most_common(1)[0][0] if kinds else ""


def _guess_fields(made: Guess, entries: list[Entry], fields: list[str], layout: Layout) -> None:
    """What the reader would not take for granted, since a wrong guess there would go unseen."""
    settings, roles = made.settings, find_roles(layout, fields, (), True, numeric_fields(entries[0].fields))
    kinds = {name: _mostly(entries, name) for name in fields}
    reported = usual_field(REPORT_TIMES, fields)
    dates = [name for name in fields if kinds[name] == "date" and name not in (*roles.time, roles.end, reported)]

    def later_than(name: str, other: str) -> bool:
        """By the first row in which both can be read in some order of day and month."""
        for entry in entries[:50]:
            for order in (layout.date_order,) if layout.date_order else ("dmy", "mdy"):
                try:
                    one, two = (TimeReader("UTC", order, {}).read(entry.fields.get(each)) for each in (name, other))
                except Rejected:
                    continue
                return one > two
        return False

    if not roles.time and dates and (len(dates) > 1 or not made.specimen.is_table):
        dates.sort(key=lambda name: sum(later_than(name, other) for other in list(kinds) if kinds[other] == "date"))
        settings["time"] = dates.pop(0)
    time = settings.get("time") or (roles.time[0] if len(roles.time) == 1 else None)
    reported = reported or next((name for name in dates if time and later_than(name, time)), None)
    if reported and kinds[reported] in ("date", "number") and "clock" not in map(kinds.get, _beside(fields, reported)):
        settings["known_at"], made.notes["known_at"] = reported, "when each became known"

    quality = usual_field((*QUALITIES, *STATUSES), fields)
    cells = _column(entries, quality) if quality and not roles.quality and kinds[quality] == "text" else []
    if cells and all(QualityReader((), {}).read(cell, False) for cell in cells):
        settings["quality"], made.notes["quality"] = quality, "rows that it calls bad are not used"
    if not roles.tag:
        _guess_long_form(made, entries, [name for name in roles.readings if name not in settings.values()], kinds)


def _beside(fields: list[str], name: str) -> list[str]:
    """The next column, which holds the clock time if the two are apart."""
    return fields[fields.index(name) + 1 :][:1]


def _guess_long_form(made: Guess, entries: list[Entry], free: list[str], kinds: dict[str, str]) -> None:
    """One column of numbers, and one of names that come round again and again, whatever the two are called."""
    numbers = [name for name in free if kinds[name] == "number"]
    texts = [name for name in free if kinds[name] == "text" and squash(name) not in (*_PLACES, *_NO_PLACES)]
    if len(numbers) != 1 or not texts:
        return
    name = max(texts, key=lambda name: len(set(_column(entries, name))))
    times = [name for name, kind in kinds.items() if kind in ("date", "clock")]
    moments = {tuple(as_text(entry.fields.get(each)) for each in times) for entry in entries}
    if len(entries) >= 2 * len(moments) or any(word in squash(name) for word in ("tag", "point", "signal", "name")):
        made.settings |= {"tag": name, "value": numbers[0]}


def _spell_out(made: Guess, roles: Roles, order: str | None) -> None:
    """Write down what the reader found, so that it can be seen and put right."""
    settings = made.settings
    if [name.lower() for name in roles.time] != ["time"]:
        settings["time"] = roles.time[0] if len(roles.time) == 1 else list(roles.time)
    if roles.tag and list(roles.readings.values()) == [""]:
        settings |= {"tag": roles.tag[0], "value": next(iter(roles.readings))}
    if order:
        settings["date_order"] = order


def _is_zoneless(entry: Entry, roles: Roles) -> bool:
    cells = [(entry.labels or {}).get(name, entry.fields.get(name)) for name in roles.time] or [entry.time]
    raw = join_date_and_clock(*cells) if len(cells) == 2 else cells[0]
    for order in ("dmy", "mdy", "ymd"):
        try:
            readers = (TimeReader(zone, order, {"serial": True}) for zone in ("UTC", "Etc/GMT-1"))
            return len({reader.read(raw, local=entry.local_epochs) for reader in readers}) > 1
        except Rejected:
            continue
    return False


def _place_fields(entries: list[Entry], roles: Roles) -> list[str]:
    """Fields that could name a unit or a sample point, likeliest first."""
    taken = {*roles.time, *roles.tag, roles.known_at, roles.end, roles.quality, roles.qualifier, "Quality"}
    names = dict.fromkeys(name for entry in entries[:200] for name in (*entry.fields, *(entry.labels or ())))
    fit = []
    for name in names:
        is_reading = not entries[0].tabular and any(name in entry.fields for entry in entries[:200])
        if name not in taken and not is_reading and squash(name) not in _NO_PLACES:
            distinct = len(set(map(as_text, _column(entries, name))))
            if squash(name) in _PLACES or (_mostly(entries, name) == "text" and 1 < distinct <= len(entries) // 2):
                fit.append(name)
    return sorted(fit, key=lambda name: (*_PLACES, squash(name)).index(squash(name)))[:_MOST_TRIES]


def _survey_apart(made: Guess, places: list[str]) -> None:
    """Survey it, and if readings of one tag clash, find the field that tells them apart."""
    attempts: list[tuple[int, bool, int, Guess]] = []
    failure = None
    for place in (None, *places):
        attempt = Guess(made.specimen, made.settings | ({"asset": place} if place else {}))
        try:
            attempt.resurvey()
        except UserError as error:
            failure = failure or error
            continue
        found = attempt.found
        trouble = found.clashes + found.rejects["ambiguous_tag"] + found.rejects["missing_field"]
        # Sample points are seldom sampled at the same minute, so their results mix without a clash.
        is_point = place is None and any("point" in squash(other) for other in places)
        attempts.append((trouble if 50 * trouble > found.records else 0, is_point, len(attempts), attempt))
        if attempts[-1][:2] == (0, False):
            break
    if not attempts:
        raise failure or UserError(f"{made.specimen} cannot be read")
    best = min(attempts)[-1]
    made.settings, made.found, made.place = best.settings, best.found, best.settings.get("asset")
