"""Flat tables from a replay's output."""

import csv
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import openpyxl
import pytest
from click.testing import CliRunner

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.cli.commands import replay
from plantwatch.daemon.replay import spreadsheets
from plantwatch.daemon.replay.tables import flat_tables

TEXTS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "007", "https://example.invalid", "<r><t>x</t></r>", 'a,"b"\nÜ']


def write(folder, predictions, format_name):
    for name, objects in {"predictions": predictions, "alerts": [], "rejected": []}.items():
        (folder / f"{name}.jsonl").write_bytes(b"".join(msgspec.json.encode(one) + b"\n" for one in objects))
    spreadsheets.write_tables(flat_tables(folder, ZoneInfo("Europe/Berlin")), folder, format_name)


def prediction(time="2024-07-01T10:00:00Z", **fields):
    return {"time": time, "monitor": "load", "asset": None, "model": 1, "status": "good", "reasons": []} | fields


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_point_of_a_curve_gets_a_row(tmp_path):
    curve = [{"target_time": f"2024-07-01T{hour}:00:00Z", "value": -hour, "low": None, "high": 2} for hour in (11, 22)]
    write(tmp_path, [prediction(curve=None), prediction(target_time="2024-07-02T10:00:00Z", curve=curve)], "csv")
    points = [(row["target_time"], row["horizon_minutes"], row["value"]) for row in read(tmp_path / "curves.csv")]
    assert points == [("2024-07-01 13:00:00", "60", "-11"), ("2024-07-02 00:00:00", "720", "-22")]
    predictions = read(tmp_path / "predictions.csv")
    assert [row["horizon_minutes"] for row in predictions] == ["", "1440"]
    assert "curve" not in predictions[0]

    write(tmp_path, [prediction()], "csv")
    assert not (tmp_path / "curves.csv").exists()


def test_the_hour_that_comes_twice_can_be_told_apart(tmp_path):
    write(tmp_path, [prediction(f"2024-10-27T0{hour}:30:00Z") for hour in (0, 1)], "csv")
    times = [(row["time"], row["utc_offset"]) for row in read(tmp_path / "predictions.csv")]
    assert times == [("2024-10-27 02:30:00", "2"), ("2024-10-27 02:30:00", "1")]


def test_no_text_becomes_a_formula_in_a_csv_file(tmp_path):
    write(tmp_path, [prediction(asset=text) for text in TEXTS], "csv")
    assets = [row["asset"] for row in read(tmp_path / "predictions.csv")]
    assert assets == [f"'{text}" for text in TEXTS[:5]] + TEXTS[5:]


def test_text_stays_text_in_a_workbook(tmp_path):
    write(tmp_path, [prediction(asset=text) for text in TEXTS], "xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "replay.xlsx")["predictions"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["D"][1:]] == [(t, "s", None) for t in TEXTS]
    assert sheet["A2"].value == datetime(2024, 7, 1, 12)


def test_rows_that_do_not_fit_a_sheet_go_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 2)
    write(tmp_path, [prediction(asset=name) for name in "ABCD"], "xlsx")
    book = openpyxl.load_workbook(tmp_path / "replay.xlsx")
    assert book.sheetnames == ["predictions", "predictions 2", "alerts", "rejected"]
    assert [cell.value for cell in book["predictions 2"]["D"]] == ["asset", "C", "D"]


def test_a_table_never_overwrites_an_input(tmp_path):
    (config := tmp_path / "plant.toml").write_text('[sources.s]\nfile = "alerts.csv"\n[fault_monitors.m]\ninputs = "s"')
    with pytest.raises(UserError, match="would be overwritten"):
        CliRunner().invoke(
            replay.command, [str(config), "--out", str(tmp_path), "--format", "csv"], catch_exceptions=False
        )
