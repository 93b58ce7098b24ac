"""`init`, `read` and `check`, as a new user runs them."""

import json
import tomllib

import openpyxl
import pytest

from plantwatch.connectors.records import DAY, MINUTE
from plantwatch.daemon.commissioning.candidates import CandidateSource
from plantwatch.daemon.commissioning.guessing import guess
from tests.feeds.plant import QUICK_RECIPE, iso, lab_csv, moment, wide_csv
from tests.feeds.senders import SENDERS, message, one_by_one
from tests.support.programs import free_port

CONFIG = """
[sources.dcs]
file = "process.csv"
{dcs}
[sources.lab]
file = "lab.csv"
known_at = "reported"
[soft_sensors.butane]
inputs = "dcs"
labels = "lab"
target = "{target}"
{more}
"""


@pytest.fixture
def config(tmp_path, plant):
    def write(rows=plant[0], labs=plant[1], dcs="", target="butane", more=""):
        (tmp_path / "process.csv").write_text(wide_csv(rows))
        (tmp_path / "lab.csv").write_text(lab_csv(labs))
        (tmp_path / "clean.toml").write_text(CONFIG.format(dcs=dcs, target=target, more=more))
        return tmp_path / "clean.toml"

    return write


@pytest.fixture
def drafted(command, tmp_path):
    """Runs `init`, sees that `check` passes its draft, and returns that."""

    def run(*arguments):
        made = command("init", *arguments)
        assert made.exit_code == 0, made.output
        (tmp_path / "draft.toml").write_bytes(made.stdout_bytes)
        checked = command("check", tmp_path / "draft.toml")
        assert checked.exit_code == 0, checked.output
        return tomllib.loads(made.stdout)

    return run


def predictions(command, config):
    # The soft sensor's table is the last.
    config.write_text(config.read_text() + "".join(f'{name} = "{value}"\n' for name, value in QUICK_RECIPE.items()))
    assert command("replay", config, "--out", config.parent / config.stem).exit_code == 0
    lines = (config.parent / config.stem / "predictions.jsonl").read_text().splitlines()
    return [(each["time"], each["value"], each["status"]) for each in map(json.loads, lines)]


def save_historian_export(path, rows):
    lines = [
        f"{tag};{moment(time):%d-%b-%y %H:%M:%S};{'Bad Input' if value is None else str(value).replace('.', ',')}\n"
        for time, tag, value in sorted(one_by_one(rows), key=lambda reading: reading[1])
    ]
    path.write_text("Archive values\n\nTag;Timestamp;Value\n" + "".join(lines), encoding="utf-16")


def save_lab_workbook(path, labs):
    book = openpyxl.Workbook()
    book.active.append(["Lab results, unit 1"])
    book.active.append(["Sample ID", "Sample Point", "Taken", "Signed off", "Analyte", "Result", "Unit"])
    for n, (time, known, value) in enumerate(reversed(labs)):
        times = [moment(each).replace(tzinfo=None) for each in (time, known)]
        for point, analyte, result in (("Top", "C4", 50 + n), ("Bottoms", "C4", value), ("Bottoms", "RVP", 9 + n)):
            book.active.append([n, point, *times, analyte, result, "%"])
    book.save(path)


def test_a_long_export_and_a_lab_workbook_replay_as_the_clean_files_do(command, config, drafted, plant, tmp_path):
    rows, labs = plant[0][:80], plant[1][:6]
    save_historian_export(tmp_path / "PI export.csv", rows)
    save_lab_workbook(tmp_path / "lab.xlsx", labs)
    files = tmp_path / "lab.xlsx", tmp_path / "PI export.csv"
    assert "'Bottoms.C4', 'Top.C4'" in command("init", *files, "--target", "c4").stderr
    draft = drafted(*files, "--target", "bottoms.c4")
    assert (draft["sources"]["lab"]["time"], draft["sources"]["lab"]["known_at"]) == ("Taken", "Signed off")
    found = predictions(command, tmp_path / "draft.toml")
    clean = predictions(command, config(rows, labs))
    # The two files give the same rows in blocks of other sizes, which changes the order of sums.
    assert found == [(time, pytest.approx(value, abs=1e-9), status) for time, value, status in clean]
    assert found[-1][1] is not None


def test_init_takes_a_months_files_as_one_and_dates_a_short_lab_sheet_by_them(drafted, plant, tmp_path):
    for day in (12, 13):
        (tmp_path / f"2026-01-{day}.csv").write_text(wide_csv([row for row in plant[0] if moment(row[0]).day == day]))
    labs = "".join(f"{moment(time):%d/%m/%Y %H:%M},{value}\n" for time, _, value in plant[1][:20])
    (tmp_path / "lab.csv").write_text("Date,C4\n" + labs)
    sources = drafted(*sorted(tmp_path.glob("*.csv")))["sources"]
    assert sources["lab"]["date_order"] == "dmy"
    assert "*" in sources["dcs"]["file"] and len(sources) == 2


def test_init_finds_assets_faults_and_row_numbers(drafted, plant, tmp_path):
    rows = [
        f"{n},{iso(time)},{unit},{values['TI101'] + len(unit)}"
        for n, (time, values) in enumerate(plant[0])
        for unit in ("P1", "P22")
    ]
    (tmp_path / "pumps.csv").write_text("\n".join(["row,time,pump,temp", *rows]))
    (tmp_path / "log.csv").write_text(f"Start,End,Pump,Failure\n{iso(plant[0][9][0])},{iso(plant[0][20][0])},P1,seal\n")
    draft = drafted(tmp_path / "log.csv", tmp_path / "pumps.csv")
    dcs, events = draft["sources"]["dcs"], draft["sources"]["events"]
    assert (dcs["asset"], dcs["exclude"], events["asset"], events["rename"]) == (
        "pump",
        ["row"],
        "Pump",
        {"Failure": "fault"},
    )
    assert draft["fault_monitors"] == {"plant": {"inputs": "dcs", "labels": "events"}}


def test_init_finds_lab_results_pasted_into_an_export(drafted, plant, tmp_path):
    labs = {time: value for time, _, value in plant[1]}
    (tmp_path / "all.csv").write_text(wide_csv([(time, values | {"C4": labs.get(time)}) for time, values in plant[0]]))
    draft = drafted(tmp_path / "all.csv")
    assert (draft["sources"]["dcs"]["exclude"], draft["soft_sensors"]["c4"]["target"]) == (["C4"], "C4")


def test_init_proposes_a_forecast_for_a_meter_and_keeps_odd_names_as_text(drafted, plant, tmp_path):
    name = 'Load "A" \\ \x1b\x7f kW'
    rows = [f"{iso(plant[0][0][0] + n * 15 * MINUTE)}\t{n % 96}\n" for n in range(300)]
    (tmp_path / "meter.tsv").write_text(f"time\t{name}\n" + "".join(rows))
    (forecast,) = drafted(tmp_path / "meter.tsv")["forecasts"].values()
    assert (forecast["target"], forecast["horizons"]) == (name, ["15m", "1h", "1d"])


@pytest.mark.parametrize("name", ["telegraf", "influx", "kepware", "opcua", "connect"])
def test_init_knows_a_format_by_its_messages(drafted, plant, tmp_path, name):
    (tmp_path / "dump.jsonl").write_bytes(b"\n".join(message.value for message in SENDERS[name](plant[0][:40])))
    assert drafted(tmp_path / "dump.jsonl")["sources"]["dcs"]["format"] == name


def test_init_writes_beside_its_files_and_overwrites_nothing(command, config, tmp_path):
    config()
    arguments = "init", tmp_path / "process.csv", tmp_path / "lab.csv", "--out", tmp_path / "new.toml"
    assert command(*arguments).exit_code == 0
    assert tomllib.loads((tmp_path / "new.toml").read_text())["sources"]["dcs"] == {"file": "process.csv"}
    assert "exists already" in command(*arguments).stderr


def test_read_prints_each_reading_and_reports_rejects_apart(command, config, tmp_path):
    path = config()
    (tmp_path / "process.csv").write_text("time,a,b,c\n2026-01-01 00:00,1.5,Bad Input,\nnever,1,2,3\n")
    result = command("read", path, "dcs")
    shared = {"time": "2026-01-01T00:00:00Z", "asset": None}
    assert list(map(json.loads, result.stdout.splitlines())) == [
        shared | {"tag": "a", "value": 1.5},
        shared | {"tag": "b", "value": None, "text": "Bad Input"},
        shared | {"tag": "c", "value": None},
    ]
    assert "bad_time: line 3" in result.stderr
    assert "Did you mean 'lab'" in command("read", path, "labs").stderr


def test_check_reports_rates_dead_tags_and_matching_labels(command, config, plant):
    rows = [
        (time, values | {"PI102": None if n > 99 else values["PI102"]}) for n, (time, values) in enumerate(plant[0])
    ]
    result = command("check", config(rows[:200]))
    assert result.exit_code == 0
    for expected in ("200 rows, one every 1m", "dead: 'PI102'", f"dead since {iso(rows[99][0])}", "20 of 29 labels"):
        assert expected in result.stdout


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"target": "butan"}, "Did you mean 'butane'"),
        ({"more": 'tags = ["TI1O1", "PI102"]'}, "Did you mean 'TI101'"),
        ({"dcs": 'rename = { FI130 = "feed" }'}, "Did you mean 'FI103'"),
        ({"dcs": 'pattern = "Site.{tag}"'}, "matches none of 'AI105'"),
        ({"dcs": 'timezone = "Berlin"'}, "Did you mean 'Europe/Berlin'"),
        ({"dcs": 'format = "kepwear"'}, "Did you mean 'kepware'"),
    ],
)
def test_check_fails_on_a_misspelt_name_and_suggests_the_nearest(command, config, mistake, said):
    result = command("check", config(**mistake))
    assert result.exit_code == 1 and said in result.output


@pytest.mark.parametrize(
    ("cell", "long", "said"),
    [
        (lambda n, pump, tag: None if pump == "P2" and n > 100 else 1 + n, False, "'P2' stopped sending at"),
        (lambda n, pump, tag: None if pump == "P2" and 40 < n < 160 else 1 + n, False, "'P2' has no rows for 60 %"),
        (lambda n, pump, tag: "" if tag == "b" and n % 5 else 1 + n, False, "mostly blank or bad: 'b'"),
        (lambda n, pump, tag: "" if tag == "b" and 9 < n < 172 else 1 + n, False, "81 % blank or bad"),
        (lambda n, pump, tag: "" if (pump, tag) == ("P2", "b") else 1 + n, False, "dead: 'b', in 'P2'"),
        (lambda n, pump, tag: "Comm" if (pump, tag) == ("P2", "b") else 1 + n, False, "dead: 'b', in 'P2'"),
        (lambda n, pump, tag: None if (pump, tag) == ("P2", "b") else 1 + n, True, "have it: 'b', in 'P2'"),
        (lambda n, pump, tag: None if pump == "P2" and n > 100 else 1 + n, True, "'P2' stopped sending at"),
        (lambda n, pump, tag: 1 + n, False, "0 warnings"),
        (lambda n, pump, tag: 1 + n, True, "0 warnings"),
    ],
)
def test_check_does_not_call_missing_data_healthy(command, plant, tmp_path, cell, long, said):
    lines = ["time,pump,tag,value" if long else "time,pump,a,b"]
    for n, (time, _) in enumerate(plant[0][:200]):
        for pump in ("P1", "P2", "P3"):
            cells = {tag: value for tag in "ab" if (value := cell(n, pump, tag)) is not None}
            rows = cells.items() if long else [cells.values()] * bool(cells)
            lines += [",".join(map(str, [iso(time), pump, *row])) for row in rows]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    (tmp_path / "a.toml").write_text('[sources.s]\nfile = "a.csv"\nasset = "pump"\n[fault_monitors.m]\ninputs = "s"')
    assert said in command("check", tmp_path / "a.toml").stdout


@pytest.mark.parametrize("payload", [lambda value: str(value).encode(), lambda value: {"value": value}])
def test_init_finds_the_tag_in_an_mqtt_bridges_key(plant, payload):
    sent = [message(payload(v), f"site/{tag}", stamp=time) for time, tag, v in one_by_one(plant[0][:30])]
    made = guess(CandidateSource(None, "mqtt", [sent]), {})
    assert (made.settings, set(made.found.tags)) == (
        {"tag": "kafka.key"} | made.settings,
        {m.key.decode() for m in sent},
    )


@pytest.mark.parametrize(("field", "wanted"), [("EndpointUrl", "asset"), ("NodeId", "tag")])
def test_init_tells_an_opc_publishers_samples_apart(drafted, plant, tmp_path, field, wanted):
    shared = {"NodeId": "s=T", "EndpointUrl": "opc.tcp://a", "DisplayName": "PV"}
    lines = [
        json.dumps(shared | {field: shared[field] + "xy"[n % 2], "Value": {"Value": n, "SourceTimestamp": iso(time)}})
        for n, (time, _) in enumerate(plant[0][:30])
    ]
    (tmp_path / "dump.jsonl").write_text("\n".join(lines))
    assert drafted(tmp_path / "dump.jsonl")["sources"]["dcs"][wanted] == field


def test_check_fails_when_no_label_meets_a_row(command, config, plant):
    result = command("check", config(labs=[(time + 30 * DAY, known + 30 * DAY, c4) for time, known, c4 in plant[1]]))
    assert result.exit_code == 1 and "0 of 29 labels" in result.stderr and "`date_order`" in result.stderr


def test_check_names_an_alertmanager_that_is_down_but_not_its_password(command, config):
    path = config(more=f'[alertmanager]\nurls = ["http://me:hunter2@127.0.0.1:{free_port()}"]')
    result = command("check", path)
    assert result.exit_code == 1 and "Alertmanager at http://127.0.0.1" in result.stderr
    assert "hunter2" not in result.output
    assert command("check", path, "--offline").exit_code == 0
