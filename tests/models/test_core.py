"""The parts that the three models share."""

import numpy as np
import pytest

from plantwatch.models.conformal import adapted_rate, conformal_bound
from plantwatch.models.durations import DAY, HOUR
from plantwatch.models.retraining import RetrainPolicy, RetrainSchedule
from plantwatch.models.row_history import RowHistory
from plantwatch.models.scoring import MOST_BATCHES, Scorecard
from plantwatch.models.selection import clear_leads, winner
from plantwatch.models.versions import KEPT_MODELS, FitResult, Versions


def test_chance_seldom_gives_a_clear_lead_and_a_real_one_usually_does():
    noise = np.random.default_rng(0).normal(size=(2000, 40))
    assert clear_leads(noise).mean() < 0.04
    assert clear_leads(noise + 0.5).mean() > 0.8


def test_the_default_stays_until_another_is_clearly_better():
    losses = np.random.default_rng(0).exponential(size=(3, 60))
    assert winner(losses) == 0
    assert winner(losses * [[1], [1], [0.3]]) == 2


def test_errors_within_one_span_count_as_one_piece_of_evidence():
    luck = np.repeat(np.random.default_rng(1).normal(0.15, 1, 20), 24)
    by_day, by_hour = Scorecard(("rival",), DAY), Scorecard(("rival",), HOUR)
    for hour, lead in enumerate(luck):
        for card in by_day, by_hour:
            card.add(hour * HOUR, [5, 5 + lead])
    assert (by_day.against_best().standing, by_hour.against_best().standing) == ("level", "ahead")


def test_a_scorecard_keeps_exact_totals_in_bounded_memory_and_takes_a_label_back():
    losses, card = np.random.default_rng(0).exponential(size=(3000, 2)), Scorecard(("rival",))
    for time, each in enumerate(losses):
        card.add(time, each, covered=time % 2)
    card.withdraw(0, losses[0])
    best = card.against_best()
    assert len(card.starts) < MOST_BATCHES
    assert (best.count, card.coverage) == (2999, 1500 / 2999)
    assert (best.error, best.rival_error) == pytest.approx(losses[1:].mean(axis=0))
    assert card.against_best(latest=30).error == pytest.approx(losses[-30:, 0].mean())


def test_conformal_bounds_are_missed_at_the_rate_asked_for():
    scores = np.random.default_rng(0).standard_t(3, size=(20_000, 40))
    scores[:, 29:-1] = np.nan
    assert (scores[:, -1] > conformal_bound(scores[:, :-1], 0.1)).mean() == pytest.approx(0.1, abs=0.01)
    assert np.isnan(conformal_bound(np.full(5, np.nan), 0.1))
    assert adapted_rate(0.1, 0.1, labels=10, misses=5, gain=0.01) == pytest.approx(0.06)


def test_a_fit_is_due_by_age_only_once_both_the_time_and_the_steps_have_passed():
    policy, schedule = RetrainPolicy(), RetrainSchedule(1, max_age=DAY, max_age_steps=30)
    policy.begin(0)
    assert policy.steps_until_due(schedule, 10, HOUR * np.arange(1, 100)) == 30
    assert policy.steps_until_due(schedule, 10, HOUR // 2 * np.arange(1, 100)) == 48
    assert policy.steps_until_due(schedule, 10, HOUR * np.arange(1, 20)) == 0


def test_a_row_history_takes_late_rows_and_new_tags():
    history = RowHistory()
    for time in range(0, 200, 2):
        history.append(np.array([time]), values=np.full((1, 1), time, np.float32))
    history.widen("values", 2)
    history.insert(np.array([3]), values=[[3, 30]])
    history.keep(slice(1, 4))
    np.testing.assert_array_equal(history["values"], [[2, np.nan], [3, 30], [4, np.nan]])


def test_a_version_that_needs_approval_serves_only_once_it_has_it():
    versions = Versions()
    versions.propose(FitResult("first", "It is the first."), 0)
    for time in range(1, KEPT_MODELS + 3):
        candidate = versions.propose(FitResult("later", "It is later."), time, needs_approval=True)
    assert (versions.serving.model, versions.candidate) == ("first", candidate)
    versions.approve(candidate, "B shift", 5)
    assert (versions.serving, versions.candidate, candidate.approved_by) == (candidate, None, "B shift")
