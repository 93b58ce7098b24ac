"""Every config, command, link and metric that the manual names is real."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import click
import pytest

from plantwatch.daemon.cli import cli
from plantwatch.daemon.monitors.kinds import MONITORS
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines
from plantwatch.daemon.runtime.health import KINDS, Health
from plantwatch.daemon.runtime.metrics import GAUGES, Gauges
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.loading import make_config
from plantwatch.daemon.settings.source import SourceSettings

SECTIONS = {name: get_args(Config.model_fields[name].annotation)[1] for name in Config.monitor_sections}
ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


def blocks(language):
    pattern = re.compile(rf"^ *```{language}\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
    return [
        pytest.param(text, id=f"{page.name}:{n}")
        for page in PAGES
        for n, text in enumerate(pattern.findall(page.read_text()))
    ]


@pytest.mark.parametrize("text", blocks("toml"))
def test_a_config_is_valid(text, tmp_path):
    """A fragment is completed with the sources that it names, and with a monitor if it has none."""
    (tmp_path / "secret").write_text("http://a-secret-that-is-long-enough")
    tables = tomllib.loads(re.sub(r'from_file = "[^"]+"', 'from_file = "secret"', text))
    sources = tables.setdefault("sources", {})
    if not any(section in tables for section in SECTIONS):
        tables["fault_monitors"] = {"any": {"inputs": next(iter(sources), "dcs")}}
    for section, kind in SECTIONS.items():
        for table in tables.get(section, {}).values():
            settings = kind.model_validate(table, context={"folder": tmp_path})
            for name in (*settings.inputs, *settings.label_sources):
                sources.setdefault(name, {})
    assert make_config(tables, tmp_path).monitors


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands_exist_and_take_their_options(text):
    lines = [shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines()]
    assert subprocess.run(["sh", "-n"], input=text, text=True, check=False).returncode == 0
    for words in lines:
        while words and re.match(r"[A-Z_]+=", words[0]):
            words.pop(0)
        if words and Path(words[0]).name == "plantwatch":
            arguments = words[1 : next((i for i, word in enumerate(words) if word in ("|", ">", "&", "2>")), None)]
            command = cli.get_command(None, arguments[0])
            assert command, words
            # Parsed, but not converted: the files that an example names do not exist here.
            given, extra, _ = command.make_parser(click.Context(command)).parse_args(arguments[1:])
            assert not extra, words
            assert all(isinstance(given.get(p.name), str | tuple | list) for p in command.params if p.required), words
        elif words and words[0] == "make":
            assert (
                subprocess.run(["make", "--dry-run", *words[1:]], cwd=ROOT, capture_output=True, check=False).returncode
                == 0
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_setting_command_and_problem_is_documented():
    tables = [field.annotation for field in Config.model_fields.values() if hasattr(field.annotation, "model_fields")]
    tables += [SourceSettings, *SECTIONS.values()]
    names = {*KINDS, *(name for table in tables for name in table.model_fields)}
    names |= {reason for kind in MONITORS.values() for reason in kind.reasons}
    assert [name for name in sorted(names) if not re.search(rf"[`.]{name}\b", MANUAL)] == []
    assert [name for name in cli.list_commands(None) if f"plantwatch {name}" not in MANUAL] == []


def test_every_metric_is_documented():
    config = make_config({"sources": {"dcs": {}}, "fault_monitors": {"m": {"inputs": "dcs"}}})
    gauges = Gauges(config, Engines([]), Health(), Activity(config, Health()))
    families = [family for family in gauges.registry.collect() if not family.name.startswith("plantwatch_process")]
    names = {f.name.removeprefix("plantwatch_") + ("_total" if f.type == "counter" else "") for f in families}
    assert names > GAUGES.keys()
    assert [name for name in sorted(names) if f"`{name}`" not in (ROOT / "docs" / "outputs.md").read_text()] == []


def test_the_python_pages_examples_run(tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL | re.MULTILINE)
    subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "report.html").exists()
