"""How a fault monitor's alerts compare with the faults that people reported."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from plantwatch.daemon.monitors.report import Verdict
from plantwatch.daemon.monitors.wording import counted, percent, spoken_duration
from plantwatch.models.arrays import Ints, Mask
from plantwatch.models.durations import DAY
from plantwatch.models.fault.fitted import FittedFaults
from plantwatch.models.fault.ledger import Ledger, ReportedFault
from plantwatch.models.fault.outcomes import LEAST_JUDGED
from plantwatch.models.fault.state import FaultState

MONTH = 30 * DAY
LEAST_FAULTS = 3  # that a verdict needs
MOST_IN_ALARM = 0.2  # of the time, outside the labelled faults; nobody heeds an alarm that is on for longer


@dataclass(frozen=True)
class AlertRecord:
    """The ledger's faults set against its alerts. An alert matches a fault if it is open at some time during it."""

    faults: list[ReportedFault]
    caught: Mask  # [fault]: by an alert that opened during it, or no longer before it than it lasted
    delays: Ints  # [fault]: from its start to that alert
    alerts: int
    unmatched_alerts: int
    span: int
    idle_alert_share: float  # of the time outside the faults, with an alert open
    by_chance: float  # how many faults as many alerts at random times would have caught


def alert_record(ledger: Ledger, now: int) -> AlertRecord:
    faults = sorted(ledger.faults, key=lambda fault: fault.start)
    starts, ends, matched = np.array([(one.start, one.end, one.matched) for one in faults], np.int64).reshape(-1, 3).T
    spans = [(opened, now if cleared is None else cleared) for opened, cleared in ledger.alerts]
    opened, cleared = np.array(spans, np.int64).reshape(-1, 2).T
    # Alerts follow one another, so those of a fault are a range.
    firsts, stops = cleared.searchsorted(starts), opened.searchsorted(ends, "right") * matched
    fresh = np.maximum(firsts, opened.searchsorted(2 * starts - ends))
    delays = np.maximum(np.append(opened, now)[fresh] - starts, 0)
    explained = np.zeros(len(opened), bool)
    for first, stop in zip(firsts.tolist(), stops.tolist()):
        explained[first:stop] = True

    span = now - (now if ledger.since is None else ledger.since)
    idle = max(span - int((ends - starts).sum()), 1)
    share = min(float((cleared - opened)[~explained].sum()) / idle, 1)
    unmatched = int((~explained).sum())
    by_chance = float((1 - (1 - share) * np.exp(-unmatched * (ends - starts) / idle)).sum())
    return AlertRecord(faults, fresh < stops, delays, len(opened), unmatched, span, share, by_chance)


def verdict(state: FaultState, model: FittedFaults | None, now: int) -> Verdict:
    ledger, tally = state.ledger, state.outcomes.tally
    if model is None and not ledger.rows:
        advice = "Give it more rows, with tags that change, or label a stretch of 40 rows or more as normal."
        return Verdict(None, "It has not yet learned what is normal.", (advice,))
    record, in_alarm = alert_record(ledger, now), ledger.alarm_rows / max(ledger.rows, 1)
    faults, caught = len(record.faults), int(record.caught.sum())
    lost_orders = sum(not fault.matched for fault in record.faults)

    figures = [("Alerts", str(record.alerts)), ("Time in alarm", percent(in_alarm))]
    if record.span >= DAY:
        figures.insert(1, ("Alerts a month", f"{record.alerts * MONTH / record.span:,.1f}"))
    summary = f"It raised {counted(record.alerts, 'alert')} in {spoken_duration(record.span)}"
    summary += f", and was in alarm for {percent(in_alarm)} of the time."
    if faults:
        summary = f"It caught {caught} of {counted(faults, 'labelled fault')}. {summary}"
        if record.alerts:
            summary += f" Of the alerts, {record.unmatched_alerts} matched no labelled fault."
        figures.append(("Labelled faults caught", f"{caught} of {faults}"))
        figures.append(("Alerts that match no fault", f"{record.unmatched_alerts} of {record.alerts}"))
    else:
        summary += " No fault has been labelled, so there is no telling how many it would catch."
    if (timed := record.caught & np.array([not fault.work_order for fault in record.faults], bool)).any():
        figures.append(("Median delay", spoken_duration(int(np.median(record.delays[timed])))))
    if lost_orders:
        figures.append(("Work orders with no alert before them", str(lost_orders)))
    if tally.repeats:
        figures.append(("Repeats named", f"{tally.named} of {tally.repeats}"))
        summary += f" It named {tally.named} of {counted(tally.repeats, 'repeat')} of a known fault"
        summary += ", which is no better than chance." if tally.skill is False else "."
    figures.append(("Known faults", str(len(model.namer.names) if model and model.namer else 0)))

    known = state.buffer.faults()
    better = _is_useful(record)
    advice_if = {
        "Label a stretch of normal operation that covers each operating point.": not state.vouched_rows,
        "Name its episodes or mark them false, with `plantwatch label`, so that it learns from them.": (
            record.unmatched_alerts or not known
        ),
        f"Names can be judged once known faults have come again {LEAST_JUDGED} times.": known and tally.skill is None,
        "These tags may not show the labelled faults: add others, or check the labels' times.": (
            tally.skill is False or (better is False and 2 * caught < faults)
        ),
    }
    return Verdict(better, summary, tuple(text for text, applies in advice_if.items() if applies), tuple(figures))


def _is_useful(record: AlertRecord) -> bool | None:
    """True if it catches most faults, clearly more than chance would, and most of its alerts are real."""
    faults, caught = len(record.faults), int(record.caught.sum())
    if record.idle_alert_share > MOST_IN_ALARM:
        return False
    if faults < LEAST_FAULTS:
        return None
    beats_chance = caught > record.by_chance + 1.64 * sqrt(record.by_chance)
    return beats_chance and 2 * caught > faults and 2 * record.unmatched_alerts < record.alerts
