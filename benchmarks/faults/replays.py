"""The public scenarios, and Tennessee Eastman again with each fault's examples left out."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.scenario import Scored, baselines, print_table, replay_scenario, scenarios, scenarios_folder, target

FIGURES = ("false_alarm_rate", "detection_rate", "diagnosis_rate")


class Goal(NamedTuple):
    """In per cent."""

    false_alarms: float
    detected: float = 0
    named: float = 0
    alerts_an_episode: float = np.inf


GOALS = {
    ("fault-tep", "fewshot"): Goal(1, 97, 88, 1.5),
    ("fault-tep-unlabelled", "unlabelled"): Goal(1, 97, 0, 1.5),
    ("fault-cranfield", "fewshot"): Goal(3, 55, 50),
    ("fault-cranfield", "unseen"): Goal(10, 55),
    ("fault-secom", "online"): Goal(5),
}
LEAST_ANSWERED, LEAST_UNKNOWN = 0.99, 0.7


def run() -> bool:
    replays = {scenario: replay_scenario(scenario) for scenario in scenarios("fault-")}
    rates, episodes, checks = [], [], []
    for scenario, scored in replays.items():
        for phase, figures in scored.figures.items():
            goal, name = GOALS[scenario.name, phase], f"{scenario.name} {phase}"
            false, detected, named = (100 * figures[figure] for figure in FIGURES)
            ours = f"{false:.1f} / {detected:.1f} / {named:.1f}"
            rates.append((name, ours, *_rival(scenario, phase, goal), round(scored.cpu_seconds)))
            count, caught, delay, alerts, false_alerts = _episodes(scenario, phase, scored)
            episodes.append((name, f"{caught} of {count}", delay, alerts, false_alerts))
            met = false <= goal.false_alarms and detected >= goal.detected and named >= goal.named
            wanted = f"{goal.false_alarms} / {goal.detected} / {goal.named}"
            checks.append((f"{name}: false alarms / detected / named of {wanted} %", ours, met))
            checks.append(
                (f"{name}: 99 % answered", f"{figures['answered']:.1%}", figures["answered"] >= LEAST_ANSWERED)
            )
            if np.isfinite(goal.alerts_an_episode):
                checks.append(
                    (f"{name}: at most 1.5 alerts an episode", f"{alerts:.2f}", alerts <= goal.alerts_an_episode)
                )
    print_table(
        "False alarms / detected / named, %", ("Scenario", "plantwatch", "Baseline", "Its figures", "CPU s"), rates
    )
    print_table("Episodes", ("Scenario", "Caught", "Median delay, rows", "Alerts for each", "False alerts"), episodes)

    reasons = replays[scenarios_folder() / "fault-secom"].predictions.reasons
    share = reasons.map(lambda given: "classifier_no_skill" in given).mean()
    checks.append(
        ("fault-secom: the status says no skill", f"on {share:.0%} of rows", "classifier_no_skill" in reasons.iloc[-1])
    )
    unknown = _left_out(scenarios_folder() / "fault-tep")
    checks.append(
        ("fault-tep: 70 % of a left-out fault's alarms say unknown", f"{unknown:.1%}", unknown >= LEAST_UNKNOWN)
    )
    return all([target(*check) for check in checks])  # noqa: C419 (each must print)


def _rival(scenario: Path, phase: str, goal: Goal) -> tuple[str, str]:
    """The baseline that detects and names most with up to 2.5 times the false alarms allowed, or else the quietest."""
    methods = {method: [100 * phases[phase][f] for f in FIGURES] for method, phases in baselines(scenario).items()}
    best = min(methods, key=lambda m: (max(methods[m][0], 2.5 * goal.false_alarms), -sum(methods[m][1:])))
    return best, " / ".join(f"{figure:.1f}" for figure in methods[best])


def _truth_and_answers(scenario: Path, scored: Scored) -> pd.DataFrame:
    truth = pd.read_csv(scenario / "truth.csv", dtype={"fault": str}).rename(columns={"fault": "truth"})
    return scored.predictions[["time", "alarm", "fault"]].merge(truth, on="time", how="left")


def _episodes(scenario: Path, phase: str, scored: Scored) -> tuple[int, int, float, float, int]:
    """How many there are and are caught, the delay, alerts open during each that is caught, and alerts for none."""
    rows = _truth_and_answers(scenario, scored)
    truth = rows.truth.fillna("normal")
    faulty = rows[(rows.phase == phase) & (truth != "normal")]
    spans = [part for _, part in faulty.groupby((truth != truth.shift()).cumsum())]
    caught = [span for span in spans if span.alarm.eq(True).any()]
    fired = {alert["id"]: alert["time"] for alert in scored.alerts if alert["state"] == "firing"}
    cleared = {alert["id"]: alert["time"] for alert in scored.alerts if alert["state"] == "resolved"}
    last = rows.time.iloc[-1]
    during = [
        {
            name
            for name, time in fired.items()
            if time <= span.time.iloc[-1] and cleared.get(name, last) >= span.time.iloc[0]
        }
        for span in caught
    ]
    normal = set(rows.time[(rows.phase == phase) & (truth == "normal")])
    false = {name for name, time in fired.items() if time in normal}.difference(*during)
    delay = float(np.median([span.alarm.eq(True).argmax() for span in caught])) if caught else np.nan
    return len(spans), len(caught), delay, sum(map(len, during)) / max(len(caught), 1), len(false)


def _left_out(scenario: Path) -> float:
    """The mean over faults. To save time, a replay holds only that fault's test run, and labels come in one batch."""
    process, labels = (pd.read_csv(scenario / name, dtype=str) for name in ("process.csv", "faults.csv"))
    truth = pd.read_csv(scenario / "truth.csv", dtype=str)
    run = (pd.to_datetime(process.time).diff() > pd.Timedelta("12h")).cumsum()
    labels.loc[labels.fault != "normal", "reported"] = labels.reported.max()
    shares = {}
    with tempfile.TemporaryDirectory() as folder:
        files = {"SOURCES__DCS__FILE": f"{folder}/process.csv", "SOURCES__EVENTS__FILE": f"{folder}/faults.csv"}
        for fault, own in truth[truth.fault != "normal"].groupby("fault"):
            wanted = (process.time <= labels.end.max()) | (run == run[process.time == own.time.iloc[0]].item())
            process[wanted].to_csv(files["SOURCES__DCS__FILE"], index=False)
            labels[labels.fault != fault].to_csv(files["SOURCES__EVENTS__FILE"], index=False)
            rows = _truth_and_answers(scenario, replay_scenario(scenario, files))
            said = rows.fault[(rows.truth == fault) & rows.alarm.eq(True)]
            shares[fault] = said.eq("unknown").mean(), said.mode().iloc[0]
    table = [(fault, f"{share:.0%}", name) for fault, (share, name) in shares.items()]
    print_table("Tennessee Eastman, one fault's examples left out", ("Fault", "Says unknown", "Mostly says"), table)
    return float(np.mean([share for share, _ in shares.values()]))
