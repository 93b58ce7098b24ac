"""Assets of one monitor learn from each other."""

import numpy as np
from msgspec.structs import replace

from benchmarks.faults import lifetimes
from plantwatch.connectors.records import Record
from tests.fault.rig import at, label, plant, row_of, tables, upset
from tests.support.driving import assert_same_outputs, drive, start, table_records


def fleet_rows(**assets):
    """Each asset is its columns and its first row."""
    rows = [row for name, (columns, first) in assets.items() for row in table_records(columns, at(first), asset=name)]
    return sorted(rows, key=lambda row: row.time)


def elsewhere(columns):
    return {tag: readings + 5 * place for place, (tag, readings) in enumerate(columns.items())}


def of(driven, asset, field):
    return np.array([one[field] for one in driven.predictions if one["asset"] == asset] + [()], object)[:-1]


def leak_on_a(known=None, **fields):
    return replace(label("Leak", 500, 560, known, **fields), asset="A")


def two_pumps():
    second = upset(upset(elsewhere(plant(1000, 1)), "leak", 600, 650), "leak", 900, 960)
    return fleet_rows(A=(upset(plant(1000), "leak", 500, 560), 0), B=(second, 0))


def test_a_fault_labelled_twice_on_one_pump_is_named_on_another():
    assert lifetimes.sibling(seed=0) >= 0.8


def test_a_name_reaches_a_sibling_only_once_it_is_known():
    driven = drive(tables(), 50, dcs=two_pumps(), events=[leak_on_a(known=700)])
    assert of(driven, "B", "fault")[[630, 930]].tolist() == ["unknown", "Leak"]
    assert driven.monitors["rig", "B"].details().shared_faults == ["Leak"]

    # Even if the first pump's rows all come first.
    rows = sorted(two_pumps(), key=lambda row: row.asset)
    ahead = start(tables()).feed(dcs=rows[:1000], events=[leak_on_a(known=700)]).feed(dcs=rows[1000:])
    assert of(ahead, "B", "fault")[[630, 930]].tolist() == ["unknown", "Leak"]


def test_a_withdrawn_name_leaves_the_siblings_too():
    withdrawal = Record(at(750), {"fault": None}, "A", key="1", withdrawn=True, known_at=at(750))
    driven = drive(tables(), 50, dcs=two_pumps(), events=[leak_on_a(key="1"), withdrawal])
    assert of(driven, "B", "fault")[930] == "unknown"


def test_a_new_asset_starts_from_a_siblings_model_at_its_own_levels():
    rows = fleet_rows(
        A=(upset(plant(1200), "leak", 500, 560), 0), B=(upset(elsewhere(plant(400, 1)), "leak", 80, 120), 800)
    )
    driven = drive(tables(), 50, dcs=rows, events=[leak_on_a()])
    assert None not in of(driven, "B", "alarm")[8:]
    assert [row_of(one["time"]) // 10 for one in driven.alerts if one["asset"] == "B" and one["state"] == "firing"] == [
        88
    ]
    assert of(driven, "B", "fault")[100] == "Leak"
    assert ["borrowed_model" in reasons for reasons in of(driven, "B", "reasons")[[50, 300]]] == [True, False]

    # What is shared survives a restart.
    again = start(tables()).feed(50, dcs=rows[:750], events=[leak_on_a()]).restart().feed(50, dcs=rows[750:]).finish()
    for asset in "AB":
        assert_same_outputs(*([one for one in run.predictions if one["asset"] == asset] for run in (again, driven)))


def test_a_machine_with_other_tags_borrows_nothing():
    other = {f"x{tag}": readings for tag, readings in plant(100, 1).items()}
    driven = drive(tables(), 50, dcs=fleet_rows(A=(plant(500), 0), B=(other, 400)))
    assert set(of(driven, "B", "status")) == {"bad"}
