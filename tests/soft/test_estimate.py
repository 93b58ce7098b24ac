"""`plantwatch estimate`."""

import csv
import io

import numpy as np
import pytest
from click.testing import CliRunner

from plantwatch.daemon.cli import cli
from plantwatch.models.tables import teacher
from plantwatch.models.tables.estimation import estimate
from plantwatch.models.tables.methods import Method

SIZES = [(40, 3), (310, 9), (75, 28), (150, 5), (220, 41), (22, 14), (96, 12), (180, 20)]
LINEAR = ("--model", "linear", "--augment", "none")


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(teacher, "_SETTLING", 15)
    monkeypatch.setattr(teacher, "_STEPS", 25)


def cost(capacity, length):
    return 90 * capacity**0.6 * length**0.3


def projects(growth=1.0):
    rows = [[f"P{i}", 2016 + i, *size, round(cost(*size) * growth**i, 2)] for i, size in enumerate(SIZES)]
    rows[-1][-1] = ""
    return [["name", "year", "capacity", "length", "cost"], *rows]


@pytest.fixture
def run(tmp_path):
    def run(rows, *options, text=None, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_text(text or "".join(",".join(map(str, row)) + "\n" for row in rows), encoding=encoding)
        result = CliRunner().invoke(cli, ["estimate", str(path), "--target", "Cost", *options], catch_exceptions=False)
        return list(csv.DictReader(io.StringIO(result.stdout))), result

    return run


def test_seven_rows_of_a_power_law_give_the_eighth(run):
    rows, result = run(projects())
    assert float(rows[-1]["estimate"]) == pytest.approx(cost(*SIZES[-1]), rel=0.005)
    assert float(rows[-1]["low"]) < float(rows[-1]["estimate"]) < float(rows[-1]["high"])
    assert [list(row.values())[:5] for row in rows] == [list(map(str, row)) for row in projects()[1:]]
    assert {row["estimate"] for row in rows[:-1]} == {""}
    for words in ("Leave-one-out", "MAE", "relative error", "power law", "md_mtd+elm", "bicubic", "'name' is left out"):
        assert words in result.stderr


def test_money_is_converted_to_one_year(run, tmp_path):
    index = tmp_path / "index.csv"
    index.write_text("year,index\n" + "".join(f"{2016 + i},{100 * 1.1**i}\n" for i in range(9)))
    options = (*LINEAR, "--price-index", str(index))
    for more, years in (((), 8), (("--to-year", "2018"), 2)):
        rows, result = run(projects(1.1), *options, *more)
        assert float(rows[-1]["estimate"]) == pytest.approx(cost(*SIZES[-1]) * 1.1**years, rel=0.001)
        assert f"money of {2016 + years}" in result.stderr
    index.write_text("year,index\n2016,100\n")
    assert "line 3: cannot convert 'cost', as the price index has no 2017" in run(projects(), *options)[1].stderr


def test_the_order_of_rows_and_the_way_of_saving_change_nothing(run):
    head, *body = projects()
    text = "".join(";".join(map(str, row)).replace(".", ",") + "\r\n" for row in [head, *body[::-1]])
    assert run(None, *LINEAR, text=text, encoding="utf-16")[0][::-1] == run(projects(), *LINEAR)[0]


def test_categories_blanks_and_negative_targets(run):
    rows = [[size, ("rock", "Clay", "sand")[size % 3], 2 * size - 10 * (size % 3 == 0) - 9] for size in range(1, 16)]
    found, result = run([["size", "ground", "cost"], *rows, [7.5, "ROCK", ""], ["", "clay", "?"]], *LINEAR)
    assert [float(row["estimate"]) for row in found[-2:]] == pytest.approx([-4, 7], abs=0.05)
    assert "'size' is blank in 1" in result.stderr


def test_text_stays_text_in_a_spreadsheet(run):
    rows = projects()
    rows[0][1], rows[1][0] = "low", "=1+1"
    found = run(rows, *LINEAR)[0]
    assert (found[0]["name"], found[0]["low (given)"]) == ("'=1+1", "2016")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (projects()[:4], (), "has 3 rows with a 'Cost'"),
        ([["size", "cost"], *([i, i] for i in range(1001))], (), "takes 5 to 1,000"),
        ([*projects(), ["P9", 2024, "large", 3, 100]], (), "line 10: 'large' in 'capacity' is not a number"),
        ([*projects(), ["P9", 2024, 5, 3, "dear"]], (), "line 10: 'dear' in 'cost' is not a number"),
        ([["size", "cost"], *([1, i] for i in range(8))], (), "no column to estimate from"),
        (projects(), ("--ignore", "lenght"), "Did you mean 'length'"),
        (projects(), ("--to-year", "2020"), "need --price-index"),
    ],
)
def test_mistakes_get_one_message(run, rows, options, message):
    result = run(rows, *options)[1]
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_row_left_out_never_reaches_its_own_fold():
    # Enlarging before leaving out would put near copies of each row among the virtual ones, and seem to fit noise.
    rng = np.random.default_rng(0)
    methods = [Method(name, "svr", False) for name in ("inverse_distance", "bicubic", "md_mtd_pca")]
    *scores, mean = estimate(rng.normal(size=(12, 3)), rng.normal(size=12), np.zeros((0, 3)), methods).scores
    assert min(score.mae for score in scores) > 0.8 * mean.mae


def test_intervals_cover_about_nine_in_ten():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 50, (470, 2))
    y = cost(*x.T) * np.exp(0.1 * rng.normal(size=470))
    found = estimate(x[:70], y[:70], x[70:], [Method("none", "linear", True)])
    assert found.left_out == 60
    assert 0.83 < np.mean((found.low <= y[70:]) & (y[70:] <= found.high)) < 0.97
