"""What calls for an alert: a frozen meter, a limit in reach, and a new billing peak."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plantwatch.models.arrays import Floats, Ints, Mask
from plantwatch.models.forecast.chance import CrossingChance
from plantwatch.models.forecast.demand import Tariff
from plantwatch.models.forecast.forecaster import Issued
from plantwatch.models.forecast.options import ForecastOptions
from plantwatch.models.forecast.peaks import Exposure, Shedding, Threat, Watch
from plantwatch.models.forecast.plan import Plan
from plantwatch.models.forecast.screening import ReadingQuality
from plantwatch.models.forecast.state import ForecastState

FROZEN, LIMIT, DEMAND = "frozen_meter", "limit", "demand_peak"
CHANCE_FIELDS = {LIMIT: "limit_chance", DEMAND: "demand_peak_chance"}
_HOLD = 0.25  # of `warn_above`: the chance down to which an open alert stays open


class Cleared(NamedTuple):
    """The trouble of this kind is over."""

    kind: str
    time: int
    came_to_nothing: bool = False  # it was a warning, and no crossing followed


class Stuck(NamedTuple):
    """The meter's value has not changed for too long."""

    time: int
    since: int
    dead: bool  # it reads nothing at all


class PeakAlert(NamedTuple):
    """An open alert for a limit or a billing peak, as it stands at `time`."""

    kind: str
    time: int
    threat: Threat
    opened: int
    crossed: int | None


Finding = Cleared | Stuck | PeakAlert


def watched_kinds(options: ForecastOptions) -> list[str]:
    return [kind for kind, wanted in ((LIMIT, options.limit), (DEMAND, options.demand)) if wanted is not None]


@dataclass
class SlotWatcher:
    """Looks at new slots at `times`, which the rows at `row_times` closed. `middles` is as in `SlotGrid`."""

    options: ForecastOptions
    state: ForecastState
    plan: Plan
    middles: Callable[[Ints], Ints]
    issued: Issued
    times: Ints
    row_times: Ints

    def look(self) -> tuple[list[Finding], dict[str, Floats]]:
        """The findings in order of time, and by kind of alert each slot's chance of a crossing."""
        options, state, kinds = self.options, self.state, watched_kinds(self.options)
        found: list[Finding] = [Cleared(kind, int(self.row_times[0])) for kind in state.watches if kind not in kinds]
        state.watches = {kind: state.watches.get(kind) or Watch() for kind in kinds}
        found += self._frozen()
        chances, measured = {}, self.issued.measured
        if options.limit is not None:
            limits = np.full(len(measured), options.limit)
            chances[LIMIT] = self._watch(LIMIT, Exposure(measured, limits, limits, self._coming()), found)
        if demand := options.demand:
            points = self.plan.points[self.plan.watched]
            spanned = self.times[0] + self.plan.step * np.arange(len(measured) + points[-1])
            tariff = Tariff.of(demand, options.calendar, self.middles(spanned))
            exposure = state.demand.exposure(tariff, measured, points, self._coming(), demand.floor)
            chances[DEMAND] = self._watch(DEMAND, exposure, found, tariff)
        return sorted(found, key=lambda finding: finding.time), chances

    def _frozen(self) -> Iterator[Finding]:
        issued, state = self.issued, self.state
        for slot, quality in enumerate(issued.quality.tolist()):
            if quality == ReadingQuality.FROZEN and not state.frozen:
                state.frozen, since = True, int(self.times[slot] - issued.stuck[slot] * self.plan.step)
                yield Stuck(int(self.row_times[slot]), since, bool(issued.dead[slot]))
            elif quality == ReadingQuality.GOOD and state.frozen:
                state.frozen = False
                yield Cleared(FROZEN, int(self.row_times[slot]))

    def _coming(self) -> Floats:
        return self.issued.curves[:, ::2][..., self.plan.watched]

    def _watch(self, kind: str, exposure: Exposure, found: list[Finding], tariff: Tariff | None = None) -> Floats:
        issued, plan, watch = self.issued, self.plan, self.state.watches[kind]
        window = int(plan.points[plan.watched[-1]])
        if watch.chance is None or (watch.chance.per_day, watch.chance.window) != (plan.per_day, window):
            watch.chance = CrossingChance(plan.per_day, window)
        vague = issued.naive[:, plan.leads <= window].any(axis=1) | (issued.readings < plan.per_day)
        vague |= issued.age > window  # with the meter gone, a warning would rest on the band's width alone
        coming = np.where(vague[:, None, None], np.nan, exposure.coming)
        signs = watch.chance.take(exposure.levels, coming, exposure.next_thresholds)
        chances = watch.chance.of(signs, exposure.next_thresholds[:, None])[:, 0]
        chances[~vague & np.isnan(coming[:, 0]).all(axis=1)] = 0  # nothing that is charged lies ahead
        watch.latest_chance = float(chances[-1])
        opens, holds = self._in_sight(coming, exposure.next_thresholds, chances)

        # Nothing was forecast during a gap, whose slots are all closed by the row after it.
        current = np.append(self.row_times[1:] != self.row_times[:-1], True)
        lag = plan.step if self.options.interval_stamp else 0
        columns = self.row_times, exposure.levels, exposure.thresholds, current & opens, current & holds, current
        for slot, (time, level, threshold, opening, holding, now) in enumerate(zip(*(c.tolist() for c in columns))):
            if tariff and level == level and (period := self.state.demand.periods.get(int(tariff.periods[slot]))):
                period.enter(int(tariff.intervals[slot]), level, watch.level_if_shed(level))
            over, was_open = level > threshold, watch.opened is not None
            if not (now or over):
                continue
            in_sight = holding if was_open else opening
            if not watch.update(time, over, in_sight, lag):
                found += [Cleared(kind, time, watch.crossed is None)] * was_open
            elif over or in_sight:
                if over:
                    watch.passed = threshold if math.isnan(watch.passed) else watch.passed
                    watch.highest = watch.highest if level <= watch.highest else level
                ahead = float(exposure.next_thresholds[slot])
                threat = self._threat(watch, slot, ahead, coming[slot, 1], signs[slot], float(chances[slot]), in_sight)
                if not was_open and not over and threat.shedding:
                    watch.warned_of, watch.asked = threat.threshold, threat.shedding.amount
                assert watch.opened is not None
                found.append(PeakAlert(kind, time, threat, watch.opened, watch.crossed))
        return chances

    def _in_sight(self, coming: Floats, thresholds: Floats, chances: Floats) -> tuple[Mask, Mask]:
        """Where a crossing is near enough to open an alert, and to keep one open."""
        if self.options.alert_on == "chance":
            return chances >= self.options.warn_above, chances >= _HOLD * self.options.warn_above
        crossing = (coming[:, int(self.options.alert_on == "high")] > thresholds[:, None]).sum(axis=1) > 0
        return crossing, crossing

    def _threat(
        self, watch: Watch, slot: int, threshold: float, highs: Floats, signs: Floats, chance: float, in_sight: bool
    ) -> Threat:
        assert watch.chance
        shedding, peak, expected = None, math.nan, int(self.row_times[slot])
        if in_sight:
            # The upper band gives the peak its shape, and the chance model its height.
            peak, enough = watch.chance.heights(signs, threshold)
            step, points = self.plan.step, self.plan.points[self.plan.watched]
            times, below_top = self.times[slot] + step * points, np.nanmax(highs) - highs
            stretch = times[below_top < enough - threshold]
            expected = int(times[below_top < peak - threshold][0])
            start = int(stretch[0]) - (0 if self.options.interval_stamp == "start" else step)
            end = int(stretch[-1]) + (0 if self.options.interval_stamp == "end" else step)
            shedding = Shedding(float(f"{enough - threshold:.3g}"), start, end)
            if self.options.alert_on != "chance":
                curve = self._coming()[slot, int(self.options.alert_on == "high")]
                above = (curve > threshold) & (highs == highs)
                peak, expected = (
                    float(curve[highs == highs].max()),
                    int(times[above.argmax()]) if above.any() else expected,
                )
        if watch.crossed is not None:
            return Threat(watch.passed, watch.highest, watch.crossed, chance, shedding)
        return Threat(threshold, peak, expected, chance, shedding)
