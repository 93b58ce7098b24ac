import doctest

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from plantwatch.models import WSMOTE
from plantwatch.models.samplers import wsmote
from plantwatch.models.samplers.smote import SMOTE

both = pytest.mark.parametrize("sampler", [SMOTE, WSMOTE])


def clouds(*sizes, apart=8.0):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(y), 2)) + apart * y[:, None], y


@parametrize_with_checks([WSMOTE(), SMOTE()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_documented_example():
    assert doctest.testmod(wsmote) == (0, 2)


@both
def test_classes_balance_with_rows_between_two_of_their_own(sampler):
    x, y = clouds(60, 6, 12)
    rows, labels = sampler(random_state=0).fit_resample(x, y)
    assert np.bincount(labels).tolist() == [60, 60, 60]
    assert np.array_equal(rows[: len(x)], x)
    for row, label in zip(rows[len(x) :], labels[len(x) :]):
        own = x[y == label]
        reach, apart = np.linalg.norm(own - row, axis=1), np.linalg.norm(own[:, None] - own, axis=2)
        assert np.isclose(reach[:, None] + reach, apart).any()


@both
def test_the_seed_decides_and_the_input_is_untouched(sampler):
    x, y = clouds(30, 5)
    first, again, other = (sampler(random_state=seed).fit_resample(x, y)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.array_equal(x, clouds(30, 5)[0])


@both
@pytest.mark.parametrize("sizes", [(20, 1), (20, 2), (1, 1), (1,), (9,), (2, 1, 20)])
def test_tiny_classes_never_fail(sampler, sizes):
    _, labels = sampler(random_state=0).fit_resample(*clouds(*sizes))
    assert np.bincount(labels).tolist() == [max(sizes) if size > 1 else 1 for size in sizes]


def test_isolated_rows_seed_nothing_if_rare_and_are_dropped_if_common():
    common = [*np.linspace(0, 3, 30), 10.15]
    rare = [10.0, 10.1, 10.2, 10.3, 1.55]
    rows, labels = WSMOTE(random_state=0).fit_resample(np.c_[common + rare], ["ok"] * 31 + ["leak"] * 5)
    assert rows[labels == "ok"].max() == 3
    assert rows[(labels == "leak") & (rows[:, 0] < 10)].tolist() == [[1.55]]
    assert (labels == "leak").sum() == 30


def test_a_border_row_goes_only_towards_the_nearest_of_its_class():
    # Each rare row has its twin, a common row and a row of the other pair as neighbours.
    rare, common = [0.0, 0.1, 1.0, 1.1], [0.5, *np.linspace(20, 30, 60)]
    x, y = np.c_[rare + common], [1] * 4 + [0] * 61

    def between_the_pairs(sampler):
        rows, labels = sampler.fit_resample(x, y)
        return ((labels == 1) & (rows[:, 0] > 0.1) & (rows[:, 0] < 1)).sum()

    assert between_the_pairs(WSMOTE(random_state=0)) == 0
    assert between_the_pairs(SMOTE(3, random_state=0)) > 0


def test_a_medium_class_is_not_enlarged():
    _, labels = WSMOTE(small_share=0.5, random_state=0).fit_resample(*clouds(40, 25, 8))
    assert np.bincount(labels).tolist() == [40, 25, 40]


def test_frames_come_back_as_frames():
    x, y = clouds(20, 5)
    frame = pd.DataFrame(x, columns=["flow", "level"], index=range(100, 125))
    faults = pd.Series(np.array(["ok", "leak"])[y], name="fault", index=frame.index, dtype="category")
    rows, labels = WSMOTE(random_state=0).fit_resample(frame, faults)
    assert list(rows.columns) == ["flow", "level"]
    assert (labels.name, labels.dtype) == ("fault", faults.dtype)
    assert labels.index.equals(rows.index)
    assert labels.value_counts().to_dict() == {"ok": 20, "leak": 20}


def test_in_a_pipeline_it_helps_the_rare_class():
    x, y = clouds(400, 30, apart=1.5)
    plain, sampled = (
        cross_val_score(make_pipeline(StandardScaler(), *steps, LogisticRegression()), x, y, scoring="recall").mean()
        for steps in ([], [WSMOTE(random_state=0)])
    )
    assert sampled > plain + 0.15


@pytest.mark.parametrize("settings", [{"k_neighbors": 0}, {"small_share": 0}, {"small_share": 1.5}])
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        WSMOTE(**settings).fit_resample(*clouds(9, 3))
