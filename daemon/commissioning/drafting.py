"""Decide what each source is for, and which monitors to propose."""

import re
from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.parsing.names import listed, squash, suggest
from plantwatch.connectors.records import DAY, HOUR, MINUTE, fold
from plantwatch.daemon.commissioning.guessing import Guess
from plantwatch.daemon.commissioning.survey import Survey
from plantwatch.daemon.settings.types import format_duration

_SPARSE = 4  # lab results come at least this many times less often than rows
_LOADS = re.compile(r"load|power|demand|usage|consumption|[km]wh?\b", re.IGNORECASE)
_FAULT_NAMES = re.compile("fault|event|failure|cause|label|störung|type|name")
_IDS = re.compile(r"(sample|lab|row|record|batch|lot)?(id|no|nr|number|index)|sample|batch|lot")


@dataclass
class MonitorDraft:
    section: str
    name: str
    settings: dict[str, Any]
    comment: str
    notes: dict[str, str] = field(default_factory=dict)


@dataclass
class Draft:
    sources: dict[str, Guess] = field(default_factory=dict)
    row_sources: list[str] = field(default_factory=list)
    monitors: list[MonitorDraft] = field(default_factory=list)

    def add_source(self, kind: str, made: Guess) -> str:
        name = next(name for n in range(1, 10_000) if (name := kind + str(n) * (n > 1)) not in self.sources)
        self.sources[name] = made
        return name


def draft(guesses: list[Guess], target: str | None) -> Draft:
    events = [made for made in guesses if _is_events(made)]
    others = sorted((made for made in guesses if made not in events), key=_density, reverse=True)
    if not others:
        raise UserError("none of these holds process readings; add a historian's export or its topic")
    leader = others[0]
    labs = [made for made in others[1:] if "known_at" in made.settings or _SPARSE * _density(made) <= _density(leader)]
    drafted = Draft()
    for made in others:
        if made not in labs:
            _leave_out_counters(made)
            drafted.row_sources.append(drafted.add_source("dcs", made))
    if not labs and (target or not events) and (sparse := _sparse_columns(leader)):
        labs.append(_split_off_lab(leader, sparse))
    inputs = drafted.row_sources[0] if len(drafted.row_sources) == 1 else drafted.row_sources
    for made in (*labs, *events):
        _match_assets(made, leader)
    results = {
        tag: name for name in [drafted.add_source("lab", made) for made in labs] for tag in _results(drafted, name)
    }
    readings = [tag for name in drafted.row_sources for tag in drafted.sources[name].found.numeric_tags]
    if not readings:
        raise UserError(f"{leader.specimen} holds no numbers")
    target = target and _resolve(target, [*results, *readings])
    if results and (target is None or target in results):
        drafted.monitors.append(_soft_sensor(inputs, results, target or next(iter(results))))
    elif target or (not events and len(readings) <= 10 and any(map(_LOADS.search, readings))):
        drafted.monitors.append(_forecast(inputs, target or next(filter(_LOADS.search, readings)), leader.found))
    if events or not drafted.monitors:
        settings = {"inputs": inputs} | ({"labels": drafted.add_source("events", events[0])} if events else {})
        comment = "Learns what is normal, and alarms when the plant leaves it."
        taken = {monitor.name for monitor in drafted.monitors}
        drafted.monitors.append(
            MonitorDraft("fault_monitors", "faults" if "plant" in taken else "plant", settings, comment)
        )
    for made in events[1:]:
        drafted.add_source("events", made)
    return drafted


def _density(made: Guess) -> float:
    """Readings in a day, of the tag that has most."""
    tags = (tag for by_asset in made.found.tags.values() for tag in by_asset.values())
    busiest = max(tags, key=lambda tag: tag.readings, default=None)
    return DAY / busiest.interval if busiest and busiest.interval and busiest.readings > 2 else 0


def _is_events(made: Guess) -> bool:
    """A list of faults has spans, or names and no numbers. It is given the column name that the monitor looks for."""
    found = made.found
    texts = [tag for tag in found.tags if not found.numbers(tag) or fold(tag) == "fault"]
    spans = any(record.end is not None for record in found.kept[:100])
    if not texts or (len(texts) < len(found.tags) and not spans):
        return False
    if not any(fold(tag) == "fault" for tag in texts):
        named = next((tag for tag in texts if _FAULT_NAMES.search(fold(tag))), texts[0])
        made.settings["rename"], made.notes["rename"] = {named: "fault"}, "the column that names each fault"
    return True


def _leave_out_counters(made: Guess) -> None:
    made.settings.pop("known_at", None)
    found = made.found
    counters = [
        tag for tag, assets in found.tags.items() if all(a.counts_up and a.numbers > 10 for a in assets.values())
    ]
    if counters and len(counters) < len(found.numeric_tags):
        made.settings["exclude"], made.notes["exclude"] = counters, "only counts the rows"


def _sparse_columns(made: Guess) -> list[str]:
    """Lab results that have been pasted into a wide export, in the rows at which they were drawn."""
    found = made.found
    if made.tag or not all(record.whole for record in found.kept[:100]):
        return []
    sparse = [tag for tag in found.numeric_tags if 5 <= found.numbers(tag) <= found.records // _SPARSE]
    return [
        tag
        for tag in sparse
        if all(each.condition(found.ends[asset])[0] == "ok" for asset, each in found.tags[tag].items())
    ]


def _split_off_lab(made: Guess, columns: list[str]) -> Guess:
    shared = {name: value for name, value in made.settings.items() if name != "exclude"}
    lab = Guess(made.specimen, shared, zoneless=made.zoneless, notes={"changes": "an empty cell is no result"})
    lab.resurvey(tags=columns, changes=True)
    made.settings["exclude"] = [*made.settings.get("exclude", ()), *columns]
    made.notes["exclude"] = "not process readings"
    return lab


def _match_assets(labels: Guess, rows: Guess) -> None:
    """Labels name the rows' assets, or else sample points, which then become part of a result's name."""
    assets = set(rows.found.assets)
    if assets and labels.place is None:
        for tag in labels.found.tags:
            cells = {str(record.values.get(tag)) for record in labels.found.kept}
            if cells & assets:
                labels.resurvey(asset=tag)
                return
        with_rows_field = Guess(labels.specimen, dict(labels.settings))
        try:
            with_rows_field.resurvey(asset=rows.place)
        except UserError:
            return
        if assets & set(with_rows_field.found.assets):
            labels.settings, labels.found = with_rows_field.settings, with_rows_field.found
    elif labels.place is not None and assets.isdisjoint(labels.found.assets):
        shared = any(len(by_point) > 1 for by_point in labels.found.tags.values())
        del labels.settings["asset"]
        if shared:
            labels.notes["tag"] = "several sample points have the same test, so results are named by both"
            labels.settings["tag"] = [labels.place, *labels.tag]
        labels.resurvey()


def _results(drafted: Draft, source: str) -> list[str]:
    found = drafted.sources[source].found
    tags = [tag for tag in found.numeric_tags if not _IDS.fullmatch(squash(tag.rpartition(".")[2]))]
    return sorted(tags or found.numeric_tags, key=lambda tag: (-found.numbers(tag), fold(tag)))


def _resolve(target: str, names: list[str]) -> str:
    """The name that the user means, perhaps without its sample point or its unit."""
    for matches in (
        [name for name in names if fold(name) == fold(target)],
        [name for name in names if squash(target) in (squash(name), squash(name.rpartition(".")[2]))],
    ):
        if len(set(matches)) == 1:
            return matches[0]
        if matches:
            raise UserError(f"the target {target!r} may be {listed(matches)}; name one of these")
    raise UserError(f"there is no {target!r} to predict.{suggest(target, names) or f' There are {listed(names)}.'}")


def _monitor_name(target: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", target.lower()).strip("_")[:40] or "target"


def _soft_sensor(inputs: str | list[str], results: dict[str, str], target: str) -> MonitorDraft:
    settings = {"inputs": inputs, "labels": results[target], "target": target}
    others = [tag for tag, source in results.items() if tag != target and source == results[target]]
    notes = {"target": f"or {listed(others, 30)}"} if others else {}
    comment = "Estimates the lab result on every row, between samples."
    return MonitorDraft("soft_sensors", _monitor_name(target), settings, comment, notes)


def _forecast(inputs: str | list[str], target: str, found: Survey) -> MonitorDraft:
    period = found.period or HOUR
    steps = sorted({1, max(1, round(HOUR / period)), max(1, round(DAY / period))})
    horizons = [format_duration(step * period) for step in steps if step * period >= MINUTE]
    settings = {"inputs": inputs, "target": target, "horizons": horizons}
    return MonitorDraft("forecasts", _monitor_name(target), settings, "Forecasts this tag, with a 90 % interval.")
