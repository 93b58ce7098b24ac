"""Sampling when the sensor asks, beside the scenarios' own schedules, where the truth is known on nearly every row."""

from collections import deque
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.scenario import Scored, print_table, scorer, target
from plantwatch.models.arrays import Floats, Ints
from plantwatch.models.durations import DAY
from plantwatch.models.online import LabelError
from plantwatch.models.rows import Rows
from plantwatch.models.soft.lab_results import LabReport
from plantwatch.models.soft.options import SoftOptions
from plantwatch.models.soft.sensor import SoftSensorModel

_KNOWN = 0.7  # of the rows must have a true value


def sampling_on_request(clean: dict[Path, Scored]) -> bool:
    rows, ratios = [], []
    for scenario, scheduled in clean.items():
        if len(pd.read_csv(scenario / "truth.csv")) < _KNOWN * len(scheduled.predictions):
            continue
        figures, asked, planned = on_request(scenario)
        own = [figures[phase]["rmse"] / scheduled.figures[phase]["rmse"] for phase in figures]
        ratios.append(geometric_mean(own))
        rows.append((scenario.name, planned, asked, *own, ratios[-1]))
    print_table(
        "RMSE on request, to on schedule", ("Scenario", "Results", "On request", "small", "steady", "Both"), rows
    )
    mean = geometric_mean(ratios)
    return target("sampling on request gives at most 0.93 of the RMSE", f"{mean:.3f}", mean <= 0.93)


def on_request(scenario: Path) -> tuple[dict[str, dict[str, float]], int, int]:
    """The scorer's figures, the results that it had, and those of the schedule, which it never exceeds.

    Until the truth begins, results come on schedule. From then on the lab draws a sample at the row of each request,
    or the next that has a true value, and reports it as late as ever.
    """
    process, lab, answers = (pd.read_csv(scenario / f"{name}.csv") for name in ("process", "lab", "truth"))
    times, drawn, reported = _micros(process.time), _micros(lab.time), _micros(lab.reported)
    truth = pd.Series(answers.value.to_numpy(), _micros(answers.time)).reindex(times).to_numpy()
    start, delay = times[np.flatnonzero(~np.isnan(truth))[0]], int(np.median(reported - drawn))
    pending = deque(each for each in zip(reported, drawn, lab.iloc[:, -1]) if each[1] < start)
    count, budget = len(pending), (len(lab) - len(pending)) * DAY / (times[-1] - start)
    model = SoftSensorModel(SoftOptions(samples_per_day=float(budget)))
    rows = Rows(times, tuple(process.columns[1:]), process.iloc[:, 1:].to_numpy(float), int(np.median(np.diff(times))))
    values: list[Floats] = []
    was_asking = wanted = False
    for row, time in enumerate(times.tolist()):
        while pending and pending[0][0] <= time:
            with suppress(LabelError):
                model.learn(LabReport(int((result := pending.popleft())[1]), float(result[2])))
        (answer,) = model.run(rows[row : row + 1])
        values.append(answer.columns["value"][0])
        asking = answer.columns["sample_now"][0]
        wanted, was_asking = wanted or (asking and not was_asking and time >= start), asking
        if wanted and not np.isnan(truth[row]) and count < len(lab):
            pending.append((time + delay, time, truth[row]))
            wanted, count = False, count + 1
    return scorer().score(scenario, pd.DataFrame({"time": process.time, "value": values})), count, len(lab)


def _micros(times: pd.Series) -> Ints:
    return pd.DatetimeIndex(scorer().utc(times)).as_unit("us").asi8
