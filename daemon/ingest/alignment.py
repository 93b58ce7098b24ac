"""Align one asset's tags, which come one by one, to rows on a grid."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import SECOND, Record, Rejected
from plantwatch.daemon.ingest.cadence import infer_grid
from plantwatch.daemon.ingest.sample_and_hold import AlignedRow, SampleAndHold
from plantwatch.daemon.settings.source import SourceSettings
from plantwatch.models.stored import stored

LIVE_GRACE = 2 * SECOND  # until a late reading has shown that more is needed
_READINGS_TO_INFER, _LEAST_READINGS = 12, 4  # of the fastest tag
_LEAST_TOLERANCE = 20 * SECOND  # gateways commonly send every ten seconds
_QUIET_STEPS = 10  # with no record at all, that are still taken to mean that nothing changed
_MOST_QUIET_STEPS = 10_000
_WAITING_PER_TAG, _WAITING_BESIDES = 64, 2_000  # readings


def grid_origin(settings: SourceSettings) -> int:
    """A time on the grid of any period: a midnight in the source's standard time."""
    moment = datetime(2024, 1, 1, tzinfo=ZoneInfo(settings.timezone))
    return round((moment + (moment.dst() or timedelta())).timestamp()) * SECOND


def step_end(time: int, period: int, origin: int) -> int:
    """The row whose step, (end - period, end], holds a time."""
    return time + (origin - time) % period


@stored("aligner")
@dataclass
class Aligner:
    period: int | None = None
    origin: int = 0
    closed: int | None = None  # the last row
    open_end: int | None = None  # the next row, once a record for it has been taken in early
    holder: SampleAndHold = field(default_factory=SampleAndHold)
    newest: int = 0
    longest_quiet: int = 0  # in steps
    lateness: int = 0  # the most by which a reading has missed its row
    closed_at: int = 0  # the time that it was taken to be, when a row was last closed for silence
    counts: dict[str, int] = field(default_factory=dict)  # of readings, while the period is unknown

    def add(self, record: Record, settings: SourceSettings, rows: list[AlignedRow]) -> Rejected | None:
        """Take a record, and append the rows that it closes."""
        if self.closed is not None and record.time <= self.closed:
            return self._add_late(record, settings)
        self.holder.add(record)
        is_news, self.newest = record.time > self.newest, max(self.newest, record.time)
        crowded = (
            self.holder.waiting_readings > _WAITING_PER_TAG * len(self.holder.tags or self.counts) + _WAITING_BESIDES
        )
        if self.period is None:
            for tag in record.values:
                self.counts[tag] = self.counts.get(tag, 0) + 1
            enough = is_news and max(map(self.counts.__getitem__, record.values), default=0) > _READINGS_TO_INFER
            if not ((enough or crowded) and self._infer(settings, crowded)):
                return None
        if is_news or crowded:
            self._close_before(self.newest - self._tolerance(settings), settings, rows)
        if crowded:
            self._make_room(settings, rows)
        return None

    def close(self, now: int, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        """Live, with nothing unread: close the rows whose grace has passed. With no row it changes nothing."""
        if self.period is None:
            # The first rows wait for the period, but a slow feed's must not wait for a dozen scans.
            quiet = now - self.newest - self._live_grace(settings)
            grid = infer_grid(self._times_by_tag()) if quiet > SECOND else None
            if grid is None or (max(self.counts.values()) < _LEAST_READINGS and quiet <= 3 * grid[0]):
                return
            if self.holder.waiting[0].time + grid[0] > self.newest + quiet:
                return
            self._infer(settings, True)
        count = len(rows)
        self._close_before(now - self._live_grace(settings), settings, rows)
        if len(rows) > count:
            self.closed_at = now

    def finish(self, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        if self.period is None and self.holder.waiting and not self._infer(settings, False):
            rows.append(self.holder.row(self.newest, self.newest, False, settings.max_age))  # a lone scan has no period
            self.closed = self.newest
        if self.period is not None:
            self._close_before(self.newest + self.period, settings, rows)

    def _live_grace(self, settings: SourceSettings) -> int:
        return LIVE_GRACE + self.lateness if settings.grace is None else settings.grace

    def _tolerance(self, settings: SourceSettings) -> int:
        """How far behind the newest record another may be, and still count."""
        assert self.period is not None
        return max(3 * self.period, _LEAST_TOLERANCE) if settings.grace is None else settings.grace

    def _times_by_tag(self) -> list[list[int]]:
        times: dict[str, list[int]] = {}
        for record in self.holder.waiting:
            for tag in record.values:
                times.setdefault(tag, []).append(record.time)
        return list(times.values())

    def _infer(self, settings: SourceSettings, must: bool) -> bool:
        times = self._times_by_tag()
        grid = infer_grid(times)
        if grid is None and not must:
            return False
        self.period, origin = grid or (SECOND, None)
        self.origin, self.counts = grid_origin(settings) if origin is None else origin, {}
        return True

    def _next_end(self) -> int | None:
        """The next row that has a record."""
        assert self.period is not None
        if self.open_end is not None or not self.holder.waiting:
            return self.open_end
        return step_end(self.holder.waiting[0].time, self.period, self.origin)

    def _close_before(self, limit: int, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        while (end := self._next_end()) is not None and end < limit:
            self._open(end, settings, rows)
            self._close(end, settings, rows)
            self.open_end = None

    def _open(self, end: int, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        """Deal with the steps before `end` that have no record: nothing changed in them, or the feed was down."""
        assert self.period is not None
        if self.open_end is None and self.closed is not None and end - self.closed > self.period:
            quiet = range(step_end(self.closed + 1, self.period, self.origin), end, self.period)
            if settings.max_age is not None:
                quiet = quiet[: min(settings.max_age // self.period, _MOST_QUIET_STEPS)]
            elif len(quiet) <= min(max(_QUIET_STEPS, 4 * self.longest_quiet), _MOST_QUIET_STEPS // 10):
                quiet = quiet[:0] if self._polls_every_step() else quiet
                self.longest_quiet = max(self.longest_quiet, len(quiet))
            else:
                quiet = quiet[:0]
            for time in quiet:
                self._close(time, settings, rows)
        self.open_end = end

    def _polls_every_step(self) -> bool:
        assert self.period is not None
        return any(tag.is_polled and tag.longest_repeat < 2 * self.period for tag in self.holder.tags.values())

    def _close(self, end: int, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        assert self.period is not None
        rows.append(self.holder.row(end - self.period, end, settings.aggregate == "mean", settings.max_age))
        self.closed = end

    def _make_room(self, settings: SourceSettings, rows: list[AlignedRow]) -> None:
        """With fast tags and long steps, sum up the older half of what waits, rather than keep it all."""
        assert self.period is not None
        if not self.holder.waiting:
            return
        middle = self.holder.waiting[len(self.holder.waiting) // 2].time
        self._close_before(middle, settings, rows)
        end = step_end(middle, self.period, self.origin)
        self._open(end, settings, rows)
        self.holder.take_until(middle, end - self.period, settings.max_age)

    def _add_late(self, record: Record, settings: SourceSettings) -> Rejected | None:
        """A late reading rewrites no row, but a tag that is sent on change must be held at it from now on."""
        assert self.closed is not None
        held = self.holder.tags
        unseen = [
            name
            for name, value in record.values.items()
            if name not in held or held[name].time != record.time or held[name].value != value
        ]
        if not unseen:  # sent twice, as some gateways do with every unchanged tag
            return None
        newer = [name for name in unseen if name not in held or held[name].time <= record.time]
        if newer and self.period is not None:
            missed_by = max(self.newest, self.closed_at) - step_end(record.time, self.period, self.origin)
            if missed_by <= self._tolerance(settings):
                self.lateness = max(self.lateness, missed_by)
        self.holder.take(record, self.closed, settings.max_age)
        use = "it is held for later rows" if newer else "a later reading has replaced it"
        return Rejected("late", f"the rows up to {format_time(self.closed)} were already closed; {use}")
