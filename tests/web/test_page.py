"""The status page and the report in Chromium, on a plant whose names look like markup."""

import subprocess

import orjson
import pytest
from playwright.sync_api import expect

from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.ingest.rejects import Reject
from tests.web.plant import ASSET, FAULT, LAB_ROWS, ROWS, TAG, TARGET, write_config, write_files
from tools.process import PLANTWATCH

pytestmark = pytest.mark.xdist_group("page")


def open_monitor(tab, site, monitor):
    tab.open(site.url + "/").get_by_role("link", name=f"{monitor} · {ASSET}").click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(f"{monitor} · {ASSET}")
    return tab.page


def test_names_show_as_text_in_every_view(site, tab):
    site.activity.record(Output(rejects=[Reject("dcs", 0, 1, "malformed", TAG, message=ASSET.encode())]))
    page = open_monitor(tab, site, "pump")
    alert = tab.card("Alert")
    expect(alert).to_contain_text(TAG)
    alert.get_by_role("button", name="Name").click()
    tab.confirm(site.token, fault=FAULT, by=TAG)
    site.fit()
    expect(tab.card("Real and virtual samples").locator(".legend")).to_contain_text(FAULT)
    expect(tab.card("Score and alarms").locator(".annotation")).to_have_text(FAULT)

    open_monitor(tab, site, "quality")
    expect(tab.card("Estimate and lab results").locator(".ytitle")).to_have_text(f"{TARGET} (<i>%</i>)")
    for view, text in (("Sources", ASSET), ("Actions", FAULT)):
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main")).to_contain_text(TAG)
        expect(page.locator("main :is(img, script, b, i)")).to_have_count(0)


def test_the_other_buttons(site, tab):
    page = open_monitor(tab, site, "pump")
    page.get_by_role("button", name="Shelve").click()
    page.locator("[name=reason]").fill("Seal on order")
    page.locator("[name=token]").fill("not the token")
    page.locator("[type=submit]").click()
    expect(page.get_by_role("dialog")).to_contain_text("The token is wrong")
    assert "401" in tab.errors.pop()
    tab.confirm(site.token)
    expect(tab.card("Alert")).to_contain_text("Seal on order")
    for button in ("Unshelve", "False alarm", "Pin", "Unpin", "Retrain now"):
        page.get_by_role("button", name=button, exact=True).first.click()
        tab.confirm()
    expect(tab.card("Alert")).to_have_count(0)

    page.get_by_role("button", name="Label a stretch of time").click()
    tab.confirm(start="2024-01-01T12:10", end="2024-01-01T12:49", fault="leak")
    expect(tab.card("Actions taken")).to_contain_text("2024-01-01 12:10 to 2024-01-01 12:49")
    open_monitor(tab, site, "quality").get_by_role("button", name="Exclude").first.click()
    tab.confirm()
    expect(tab.card("Lab results")).to_contain_text("Excluded")

    log = site.http.get("/api/actions").json()["actions"][::-1]
    names = ["shelve", "unshelve", "label", "rollback", "unpin", "retrain", "label", "label"]
    assert [one["action"] for one in log] == names
    assert "2024-01-01T06:40:00Z to 2024-01-01T07:19:00Z" in log[-2]["summary"]
    page.get_by_role("button", name="Lock").click()
    page.get_by_role("button", name="Retrain now").click()
    expect(page.locator("[name=token]")).to_be_visible()


def test_times_are_in_the_zone_that_is_named(site, tab):
    page = open_monitor(tab, site, "quality")
    chart = tab.card("Estimate and lab results")
    for zone, last in (("Asia/Kolkata", "17:09"), ("America/New_York", "06:39"), ("UTC", "11:39")):
        if zone != "Asia/Kolkata":
            page.get_by_label("Time zone").select_option(zone)
        expect(page.locator(".readings")).to_contain_text(f"2024-01-01 {last} {zone}")
        expect(chart.locator(".xtitle")).to_have_text(f"Time ({zone})")
        assert last in chart.locator(".chart").evaluate("chart => chart.data[1].x.at(-1)")


def test_stale_data_and_a_lost_daemon_are_obvious(site, tab):
    page = open_monitor(tab, site, "quality")
    site.arrive(seconds_ago=7200)
    expect(page.locator(".banner.stale")).to_contain_text("No row for 2 h")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("No contact with plantwatch")
    assert page.title().startswith("NO CONTACT")
    page.context.set_offline(False)
    expect(page.locator("main.lost")).to_have_count(0)
    tab.errors[:] = [error for error in tab.errors if "ERR_INTERNET_DISCONNECTED" not in error]


def test_the_overview_stays_usable_with_500_assets(site, tab):
    site.copy_asset([f"P{number}" for number in range(1, 500)], alarmed={"P77", "P401"})
    page = tab.open(site.url + "/")
    names = page.locator("td.name a")
    expect(names).to_have_count(100)
    assert names.all_inner_texts()[:3] == ["pump · P77", "pump · P401", f"pump · {ASSET}"]
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(200)
    page.locator(".tile.alarm").click()
    expect(names).to_have_count(3)
    page.get_by_label("Search").press_sequentially("p401", delay=30)
    expect(names).to_have_text(["pump · P401"])
    page.get_by_role("link", name="Clear filters").click()
    expect(page.get_by_label("Search")).to_have_value("")


def test_a_report_opens_from_disk(tmp_path, tab):
    write_files(tmp_path)
    subprocess.run([*PLANTWATCH, "replay", write_config(tmp_path), "--out", tmp_path / "out"], check=True)
    report = (tmp_path / "out" / "report.html").rename(tmp_path / "mailed.html")

    page = tab.open(report.as_uri())
    verdicts = page.locator(".verdict")
    expect(verdicts).to_have_count(2)
    expect(verdicts.filter(has_text=f"quality · {ASSET}")).to_contain_text("✓ Better than the naive method")
    expect(verdicts.filter(has_text=f"pump · {ASSET}")).to_contain_text("What would help")
    traces = tab.traces("Estimate and lab results")
    predictions = map(orjson.loads, (tmp_path / "out" / "predictions.jsonl").read_bytes().splitlines())
    published = [one["value"] for one in predictions if one.get("value") is not None]
    assert ROWS / 2 < len(published) < ROWS
    assert traces["Estimate"] == pytest.approx(published)
    assert len(traces["Lab result"]) == len(LAB_ROWS)
    assert tab.traces("Score and alarms")["Alarm"]
    expect(tab.card("Episodes")).to_contain_text(TAG)
    expect(tab.card("dcs")).to_contain_text(f"dcs.jsonl, line {ROWS + 1}")
    expect(page.get_by_role("button", name="Exclude")).to_have_count(0)
    tab.check_widths()
