"""Faults that develop gradually, on a tag whose level says nothing."""

import numpy as np
import pytest

from plantwatch.connectors.records import MINUTE
from plantwatch.models.fault.detection.trends import block_means
from plantwatch.models.fault.model import FaultModel
from plantwatch.models.fault.options import FaultOptions
from plantwatch.models.rows import Rows
from tests.fault.rig import LOADINGS, plant, watch

ONSET = 2600


def with_set_point(rows=3000):
    """`lone` is a controlled flow, whose set point moved often at first."""
    columns = plant(rows)
    columns["lone"][:240] += np.repeat([0, 6, -6, 3, -3, 6, -6, 0], 30)
    return columns


def ramp(size, rows, total=3000):
    return np.interp(np.arange(total), (ONSET, ONSET + rows), (0, size))


@pytest.mark.parametrize(("rows", "caught_by"), [(120, 64), (360, 168)])
def test_a_ramp_within_the_usual_range_is_caught_and_a_step_as_large_is_not(rows, caught_by):
    ramped, stepped = with_set_point(), with_set_point()
    ramped["lone"] += ramp(5, rows)
    stepped["lone"] += ramp(5, 1)
    seen = watch(ramped, labels=())
    assert seen.alarms[ONSET + caught_by : ONSET + rows].all()
    assert {tags[0] for tags in seen["tags"][ONSET + caught_by : ONSET + rows]} == {"lone"}
    assert ONSET < seen.firings[-1] <= ONSET + caught_by
    assert not watch(stepped, labels=()).alarms[ONSET:].any()


def test_a_ramp_in_load_that_the_tags_follow_together_is_no_trend():
    columns = with_set_point()
    for tag, (loading, _) in LOADINGS.items():
        columns[tag] += loading * ramp(5, 120)
    assert not watch(columns, labels=()).alarms[ONSET:].any()


def test_a_tag_that_ramps_every_day_may_do_so_again():
    columns = plant(3000)
    columns["lone"] += 5 * np.abs(np.arange(3000) % 240 / 120 - 1)
    assert not watch(columns, labels=()).alarms[1000:].any()


def test_trends_do_not_depend_on_how_rows_are_batched():
    columns = with_set_point(2850)
    columns["lone"] += ramp(5, 120, 2850)
    rows = Rows(MINUTE * np.arange(2850), tuple(columns), np.column_stack(list(columns.values())), MINUTE)
    scores = []
    for size in (250, 1, 11):
        model = FaultModel(FaultOptions())
        list(model.run(rows[:ONSET]))
        parts = (answers for start in range(ONSET, 2850, size) for answers in model.run(rows[start : start + size]))
        scores.append(np.concatenate([answers.columns["score"] for answers in parts]))
    assert scores[0].max() > 1
    assert np.allclose(scores[1:], scores[0])


def test_a_block_with_a_gap_has_no_mean_but_one_with_a_missing_reading_has():
    serials = np.delete(np.arange(24), 10)
    values = np.column_stack([serials, np.where(serials == 0, np.nan, serials)])
    assert np.array_equal(block_means(serials, values, 0, 3), [[3.5, 4], [np.nan] * 2, [19.5] * 2], equal_nan=True)
