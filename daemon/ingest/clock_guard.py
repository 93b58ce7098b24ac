"""Keep a wrongly dated record from moving the clock.

Rows only go forward, so one record from the future would make every true one late. A record that leaps ahead is held
until those after it show whether the plant has leapt too, as after a shutdown, or that record alone.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import DAY, HOUR, MINUTE, Record, Rejected
from plantwatch.models.stored import stored

YEAR = 365 * DAY
LEAP = MINUTE  # a smaller step forward is taken on trust
WITNESSES = 2  # records that must contradict a leap
WITNESSES_FOR_YEARS = 200  # records that must go along with a leap of years; one scan may be many messages
OVERTAKEN_SCANS = 4
MAX_ASSETS = 100_000  # far past the cap on assets, which refuses the rest anyway

Refusals: TypeAlias = list[tuple[Record, Rejected]]


def absurd(record: Record, why: str) -> tuple[Record, Rejected]:
    return record, Rejected("absurd_time", f"it is dated {format_time(record.time)}, {why}")


@stored("clock_guard")
@dataclass
class ClockGuard:
    """For one partition or file. Assets are judged apart, since each may have a clock of its own."""

    clocks: dict[str | None, int] = field(default_factory=dict)
    held: dict[str | None, list[Record]] = field(default_factory=dict)  # a suspect, then the records after it
    steps: dict[str | None, int] = field(default_factory=dict)  # the last step forward that was judged
    self_dated: bool = False  # whether records here carry times of their own, rather than going by Kafka's

    def admit(self, records: list[Record], passed: list[Record], refused: Refusals) -> None:
        clocks, held = self.clocks, self.held
        for record in records:
            clock = clocks.get(record.asset)
            if clock is not None and 0 <= record.time - clock <= LEAP and record.asset not in held:
                clocks[record.asset] = record.time
                passed.append(record)
            elif clock is None and len(clocks) + len(held) >= MAX_ASSETS:
                passed.append(record)
            else:
                held.setdefault(record.asset, []).append(record)
                self._settle(record.asset, passed, refused, ended=False)

    def release(self, passed: list[Record], refused: Refusals, for_good: bool) -> None:
        """With nothing more to read, now or `for_good`, decide what can be decided without witnesses."""
        for asset in list(self.held):
            self._settle(asset, passed, refused, ended=True, for_good=for_good)

    def _settle(
        self, asset: str | None, passed: list[Record], refused: Refusals, ended: bool, for_good: bool = False
    ) -> None:
        waiting = self.held[asset]
        while waiting:
            clock = self.clocks.get(asset)
            undated = waiting[0].time == waiting[0].stamp
            # One that has lost its time would leap to the present, past all the history that is still to come.
            trusted = for_good or (ended and not (undated and self.self_dated))
            verdict = _judge_first(waiting, ended) if clock is None else _judge(waiting, clock, trusted, for_good)
            # Tags that come one by one may overtake each other by a few scans, however slow the scans are.
            leap = 0 if clock is None else waiting[0].time - clock
            if not waiting[0].whole and 0 < leap <= min(OVERTAKEN_SCANS * self.steps.get(asset, LEAP), 6 * HOUR):
                verdict = True
            if verdict is None:
                return
            record = waiting.pop(0)
            if verdict is True:
                self.clocks[asset] = record.time if clock is None else max(clock, record.time)
                if leap > 0:
                    self.steps[asset] = max(leap, LEAP)
                self.self_dated = not undated
                passed.append(record)
            else:
                refused.append(absurd(record, str(verdict)))
        del self.held[asset]


def _judge_first(waiting: list[Record], ended: bool) -> bool | str | None:
    """True to accept an asset's first record, a reason to refuse it, or None to wait for more."""
    record, witnesses = waiting[0], waiting[1 : 1 + WITNESSES]
    if record.stamp is not None and record.time > record.stamp + YEAR:
        return "years after it was sent"
    if any(abs(witness.time - record.time) < YEAR for witness in witnesses):
        return True
    if len(witnesses) == WITNESSES:
        return "years away from the records after it"
    return True if ended else None


def _judge(waiting: list[Record], clock: int, ended: bool, for_good: bool) -> bool | str | None:
    """The same for a later record."""
    record = waiting[0]
    leap = record.time - clock
    if leap < -YEAR:
        return f"years before the record before it ({format_time(clock)})"
    if leap <= LEAP:
        return True
    if record.stamp is not None and leap > DAY and record.time > record.stamp + DAY:
        return f"long after it was sent ({format_time(record.stamp)})"
    contradicted = f"far ahead of the records around it ({format_time(clock)})" if len(waiting) > WITNESSES else ""
    behind = [witness.time < clock + leap // 2 for witness in waiting[1:]]
    if leap <= YEAR:
        if not all(behind[:WITNESSES]):
            return True
        return contradicted or (True if ended else None)
    if sum(behind) >= WITNESSES:
        return contradicted
    if len(behind) >= WITNESSES_FOR_YEARS or (ended and behind.count(False) >= WITNESSES):
        return True
    return f"years after the record before it ({format_time(clock)})" if for_good else None
