import pytest

from plantwatch.connectors.records import DAY, MINUTE, SECOND, Record
from tests.support.driving import START, drive, start, table_records

ROWS = table_records({"x": [1.0] * 10})


def label(drawn, value=1.0, known=None, **fields):
    known_at = None if known is None else START + int(known * MINUTE)
    return Record(START + int(drawn * MINUTE), {"y": value}, known_at=known_at, **fields)


def values(driven):
    return [prediction["value"] for prediction in driven.predictions]


@pytest.mark.parametrize("batch", [1, 3, 1000])
@pytest.mark.parametrize(
    ("record", "first_row_to_know"),
    [
        (label(2, known=5), 5),
        (label(2, known=5.5), 6),
        (label(2, known=2), 3),  # never its own row
        (label(2.5, known=0), 3),
        (label(2, end=START + 6 * MINUTE), 7),
    ],
)
def test_a_label_applies_once_it_is_known_and_its_rows_are_answered(tables, record, first_row_to_know, batch):
    assert values(drive(tables, batch, dcs=ROWS, lab=[record])).index(1) == first_row_to_know


def test_delay_stands_in_for_a_report_time(tables):
    tables["sources"]["lab"]["delay"] = "4m"
    assert values(drive(tables, dcs=ROWS, lab=[label(2)])).index(1) == 6


@pytest.mark.parametrize("batch", [1, 1000])
def test_an_undated_result_is_known_when_the_next_is_drawn(tables, batch):
    tables["probes"]["p"]["until_next"] = True
    driven = drive(tables, batch, dcs=ROWS, lab=[label(1), label(4, 10.0), label(7, 100.0)])
    assert values(driven) == [0, 0, 0, 0, 1, 1, 1, 11, 11, 11]
    assert driven.monitor.state.labels == [1, 10, 100]


def test_live_a_result_does_not_wait_for_the_next(tables):
    tables["probes"]["p"]["until_next"] = True
    driven = start(tables).feed(dcs=ROWS, lab=[label(1), label(20)])
    assert driven.tick(SECOND)
    assert driven.monitor.state.labels == [1]
    assert not driven.tick(SECOND)


def test_a_label_from_years_ahead_holds_no_other_back(tables):
    tables["probes"]["p"]["until_next"] = True
    driven = drive(tables, dcs=ROWS, lab=[label(1), label(5_000_000, 7.0), label(4, 10.0), label(6, 0.0)])
    assert values(driven)[-1] == 11
    assert len(driven.rejects) == 1


def test_every_unused_label_is_rejected_with_its_reason(tables):
    labels = [label(1, None, offset=1), label(50, offset=2), label(1, asset="nowhere", offset=3)]
    reasons = [reject["reason"] for reject in drive(tables, dcs=ROWS, lab=labels).rejects]
    assert reasons == ["no_value", "no_rows", "unknown_asset"]


def test_labels_go_to_their_own_asset(tables):
    rows = sorted(
        table_records({"x": [1.0] * 4}, asset="a") + table_records({"x": [1.0] * 4}, asset="b"), key=lambda r: r.time
    )
    driven = drive(tables, dcs=rows, lab=[label(0, 5.0, asset="b")])
    assert {p["asset"]: p["value"] for p in driven.predictions} == {"a": 0, "b": 5}


def test_a_label_of_an_asset_that_never_comes_is_reported_while_running(tables):
    rows = table_records({"x": [1.0] * 4}, period=DAY)
    driven = start(tables).feed(dcs=rows, lab=[label(0, asset="typo")])
    assert [reject["reason"] for reject in driven.rejects] == ["unknown_asset"]
