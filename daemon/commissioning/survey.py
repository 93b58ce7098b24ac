"""What a source holds: its tags, their rates, its rows and its rejects."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from plantwatch.connectors.records import Record, Rejected, Value
from plantwatch.daemon.ingest.feeds import ingest_all
from plantwatch.daemon.ingest.ingest import Ingest
from plantwatch.daemon.ingest.rejects import FILE, Reject
from plantwatch.daemon.ingest.row_builder import Ingested
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.daemon.settings.source import SourceSettings

_MOST_KEPT = 100_000  # records of labels, and stretches of rows
_DEAD_AFTER = 10  # of a tag's usual gaps
_QUIET_AFTER = 5  # of its longest gap


@dataclass(slots=True)
class TagSurvey:
    """One tag of one asset."""

    first: int
    last: int
    value: Value
    readings: int = 0
    numbers: int = 0
    texts: int = 0
    example_text: str = ""
    low: float = inf
    high: float = -inf
    last_number: int | None = None
    longest_gap: int = 0
    counts_up: bool = True  # each number is the one before plus one

    def add(self, time: int, value: Value) -> None:
        self.longest_gap = max(self.longest_gap, time - self.last)
        if isinstance(value, float):
            self.counts_up &= not self.numbers or value == self.high + 1
            self.numbers += 1
            self.low, self.high, self.last_number = min(self.low, value), max(self.high, value), time
        elif value is not None:
            self.texts += 1
            self.example_text = value
        self.readings += 1
        self.last, self.value = max(self.last, time), value

    @property
    def interval(self) -> int | None:
        """The mean time between its readings."""
        return (self.last - self.first) // (self.readings - 1) if self.readings > 1 else None

    def condition(self, end: int) -> tuple[str, int | None]:
        """One of ok, text, constant, silent and dead, and since when. `end` is the time of its asset's last record."""
        if self.last_number is None:
            return "text" if self.texts else "dead", None
        usual = (self.last_number - self.first) / (self.numbers - 1) if self.numbers > 1 else self.interval or inf
        if not isinstance(self.value, float) and end - self.last_number > _DEAD_AFTER * usual:
            return "dead", self.last_number
        if self.readings > _DEAD_AFTER and end - self.last > max(_QUIET_AFTER * self.longest_gap, _DEAD_AFTER * usual):
            return "silent", self.last
        return "constant" if self.low == self.high else "ok", None


@dataclass
class Survey:
    records: int = 0
    tags: dict[str, dict[str | None, TagSurvey]] = field(default_factory=dict)  # by name and asset
    ends: dict[str | None, int] = field(default_factory=dict)  # each asset's last time
    start: int | None = None
    rejects: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # by reason
    clashes: int = 0  # readings that differ from another of the same tag, asset and time
    kept: list[Record] = field(default_factory=list)  # the first records, if they may be labels
    rows: int = 0
    period: int | None = None
    stretches: dict[str | None, list[list[int]]] = field(default_factory=dict)  # [first, last] row, with no gap

    @property
    def end(self) -> int | None:
        return max(self.ends.values(), default=None)

    @property
    def assets(self) -> list[str]:
        return sorted(asset for asset in self.ends if asset is not None)

    def numbers(self, tag: str) -> int:
        return sum(each.numbers for each in self.tags[tag].values())

    @property
    def numeric_tags(self) -> list[str]:
        return [tag for tag in self.tags if self.numbers(tag)]

    def covers(self, asset: str | None, start: int, end: int) -> bool:
        """Whether there are rows in, or within a step of, this span."""
        stretches, margin = self.stretches.get(asset, []), self.period or 0
        index = bisect_right(stretches, end + margin, key=lambda stretch: stretch[0])
        return index > 0 and stretches[index - 1][1] + margin >= start

    def _add(self, record: Record, settings: SourceSettings) -> None:
        if record.asset not in self.ends and len(self.ends) >= settings.max_assets:
            return
        self.records += 1
        self.start = min(self.start or record.time, record.time)
        self.ends[record.asset] = max(self.ends.get(record.asset, 0), record.time)
        for name, value in () if record.withdrawn else record.values.items():
            if name not in self.tags and len(self.tags) >= settings.max_tags:
                continue
            by_asset = self.tags.setdefault(name, {})
            tag = by_asset.get(record.asset)
            if tag is None:
                tag = by_asset[record.asset] = TagSurvey(record.time, record.time, value)
            elif tag.last == record.time and record.key is None:
                self.clashes += tag.value != value
            tag.add(record.time, value)

    def _reject(self, reject: Reject) -> None:
        self.rejects[reject.reason] += 1
        detail = reject.detail
        self.examples.setdefault(
            reject.reason, detail if detail.startswith("partition ") else f"line {reject.offset}: {detail}"
        )

    def _add_rows(self, ingested: Ingested) -> None:
        for reject in ingested.rejects:
            self._reject(reject)
        for _, asset, rows, *_ in (block for block in ingested.rows if not block.late):
            self.rows += len(rows)
            self.period = rows.period or self.period
            stretches = self.stretches.setdefault(asset, [])
            for time in rows.times.tolist():
                if stretches and (time - stretches[-1][1] <= 3 * (rows.period or 0) or len(stretches) >= _MOST_KEPT):
                    stretches[-1][1] = time
                else:
                    stretches.append([time, time])


def survey(items: Iterable[Record | Rejected], settings: SourceSettings, as_rows: bool, as_labels: bool) -> Survey:
    """Rows are built as the engine builds them, so that the same records are refused."""
    found, ingest = Survey(), Ingest({"": settings}, {"": MonitorSettings(inputs=("",))} if as_rows else {})
    for ingested in ingest_all(ingest, {("", FILE): items}):
        found._add_rows(ingested)
        for _, records in ingested.records:
            for record in records:
                found._add(record, settings)
            if as_labels:
                found.kept += records[: _MOST_KEPT - len(found.kept)]
    return found
