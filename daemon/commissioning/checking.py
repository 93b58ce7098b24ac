"""Hold a config against what its sources really hold."""

from collections.abc import Iterable
from itertools import chain, islice

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.parsing.names import NameSet, listed, suggest
from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.commissioning.connections import check_connections
from plantwatch.daemon.commissioning.findings import Findings, Level
from plantwatch.daemon.commissioning.matching import check_monitor
from plantwatch.daemon.commissioning.sampling import from_files, from_topic
from plantwatch.daemon.commissioning.survey import Survey, TagSurvey, survey
from plantwatch.daemon.commissioning.wording import about, counted, moment
from plantwatch.daemon.ingest.blocks import sort_tags
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.source import SourceSettings

MOST_LISTED_TAGS = 60
_WORST_FIRST = ("dead", "silent", "text", "constant", "ok")
_NAME_SAMPLE = 200_000  # records, in which a misspelt tag's real name is looked for


def check(config: Config, offline: bool, every_tag: bool) -> Findings:
    findings = Findings()
    readable = set() if offline else check_connections(config, findings)
    label_sources = {source for monitor in config.monitors.values() for source in monitor.label_sources}
    surveys: dict[str, list[Survey]] = {}
    for name, source in config.sources.items():
        places = {}
        if source.file or source.history:
            places[" and ".join(path.name for path in (source.history, source.file) if path)] = False
        if name in readable:
            places[f"the latest of the topic {source.topic}"] = True
        if not (source.file or source.history or source.topic):
            findings.section(f"sources.{name}")
            findings.add("problem", "it has neither a file nor a topic")
        for place, on_topic in places.items():
            findings.section(f"sources.{name}: {place}")
            as_rows = name in config.row_sources
            try:
                found = survey(_items(config, source, on_topic), source, as_rows, name in label_sources)
                _report_source(found, as_rows, every_tag, findings)
                if found.records or found.rejects or source.tags or source.pattern:
                    _check_names(config, source, on_topic, found, findings)
            except UserError as error:
                findings.add("problem", str(error))
                continue
            if found.records:
                surveys.setdefault(name, []).append(found)
            elif found.rejects or (as_rows and not on_topic):
                findings.add("problem", "no record can be used" + _filters(source))
            else:
                findings.add("warning", "there is no record yet" + _filters(source))
            if name not in config.used_sources:
                findings.add("warning", "no monitor reads it")
    for name, monitor in config.monitors.items():
        findings.section(f"{config.monitors[name].section}.{name}")
        check_monitor(monitor, surveys, findings)
    return findings


def _items(config: Config, source: SourceSettings, on_topic: bool) -> Iterable[Record | Rejected]:
    return from_topic(config.kafka, source, sample=True) if on_topic else from_files(source)


def _filters(source: SourceSettings) -> str:
    named = [f"`{setting}`" for setting in ("where", "pattern", "tags") if getattr(source, setting)]
    return f" that passes {' and '.join(named)}" if named else ""


def _report_source(found: Survey, as_rows: bool, every_tag: bool, findings: Findings) -> None:
    if found.start is not None and found.end is not None:
        assets = f", {counted(len(found.assets), 'asset')} ({listed(found.assets, 5)})" if found.assets else ""
        span = f"from {moment(found.start)} to {moment(found.end)}"
        findings.add("ok", f"{counted(found.records, 'record')} {span}: {counted(len(found.tags), 'tag')}{assets}")
        if as_rows and found.period:
            findings.add("ok", f"{counted(found.rows, 'row')}, one every {about(found.period)}")
        _report_tags(found, as_rows, every_tag, findings)
    for reason, count in found.rejects.most_common():
        level: Level = "problem" if count > found.records else "warning"
        findings.add(level, f"{count:,} rejected as {reason}, first at {found.examples[reason]}")
    if found.clashes > found.records // 20:
        findings.add(
            "warning",
            f"{counted(found.clashes, 'reading')} differ from another of the same tag and time; "
            "if they are of several units or sample points, set `asset` or `where`",
        )


def _report_tags(found: Survey, as_rows: bool, every_tag: bool, findings: Findings) -> None:
    conditions = {tag: _worst(found, tag) for tag in sort_tags(found.tags)}
    shown = list(conditions)
    if len(shown) > MOST_LISTED_TAGS and not every_tag:
        shown = sorted(shown, key=lambda tag: _WORST_FIRST.index(conditions[tag][0]))[:MOST_LISTED_TAGS]
    rows = [_tag_row(tag, list(found.tags[tag].values()), conditions[tag][1] if as_rows else "") for tag in shown]
    findings.table([("tag", "readings", "numbers", "every", "lowest", "highest", ""), *rows])
    if len(shown) < len(conditions):
        findings.table([(f"and {len(conditions) - len(shown):,} more; --all-tags lists them",)])
    for state, meaning in (("dead", "dead"), ("silent", "no longer sent, so unchanged or dead; see `max_age`")):
        if as_rows and (tags := [tag for tag, (own, _) in conditions.items() if own == state]):
            findings.add("warning", f"{meaning}: {listed(tags)}")


def _worst(found: Survey, tag: str) -> tuple[str, str]:
    """A tag's worst condition in any asset, and that in words."""
    conditions = {asset: each.condition(found.ends[asset]) for asset, each in found.tags[tag].items()}
    asset = min(conditions, key=lambda asset: _WORST_FIRST.index(conditions[asset][0]))
    state, since = conditions[asset]
    example = found.tags[tag][asset].example_text
    if state == "text" and _is_state_name(example):
        state = "dead"
    words = {
        "ok": "",
        "text": f"text, such as {example[:30]!r}",
        "dead": f"dead since {moment(since)}" if since else "dead: never a number",
        "silent": f"silent since {moment(since or 0)}",
    }.get(state, state)
    return state, f"{words} in {asset}" if words and asset is not None else words


def _is_state_name(text: str) -> bool:
    """As a historian writes in place of a number, rather than a grade or a mode."""
    return text in NameSet(("bad*", "*timeout", "*shut*", "no data", "*fail*", "pt created", "* range", "#*", "n/a"))


def _tag_row(tag: str, assets: list[TagSurvey], condition: str) -> tuple[str, ...]:
    readings, numbers = sum(each.readings for each in assets), sum(each.numbers for each in assets)
    interval = min(filter(None, (each.interval for each in assets)), default=None)
    low, high = min(each.low for each in assets), max(each.high for each in assets)
    bounds = (f"{low:.6g}", f"{high:.6g}") if numbers else ("", "")
    return tag, f"{readings:,}", f"{numbers:,}", about(interval) if interval else "", *bounds, condition


def _check_names(config: Config, source: SourceSettings, on_topic: bool, found: Survey, findings: Findings) -> None:
    """The names in a source's own settings, against those that it has before these settings are applied."""
    named = {setting: list(getattr(source, setting)) for setting in ("tags", "exclude", "rename", "ranges")}
    if not any(named.values()) and not (source.pattern and not found.records):
        return
    names = set(found.tags)
    for pattern in {source.pattern, None}:
        bare = source.model_copy(update={"tags": (), "exclude": (), "rename": {}, "ranges": {}, "pattern": pattern})
        items = islice(_items(config, bare, on_topic), _NAME_SAMPLE)
        names.update(chain.from_iterable(item.values for item in items if isinstance(item, Record)))
    if source.pattern and not found.records and names:
        findings.add("problem", f"`pattern` {source.pattern!r} matches none of {listed(sorted(names), 5)}")
    names.update(source.rename.values())
    for setting, patterns in named.items():
        for pattern in patterns:
            covered = NameSet([pattern])
            # A full address, such as a UMH key, ends with the name that is seen here.
            if not any(name in covered or pattern.endswith((f".{name}", f"/{name}")) for name in names):
                findings.add("problem", f"`{setting}` names {pattern!r}, which is no tag.{suggest(pattern, names)}")
