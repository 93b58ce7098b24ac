from pathlib import Path

import pytest

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.records import DAY, HOUR, MINUTE
from plantwatch.daemon.settings.loading import load_config
from plantwatch.daemon.settings.types import format_duration, parse_duration

SMALLEST = """
[sources.My-DCS]
file = "process.csv"

[fault_monitors.pump]
inputs = "My-DCS"
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text=SMALLEST, **environment):
        (tmp_path / "plantwatch.toml").write_text(text)
        return load_config(tmp_path / "plantwatch.toml", {f"PLANTWATCH_{name}": v for name, v in environment.items()})

    return write_and_load


def test_paths_in_the_file_start_at_its_folder(load, tmp_path):
    config = load()
    assert (config.sources["My-DCS"].file, config.state.dir) == (tmp_path / "process.csv", tmp_path / "state")


def test_the_environment_overrides_and_its_paths_start_at_the_working_folder(load):
    config = load(
        SOURCES__MY_DCS__TOPIC="plant.dcs",
        STATE__DIR="here",
        HTTP__LISTEN="[::1]:9000",
        FAULT_MONITORS__PUMP__TAGS='["a", "b"]',
        TRAINING__WORKERS="2",
        PORT="tcp://set-by-kubernetes",
    )
    assert config.sources["My-DCS"].topic == "plant.dcs"
    assert (config.state.dir, config.http.listen, config.training.workers) == (Path("here"), "[::1]:9000", 2)
    assert config.monitors["pump"].tags == ("a", "b")


def test_a_variable_stays_text_unless_its_setting_is_a_list_or_table(load):
    config = load(
        KAFKA__SASL="PLAIN",
        KAFKA__USERNAME="1.50",
        KAFKA__PASSWORD='["x"]',
        KAFKA__BROKERS='["a:1", "b:2"]',
        FAULT_MONITORS__PUMP__TAGS="101",
        SOURCES__MY_DCS__PATTERN="{asset}.{tag}",
        SOURCES__MY_DCS__RENAME='{"Old": "New"}',
        ALERTMANAGER__URLS="http://a:1, http://b:2",
    )
    assert (config.kafka.username, config.kafka.password.get_secret_value()) == ("1.50", '["x"]')
    assert (config.kafka.brokers, config.monitors["pump"].tags, len(config.alertmanager.urls)) == (
        "a:1,b:2",
        ("101",),
        2,
    )
    assert (config.sources["My-DCS"].pattern, config.sources["My-DCS"].rename) == ("{asset}.{tag}", {"Old": "New"})


@pytest.mark.parametrize(("name", "hint"), [("KAFAK__BROKERS", "'kafka'"), ("KAFKA__BROKER", "'brokers'")])
def test_a_misspelt_variable_is_named(load, name, hint):
    with pytest.raises(UserError, match=f"Did you mean {hint}"):
        load(**{name: "a:1"})


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("[kafka]\nbroker = 'a:1'", "kafka.broker is not a setting. Did you mean 'brokers'"),
        ("[kafak]", "Did you mean 'kafka'"),
        ("[sources.lab]\ntimezon = 'UTC'", "sources.lab.timezon is not a setting. Did you mean 'timezone'"),
        ("[fault_monitors.b]\ninputs = 'my-dcs'", "Did you mean 'My-DCS'"),
        ("[fault_monitors.b]", "fault_monitors.b.inputs is required"),
        ("[training]\ntime_limit = 60", "not a duration"),
        ("[kafka]\nbrokers = 'localhost'", "host:port"),
        ("[kafka]\nsasl = 'plain'", "needs a username"),
        ("[http]\nlisten = '8460'", "host:port"),
        ("[sources.x]\ntopic = 'plantwatch.alerts'", "itself writes"),
        ("oops", "not TOML"),
    ],
)
def test_a_mistake_is_named(load, addition, message):
    with pytest.raises(UserError, match=message):
        load(SMALLEST + addition)


def test_a_config_needs_a_monitor(load):
    with pytest.raises(UserError, match="there is no monitor"):
        load("[sources.dcs]")


def test_secrets_come_from_files_and_are_never_shown(load, tmp_path):
    (tmp_path / "secret").write_text("hunter2\n")
    login = "[kafka]\nsasl = 'PLAIN'\nusername = 'me'\n"
    for config in (
        load(SMALLEST + login + "password = { from_file = 'secret' }"),
        load(SMALLEST + login, KAFKA__PASSWORD__FROM_FILE=str(tmp_path / "secret")),
    ):
        assert config.kafka.password.get_secret_value() == "hunter2"
        assert "hunter2" not in repr(config)
        assert config.kafka.protocol == "SASL_SSL"
    for wrong in "[kafka]\npassword = 'hunter2'", "[kafka]\npasword = 'hunter2'", "[http]\ntoken = 'hunter2'":
        with pytest.raises(UserError) as raised:
            load(SMALLEST + wrong)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "length"), [("1h30m", 90 * MINUTE), ("10 min", 10 * MINUTE), ("1.5D", 36 * HOUR), ("2w", 14 * DAY)]
)
def test_durations(text, length):
    assert parse_duration(text) == parse_duration(format_duration(length)) == length
