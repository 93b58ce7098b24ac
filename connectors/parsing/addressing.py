"""From entries to records, by a source's settings."""

from dataclasses import dataclass
from math import hypot
from typing import Any

from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.corrections import ChangeLog
from plantwatch.connectors.parsing.entries import Entry
from plantwatch.connectors.parsing.names import LONGEST_NAME, NameSet, as_text, shown
from plantwatch.connectors.parsing.numbers import LARGEST, numeric_fields, parse_value
from plantwatch.connectors.parsing.quality import Quality, QualityReader
from plantwatch.connectors.parsing.roles import Roles, find_roles, missing_field, without_table_columns
from plantwatch.connectors.parsing.tags import TagMapper
from plantwatch.connectors.parsing.times import TimeReader, join_date_and_clock, utc_time
from plantwatch.connectors.records import Record, Rejected, Value

_MOST_CACHED_FIELDS = 200_000
_BOUNDS = ("<", ">", "<=", ">=", "≤", "≥")


@dataclass(slots=True)
class _Plan:
    roles: Roles
    plain_time: str | None  # the time's field, if the rest are tags under their own names and perhaps an asset
    bare: bool  # readings alone, with no setting that looks at any other field


class Addresser:
    """Applies a layout to the entries of one stream. `memory` holds what must outlast a restart."""

    def __init__(
        self,
        layout: Layout,
        memory: dict[str, Any],
        decimals: dict[str, str] | None = None,
        numeric: set[str] | None = None,
    ) -> None:
        """A table can say what each column's decimal mark is, and which columns hold numbers."""
        self._numeric = numeric
        self._layout, self._memory, self._decimals = layout, memory, decimals or {}
        self._times = TimeReader(layout.timezone, layout.date_order, memory)
        self._qualities = QualityReader(layout.good, memory)
        self._book, self._ledger = TagMapper(layout), ChangeLog(memory)
        self._where = {name: NameSet(values) for name, values in layout.where.items()}
        self._usable = (None, Quality.GOOD, Quality.UNCERTAIN) if layout.uncertain == "use" else (None, Quality.GOOD)
        self._points_only = "," not in (layout.decimal, *self._decimals.values())
        self._insists_on_time = bool(layout.time) and not layout.has_tables  # a table shows up a misspelt name
        self._plans: dict[tuple[Any, ...], _Plan] = {}
        self._cached_fields = 0

    def row(self, fields: dict[str, Any], offset: int, stamp: int | None) -> list[Record]:
        """`address` for a flat row with nothing around it, and quick when it holds only a time and numbers.

        Its numbers must be floats or text, not integers.
        """
        plan = self._plans.get(tuple(fields))
        if plan is None or plan.plain_time is None:
            return self.address(Entry(fields), offset, stamp)
        raw_time, asset_field = fields.pop(plan.plain_time), plan.roles.asset
        asset = None if asset_field is None else _name(fields.pop(asset_field), asset_field)
        try:
            if not hypot(*fields.values()) < LARGEST:
                fields = self._parsed(fields)
        except TypeError:
            fields = self._parsed(fields)
        time = utc_time(raw_time) or self._time(raw_time, asset or "", stamp, False)
        return [Record(time, fields, asset, True, None, None, None, False, None, offset, stamp)]

    def _parsed(self, fields: dict[str, Any]) -> dict[str, Any]:
        try:
            if self._points_only and "_" not in "".join(fields.values()):
                numbers = list(map(float, fields.values()))
                if hypot(*numbers) < LARGEST:
                    return dict(zip(fields, numbers))
        except (TypeError, ValueError):
            pass
        decimal, decimals = self._layout.decimal, self._decimals
        return {name: parse_value(raw, decimal or decimals.get(name)) for name, raw in fields.items()}

    def address(self, entry: Entry, offset: int, stamp: int | None) -> list[Record]:
        plan = self._plan(entry)
        if plan.bare and self._book.changes_nothing and entry.fields:
            return [self._bare_record(entry, offset, stamp)]
        roles, fields = plan.roles, entry.labels | entry.fields if entry.labels else entry.fields
        key = (as_text(fields[roles.id]) if roles.id else None) or entry.key
        deleted = entry.action == "delete"
        records = []
        if not deleted:
            records = self._records(entry, roles, fields, stamp)
        elif key is None or not self._ledger.knows(key):
            records = self._as_it_was(entry, roles, fields)
        for record in records:
            record.key = key
        if key is not None and not (deleted and records):
            records = self._ledger.replace(key, records) + records
        for record in records:
            record.offset, record.stamp = offset, stamp
            if entry.changed_at is not None and (entry.action != "create" or not self._layout.says_when_known):
                # A correction is not known before it is made, whatever the row's own report time says.
                record.known_at = max(record.known_at or 0, self._times.read(entry.changed_at))
        return records

    def _bare_record(self, entry: Entry, offset: int, stamp: int | None) -> Record:
        """What `_records` would give, without the steps that have nothing to do."""
        values = dict.fromkeys(entry.fields)
        if entry.quality in self._usable:
            for name, raw in entry.fields.items():
                values[name] = parse_value(raw, self._layout.decimal)
        time = self._time(entry.time, next(iter(values)), stamp, False)
        senders = _senders(values, entry)
        return Record(time, values, None, False, None, None, None, False, None, offset, stamp, None, senders)

    def _as_it_was(self, entry: Entry, roles: Roles, fields: dict[str, Any]) -> list[Record]:
        """Withdrawals made from a deleted row's last contents, if it brings them."""
        try:
            records = self._records(entry, roles, fields, None)
        except Rejected:
            return []
        for record in records:
            record.withdrawn, record.values = True, dict.fromkeys(record.values)
        return records

    def _plan(self, entry: Entry) -> _Plan:
        shape: tuple[Any, ...] = tuple(entry.fields)
        if entry.labels or not entry.tabular:
            shape += (entry.tabular, *(entry.labels or ()))
        if (plan := self._plans.get(shape)) is not None:
            return plan
        layout = self._layout
        if len(shape) > layout.max_tags + 100:  # the margin is for fields that are not tags
            raise Rejected("too_many_tags", f"{len(shape)} fields, and `max_tags` is {layout.max_tags}")
        if layout.has_tables and self._numeric is None:
            layout = without_table_columns(layout, [*entry.fields, *(entry.labels or ())])
        numeric = numeric_fields(entry.fields) if self._numeric is None else self._numeric
        roles = find_roles(layout, list(entry.fields), list(entry.labels or ()), entry.tabular, numeric)
        plain = (
            self._book.changes_nothing
            and not (layout.changes or layout.where or roles.missing or roles.companions or roles.tag)
            and len(roles.time) == 1
            and 0 < len(roles.readings) == len(shape) - 1 - (roles.asset is not None)
            and all(field == tag for field, tag in roles.readings.items())
        )
        bare = not (entry.tabular or layout.time or layout.id or layout.changes is False) and roles == Roles(
            readings={name: name for name in entry.fields}
        )
        if roles.time and layout.time:
            self._memory["has_time"] = True
        self._cached_fields += len(shape) + 10
        if self._cached_fields > _MOST_CACHED_FIELDS:
            self._plans.clear()
            self._cached_fields = 0
        plan = self._plans[shape] = _Plan(roles, roles.time[0] if plain else None, bare)
        return plan

    def _records(self, entry: Entry, roles: Roles, fields: dict[str, Any], stamp: int | None) -> list[Record]:
        for name, field in roles.where.items():
            if field is None or as_text(fields[field]) not in self._where[name]:
                return []
        if roles.missing:
            raise Rejected("missing_field", roles.missing)
        if entry.tabular and not roles.readings:
            raise Rejected("no_readings", "it holds no reading")
        asset = _name(fields[roles.asset], roles.asset) if roles.asset else None
        tag = ".".join([_name(fields[field], field) for field in roles.tag])
        changes = self._layout.changes
        whole = entry.tabular and not tag if changes is None else not changes and not tag
        by_asset = self._values(entry, roles, fields, asset, tag, whole)
        if not by_asset:
            return []

        local = entry.local_epochs
        series = f"{asset or ''} {tag or ('' if whole else next(iter(roles.readings)))}".strip()
        if len(roles.time) == 2:
            time = self._time(join_date_and_clock(*(fields[field] for field in roles.time)), series, stamp, local)
        elif roles.time:
            time = self._time(fields[roles.time[0]], series, stamp, local)
        elif self._insists_on_time and entry.time is None and not self._memory.get("has_time"):
            raise Rejected("missing_field", missing_field("time", self._layout.time[0], list(fields)))
        else:
            time = self._time(entry.time, series, stamp, False)
        known_at = self._other_time(fields[roles.known_at], local) if roles.known_at else None
        end = self._other_time(fields[roles.end], local) if roles.end else None
        return [
            Record(time, values, asset, whole, known_at, end, senders=_senders(values, entry))
            for asset, values in by_asset.items()
        ]

    def _values(
        self, entry: Entry, roles: Roles, fields: dict[str, Any], asset: str | None, tag: str, whole: bool
    ) -> dict[str | None, dict[str, Value]]:
        usable = entry.quality in self._usable
        if usable and roles.quality:
            usable = self._qualities.read(fields[roles.quality], roles.quality_is_certain) in self._usable
        verdicts = {field: self._qualities.read(fields[field], False) for field in roles.companions.values()}
        sign = as_text(fields[roles.qualifier]) if roles.qualifier else ""
        by_asset: dict[str | None, dict[str, Value]] = {}
        for field, name in roles.readings.items():
            raw = fields[field]
            if verdicts.get(field) is not None or (raw == "" and not whole and not tag and entry.tabular):
                continue  # a quality code, or an empty cell in a table of changes
            target = self._book.look_up(entry.prefix, f"{tag}.{name}" if tag and name else tag or name)
            if target is None:
                continue
            value = None
            if usable and verdicts.get(roles.companions.get(field, "")) in self._usable:
                value = parse_value(raw, self._layout.decimal or self._decimals.get(field))
            if isinstance(value, float):
                if sign in _BOUNDS:
                    value = f"{sign}{value:.15g}"
                elif not target.low <= value <= target.high:
                    value = None
            values = by_asset.setdefault(target.asset or asset, {})
            if target.tag in values:
                raise Rejected("ambiguous_tag", f"two fields are both called {shown(target.tag)}; see `rename`")
            values[target.tag] = value
        return by_asset

    def _time(self, raw: object, series: str, stamp: int | None, local: bool) -> int:
        if raw is not None and raw != "":
            return self._times.read(raw, series, stamp, local)
        if stamp is None:
            raise Rejected("bad_time", "it has no time; `time` names the field that holds it")
        return self._times.read(stamp)

    def _other_time(self, raw: object, local: bool) -> int | None:
        return self._times.read(raw, local=local) if as_text(raw) else None


def _senders(values: dict[str, Value], entry: Entry) -> dict[str, str] | None:
    return None if entry.sender is None else dict.fromkeys(values, entry.sender)


def _name(raw: object, field: str | None) -> str:
    name = as_text(raw)
    if not name:
        raise Rejected("missing_field", f"{shown(field)} is empty")
    if len(name) > LONGEST_NAME:
        raise Rejected("too_large", f"{shown(field)} is longer than {LONGEST_NAME} characters")
    return name
