"""Each figure of the verdict, worked out again from a replay's files and the labels."""

import csv
import json
from datetime import datetime
from statistics import median

import pytest

from plantwatch.connectors.parsing.times import format_time
from plantwatch.daemon.monitors.report import ReplayEvents
from plantwatch.daemon.replay.replay import replay
from plantwatch.daemon.settings.loading import make_config
from plantwatch.models.fault import episodes
from tests.fault.rig import NORMAL, at, begin, label, plant, tables, upset, watch

ROWS = 2400
# Name, first row, and the row after the last or None for a work order.
LABELS = [("leak", 500, 560), ("unseen", 700, 740), ("leak", 900, 960), ("fouling", 1350, None), ("seal", 1700, None)]


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def minute(iso):
    return round((datetime.fromisoformat(iso).timestamp() * 1e6 - at(0)) / 60e6)


def test_each_figure_follows_from_the_output_files_and_the_labels(tmp_path):
    columns = plant(ROWS)
    for fault, start in ("leak", 500), ("leak", 910), ("blockage", 1100), ("fouling", 1280), ("blockage", 2100):
        upset(columns, fault, start, start + 50)
    times = [format_time(at(row)) for row in range(ROWS)]
    write(tmp_path / "dcs.csv", ["time", *columns], zip(times, *columns.values()))
    events = [
        (times[start], times[stop - 1] if stop else "", name) for name, start, stop in [("normal", 0, 400), *LABELS]
    ]
    write(tmp_path / "events.csv", ["time", "end", "fault"], events)
    config = tables() | {"sources": {name: {"file": str(tmp_path / f"{name}.csv")} for name in ("dcs", "events")}}
    (runner,) = replay(make_config(config), tmp_path / "out").engine.runners.values()
    predictions, alerts, rejects = (
        [json.loads(line) for line in (tmp_path / "out" / f"{name}.jsonl").read_text().splitlines()]
        for name in ("predictions", "alerts", "rejected")
    )

    spans = [(minute(opened["time"]), minute(closed["time"])) for opened, closed in zip(alerts[::2], alerts[1::2])]
    lost = {minute(reject["time"]) for reject in rejects if reject["reason"] == "unmatched_work_order"}
    matches, delays = [], []
    for _, start, stop in LABELS:
        if stop:
            matches.append([span for span in spans if span[0] < stop and span[1] >= start])
            delays += [max(span[0] - start, 0) for span in matches[-1][:1]]
        else:
            matches.append([] if start in lost else [span for span in spans if span[0] <= start][-1:])
    caught, false = sum(map(bool, matches)), len(set(spans).difference(*matches))
    answered = [row["alarm"] for row in predictions if row["alarm"] is not None]
    assert (caught, false, len(lost)) == (3, 2, 1)

    verdict = runner.monitor.verdict()
    minutes = minute(predictions[-1]["time"]) - minute(predictions[0]["time"])
    second_leak = {row["fault"] for row in predictions[940:950]}
    assert dict(verdict.figures) == {
        "Alerts": str(len(spans)),
        "Alerts a month": f"{len(spans) * 30 * 1440 / minutes:.1f}",
        "Time in alarm": f"{100 * sum(answered) / len(answered):.0f} %",
        "Labelled faults caught": f"{caught} of {len(LABELS)}",
        "Alerts that match no fault": f"{false} of {len(spans)}",
        "Median delay": f"{median(delays):g} min",
        "Work orders with no alert before them": str(len(lost)),
        "Repeats named": f"{int(second_leak == {'leak'})} of 1",
        "Known faults": str(len({name for name, start, _ in LABELS if start not in lost})),
    }
    assert verdict.summary.startswith("It caught 3 of 5 labelled faults. It raised 5 alerts in 40 h")
    listed = runner.monitor.details().labelled
    assert [(one.fault, one.caught) for one in listed] == [(one[0], bool(own)) for one, own in zip(LABELS, matches)]
    assert [one.delay / 60e6 for one in listed if one.delay is not None] == delays


@pytest.mark.parametrize(("shown", "false", "better"), [(4, 0, True), (0, 0, False), (4, 5, False)])
def test_it_is_endorsed_only_if_it_catches_most_faults_and_most_alerts_are_real(shown, false, better):
    columns, starts = plant(2200), range(500, 1300, 200)
    for start in starts[:shown]:
        upset(columns, "leak", start, start + 30)
    for start in range(1300, 1300 + 170 * false, 170):
        upset(columns, "blockage", start, start + 20)
    verdict = watch(columns, [NORMAL, *(label("leak", start, start + 30) for start in starts)]).monitor.verdict()
    assert (verdict.better, dict(verdict.figures)["Labelled faults caught"]) == (better, f"{shown} of 4")


def test_an_alarm_that_stands_for_half_the_time_is_called_so_and_catches_nothing():
    verdict = watch(upset(plant(1100), "leak", 500, 1100), [NORMAL]).monitor.verdict()
    assert verdict.better is False
    assert "1 alert in 18 h, and was in alarm for 65 % of the time" in verdict.summary
    seen = watch(upset(plant(1100), "leak", 500, 1100), [NORMAL, label("trip", 1000, 1020)])
    assert [one.caught for one in seen.monitor.details().labelled] == [False]


def test_a_replay_lists_episodes_that_the_monitor_has_forgotten_as_they_were_taken(monkeypatch):
    monkeypatch.setattr(episodes, "KEPT_EPISODES", 1)
    seen = begin(upset(upset(plant(800), "leak", 500, 560), "fouling", 700, 750)).until(530, [NORMAL])
    named = seen.tell(label("leak", 500, 530)).monitor.memory.open_alerts["fault"]
    assert len(seen.until().monitor.details().episodes) == 1
    first, _ = seen.monitor.details(ReplayEvents([named], [])).episodes
    assert (first.id, first.fault, first.label) == (named.id, "unknown", "leak")
