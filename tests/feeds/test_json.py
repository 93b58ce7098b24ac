import pytest

from plantwatch.connectors.records import HOUR, Message
from tests.feeds.plant import START, iso
from tests.feeds.reading import decode, refusal, values
from tests.feeds.senders import message

NOW = iso(START)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        *[("81.4", 81.4), ("7", 7.0), ("true", 1.0), ('"81.4"', 81.4), ('"81,4"', 81.4), ("null", None)],
        *[("NaN", None), ("-Infinity", None), ('"NaN"', None), ("1e999", None), ("3.4028235e38", None), ('""', None)],
        *[('"Bad Input"', "Bad Input"), ('"< 0.05"', "<0.05"), ('"1_000"', "1_000")],
    ],
)
def test_a_reading_is_a_finite_float_or_text_or_nothing(written, read):
    sent = Message(f'{{"time": "{NOW}", "a": {written}, "b": 1}}'.encode())
    for found in values(sent, sent):  # the second goes the short way
        assert found == {"a": read, "b": 1.0}
        assert type(found["a"]) is type(read) and type(found["b"]) is float


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        *[(b"", "malformed"), (b"{", "malformed"), (b"5", "malformed"), (b"[1]", "malformed"), (b"\xff", "malformed")],
        (b'{"time": "\\ud800", "a": NaN}', "malformed"),
        (b"{}", "no_readings"),
        (b'{"a": 1}', "bad_time"),
        (b'{"time": "soon", "a": 1}', "bad_time"),
        (b'{"time": true, "a": 1}', "bad_time"),
        (b'{"time": 0, "a": 1}', "time_out_of_range"),
        (b'{"time": "9999-12-31T23:59:59Z", "a": 1}', "time_out_of_range"),
        (b'{"a":' * 40 + b"1" + b"}" * 40, "too_deep"),
        (b"[" * 100_000, "too_deep"),
        (b'{"time": 1767225600, "' + b"n" * 600 + b'": 1}', "too_large"),
        (b'{"time": 1767225600, "a": "1,234"}', "ambiguous_number"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_message_is_rejected_with_its_reason(value, reason):
    assert refusal(Message(value)).reason == reason


def test_a_message_past_the_cap_on_tags_is_refused():
    assert refusal(message({"time": NOW} | {f"t{n}": 1 for n in range(300)}), max_tags=100).reason == "too_many_tags"


def test_a_tombstone_is_nothing():
    assert decode(Message(None, b"key")) == []


def test_report_and_end_times_are_not_tags():
    sent = message({"time": NOW, "end": iso(START + HOUR), "reported": iso(START + 2 * HOUR), "fault": "leak"})
    (record,) = decode(sent, known_at="reported")
    assert (record.values, record.end, record.known_at) == ({"fault": "leak"}, START + HOUR, START + 2 * HOUR)
    assert (decode(sent)[0].values, decode(sent)[0].known_at) == ({"fault": "leak"}, None)


def test_kafkas_time_stands_in_for_a_missing_one_but_not_for_a_misspelt_field():
    assert decode(message({"a": 1}, stamp=START))[0].time == START
    assert "Did you mean 'taken'" in refusal(message({"taken": NOW, "a": 1}, stamp=START), time="takn").detail
    timed, untimed = message({"taken": NOW, "a": 1}), message({"a": 1}, stamp=START + 1)
    assert [record.time for record in decode(timed, untimed, time="taken")] == [START, START + 1]


def test_field_paths_reach_into_any_document():
    sent = {"meta": {"at": NOW, "unit": 3}, "data": {"name": "TI101", "reading": {"x": 81.4}}}
    (record,) = decode(message(sent), time="meta.at", asset="$.meta.unit", tag="data.name", value="data.reading.x")
    assert (record.time, record.asset, record.values, record.whole) == (START, "3", {"TI101": 81.4}, False)


def test_an_object_named_by_value_holds_the_tags():
    assert values(message({"time": NOW, "seq": 5, "data": {"a": 1, "b": 2}}), value="data") == [{"a": 1, "b": 2}]


def test_a_list_of_readings_shares_the_fields_around_it():
    sent = {"ts": NOW, "site": "A", "body": {"items": [{"tag": "a", "value": 1}, {"tag": "b", "value": 2}]}}
    (record,) = decode(message(sent), records="body.items", asset="site")
    assert (record.time, record.asset, record.values) == (START, "A", {"a": 1, "b": 2})
    assert values(message({"ts": NOW, "items": sent["body"]["items"]})) == [{"a": 1, "b": 2}]


def test_one_bad_reading_does_not_lose_the_others():
    rejected = refusal(message([{"time": NOW, "tag": "a", "value": 1}, {"time": 5, "tag": "b", "value": 2}]))
    assert (rejected.reason, [record.values for record in rejected.kept]) == ("time_out_of_range", [{"a": 1}])


def test_the_key_and_headers_can_be_named():
    sent = message({"time": NOW, "value": 1}, "pump7", [("signal", b"flow")])
    (record,) = decode(sent, asset="kafka.key", tag="kafka.header.signal")
    assert (record.asset, record.values) == ("pump7", {"flow": 1})


def test_a_pattern_cuts_assets_out_of_names():
    sent = message({"time": NOW, "Site.P1.flow": 1, "Site.P2.flow": 2, "Site.P2.motor.amps": 3, "Other": 4})
    found = {record.asset: record.values for record in decode(sent, pattern="Site.{asset}.{tag}")}
    assert found == {"P1": {"flow": 1}, "P2": {"flow": 2, "motor.amps": 3}}


@pytest.mark.parametrize(
    "fields", [{"v": 230, "q": 12}, {"signal": 1, "value": 2}, {"name": "B7", "value": 1} | dict.fromkeys("abcdef", 2)]
)
def test_a_wide_row_is_not_taken_for_one_reading_because_of_its_names(fields):
    assert values(message({"time": NOW} | fields)) == [fields]


def test_where_picks_a_labs_rows():
    rows = [("Top", "C4", 1), ("Bottom", "C4", 2), ("top ", "C5", 3)]
    sent = [message({"time": NOW, "point": p, "analyte": a, "result": r}) for p, a, r in rows]
    assert values(*sent, where={"point": "top"}) == [{"C4": 1}, {"C5": 3}]
    assert values(*sent, where={"point": "top", "analyte": "C4"}) == [{"result": 1}]
    assert values(*sent, where={"point": "top", "analyte": "C4"}, tag="analyte") == [{"C4": 1}]
    assert values(*sent, tag=["point", "analyte"])[:2] == [{"Top.C4": 1}, {"Bottom.C4": 2}]


@pytest.mark.parametrize(
    ("codes", "usable"),
    [
        (["Good", "GOOD_LOCAL_OVERRIDE", "Bad", "Uncertain", "Sensor on fire", None], [1, 1, 0, 0, 0, 1]),
        ([True, False], [1, 0]),
        ([192, 0, 216, 64, 24], [1, 0, 1, 0, 0]),
        ([0x80000000, 0, 0x40000000, 0], [0, 1, 0, 1]),
    ],
)
def test_a_quality_field_is_honoured(codes, usable):
    sent = [message({"time": NOW, "tag": "a", "value": 5, "quality": code}) for code in codes]
    assert values(*sent) == [{"a": 5 if good else None} for good in usable]


def test_quality_flags_of_no_standard_need_the_good_ones_listed():
    sent = [message({"time": NOW, "tag": "a", "value": 5, "quality": code}) for code in (1, 0)]
    assert "`good`" in refusal(*sent).detail
    assert values(*sent, good=1) == [{"a": 5}, {"a": None}]


def test_a_quality_of_0_is_not_taken_for_good_until_something_shows_it():
    sent = {"time": NOW, "tag": "a", "value": 5}
    rejected = refusal(message(sent | {"quality": 0}))
    assert (rejected.reason, rejected.kept[0].values) == ("ambiguous_quality", {"a": None})
    assert values(message(sent | {"quality": 0}), good=0) == values(message(sent | {"StatusCode": 0})) == [{"a": 5}]


@pytest.mark.parametrize(
    ("fields", "kept"),
    [
        ({"a": -9999.0, "b": 1.0, "c": 2.0}, {"a": None, "b": 1, "c": 2}),
        ({"a": "-999.9", "b": 1.0, "c": 2.0}, {"a": None, "b": 1, "c": 2}),
        (dict.fromkeys("abc", -200), dict.fromkeys("abc")),
    ],
)
def test_a_sentinel_is_missing_and_counted(fields, kept):
    sent = message({"time": NOW, "a": -200, "b": 9999, "c": 2}), message({"time": NOW} | fields)
    rejected = refusal(*sent)
    assert (rejected.reason, rejected.kept[0].values) == ("sentinel", kept)
    assert values(*sent, missing=[])[1] == {tag: float(value) for tag, value in fields.items()}
    assert values(sent[0]) == [{"a": -200, "b": 9999, "c": 2}]


def test_a_results_qualifier_and_unit_count():
    rows = [(0.2, "", "mg/L"), (230, "J", "ug/L"), (50, "U", "ug/L"), (9, "R", "mg/L"), ("1 g/L", "", None)]
    sent = [message({"time": NOW, "analyte": "S", "result": v, "qualifier": q, "units": u}) for v, q, u in rows]
    assert [found["S"] for found in values(*sent)] == [0.2, 0.23, "<0.05", None, 1000]
    other = message({"time": NOW, "analyte": "S", "result": 1, "units": "ppm"})
    assert (refusal(*sent, other).reason, refusal(other, units={"s": "mg/L"}).reason) == (
        "ambiguous_unit",
        "wrong_unit",
    )


@pytest.mark.parametrize(
    ("payload", "read"),
    [(b"81.4", 81.4), (b" 7\n", 7), (b'"81,4"', 81.4), (b"true", 1), (b"RUN", "RUN"), (b"81.4 kW", 81.4)],
)
@pytest.mark.parametrize("key", ["site/P1/flow", '"site/P1/flow"'])
def test_a_bare_mqtt_payload_is_named_by_its_key(payload, read, key):
    sent = message(payload, key, stamp=START)
    assert values(sent) == values(sent, tag="kafka.key") == [{"site/P1/flow": read}]
    (record,) = decode(sent, pattern="site/{asset}/{tag}")
    assert (record.time, record.asset, record.values, record.whole) == (START, "P1", {"flow": read}, False)


def test_a_bare_number_among_rows_is_a_broken_row():
    assert values(message(b"5", "flow", stamp=START)) == [{"flow": 5}]
    assert refusal(message({"time": NOW, "a": 1}, "P1"), message(b"5", "P1", stamp=START)).reason == "malformed"


def test_uncertain_readings_can_be_let_in():
    sent = [message({"time": NOW, "tag": "a", "value": 5, "quality": code}) for code in ("Uncertain", "Bad")]
    assert values(*sent, uncertain="use") == [{"a": 5}, {"a": None}]


def test_each_tag_may_have_a_quality_of_its_own():
    sent = {
        "time": NOW,
        "a": {"value": 1, "quality": "bad"},
        "b": {"value": 2, "quality": "good"},
        "c": 3,
        "c_status": 7,
    }
    assert values(message(sent)) == [{"a": None, "b": 2, "c": 3, "c_status": 7}]


def test_two_tags_are_not_renamed_into_one():
    assert refusal(message({"time": NOW, "a": 1, "b": 2}), rename={"a": "b"}).reason == "ambiguous_tag"
