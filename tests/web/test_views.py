"""What the API says of a running daemon."""

import subprocess
import sys

import pytest

from plantwatch.connectors.records import MINUTE
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.ingest.rejects import Reject
from plantwatch.daemon.web.views.freshness import Freshness, Present
from tests.web.plant import ASSET, ROWS, SECOND_FAULT, TAG, row_time


def listed(site, **query):
    answer = site.http.get("/api/monitors", params=query).json()
    return answer, [(one["monitor"], one["asset"]) for one in answer["monitors"]]


def test_alarms_come_first_and_the_rest_are_counted(site):
    site.copy_asset([f"P{number}" for number in range(1, 30)], alarmed={"P10", "P9"})
    answer, keys = listed(site, limit=5)
    assert keys[:3] == [("pump", "P9"), ("pump", "P10"), ("pump", ASSET)]
    assert (len(keys), answer["matching"], answer["counts"]["pump"]["alarm"]) == (5, 60, 3)
    assert site.http.get("/api/status").json()["alarms"] == 3
    assert listed(site, state="alarm", search="p1")[1] == [("pump", "P10")]
    assert listed(site, monitor="quality", search="P29")[1] == [("quality", "P29")]
    assert site.http.get("/api/monitors?limit=-1").status_code == 400


def test_a_row_is_stale_three_periods_after_it_arrived(site):
    assert not site.view("quality")["stale"]
    site.arrive(seconds_ago=181)
    assert site.view("quality")["state"] == "stale"
    assert (site.view("pump")["state"], site.view("pump")["stale"]) == ("alarm", True)
    assert site.http.get("/api/sources").json()["sources"][0]["silent"]
    assert site.http.get("/api/status").json()["stale"] == 2


def test_an_old_row_that_has_just_arrived_is_stale(new_site):
    view = new_site(simulated=False).view("quality")
    assert (view["state"], view["stale_because"]) == ("stale", "late")
    assert view["age"] > 365 * 86400


@pytest.mark.parametrize(
    ("dated", "arrived", "delay", "cause"),
    [
        (-2, -1, 0, None),
        (-2, None, 0, None),
        (-360, None, 0, "silent"),
        (-360, 0, 0, "late"),
        (-30, 0, 30, None),
        (120, -1, 0, None),
        (120, -4, 0, "silent"),
        (120, None, 0, "undated"),
        (0, None, 0, None),
    ],
)
def test_freshness_goes_by_the_older_of_a_rows_time_and_its_arrival(dated, arrived, delay, cause):
    """In minutes from now, for a row a minute."""
    now = row_time(0)
    received = None if arrived is None else now + arrived * MINUTE
    freshness = Freshness.of(now + dated * MINUTE, received, MINUTE, delay * MINUTE, Present(now, now - MINUTE, now))
    assert freshness.stale_because == cause


def test_a_silent_asset_is_named_while_its_source_goes_on(site):
    site.copy_asset(["P1"])
    for monitor in ("pump", "quality"):
        site.engine.runners[monitor, "P1"].state.received -= 10 * MINUTE
    dcs = site.http.get("/api/sources").json()["sources"][0]
    assert (dcs["silent"], dcs["silent_assets"]) == (False, ["P1"])


def test_the_verdict_mentions_dead_tags_and_rejects(site):
    site.activity.record(Output(rejects=[Reject("dcs", 0, 7, "malformed", "no JSON", count=12)]))
    assert site.view("pump")["missing_data"] == [
        "1 dead tag: spare (for the last 12 h).",
        "12 records of dcs rejected: 12 as malformed.",
    ]


def test_a_monitors_series_is_what_it_predicted(site):
    view = site.view("pump")
    series, (columns,) = view["series"], view["series"]["horizons"]
    assert series["times"] == [row_time(row) // 1000 for row in range(ROWS)]
    assert columns["score"][0] is None
    assert all(columns["alarm"][SECOND_FAULT.start + 5 :])
    assert view["alerts"][0]["tags"][0] == TAG


def test_each_reason_is_put_into_words(site):
    for monitor in site.engine.runners.values():
        reasons = site.view(monitor.monitor.name)["reasons"]
        assert [one["meaning"] for one in reasons] == [monitor.monitor.reasons[one["reason"]] for one in reasons]
    assert site.view("pump")["reasons"]


def test_a_source_shows_its_rate_dead_tags_and_rejects(site):
    output = Output(rejects=[Reject("dcs", 0, offset, "malformed", "no JSON", message=b"\xff{") for offset in (7, 8)])
    output.records["dcs"] = 60
    site.activity.record(output)
    dcs = site.http.get("/api/sources").json()["sources"][0]
    assert (dcs["period"], dcs["records"], dcs["rejected"]) == (60, 60, {"malformed": 2})
    assert dcs["per_minute"] > 0
    assert dcs["rejected_lately"] == 2
    assert [reject["offset"] for reject in dcs["rejects"]] == [8, 7]
    assert [(tag["tag"], tag["dead_in"]) for tag in dcs["tags"] if tag["dead"]] == [("spare", [ASSET])]


def test_a_standby_says_so(site):
    site.engines.by_shard.clear()
    assert site.http.get("/api/status").json()["role"] == "standby"
    assert listed(site)[1] == []
    assert not any(source["silent"] for source in site.http.get("/api/sources").json()["sources"])
    assert "standing by" in site.post("retrain", "pump").json()["error"]


def test_serving_plotly_imports_none_of_it():
    script = "import sys, plantwatch.daemon.web.server, plantwatch.daemon.web.assets as a; a.plotly_stand_ins()"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'plotly' not in sys.modules"], check=True)
