"""`plantwatch models --approve` and `--record` against a running daemon."""

import pytest
from click.testing import CliRunner

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.cli.commands import models
from tests.web.plant import ASSET, learned_state, running_site, write_config


def test_a_candidate_is_approved_and_its_record_written(tmp_path):
    def run(*arguments):
        given = [str(site.path), "quality", "--asset", ASSET, *arguments]
        return CliRunner().invoke(models.command, given, catch_exceptions=False).stdout

    state, record = learned_state(tmp_path), tmp_path / "record.html"
    with running_site(write_config(tmp_path, soft='promotion = "manual"'), state) as site:
        with pytest.raises(UserError, match="no version waits"):
            run("--approve")
        serving = site.view("quality")["model"]
        run("--retrain")
        site.fit()
        assert (site.view("quality")["model"], "candidate" in run().splitlines()[-1]) == (serving, True)
        assert f"Approved version {serving + 1}" in run("--approve")
        assert f"version {serving + 1}" in run("--record", str(record))
        page = record.read_text()
        assert "at 127.0.0.1, on" in page
        assert not any(markup in page for markup in ("<script", "<img", "<a ", "<i>")), "users' text stays text"
        run("--record", str(record), "--version", "1")
        assert "By nobody" in record.read_text()
        with pytest.raises(UserError, match="no version 99"):
            run("--record", str(record), "--version", "99")
        assert f"Approved version {serving}" in run("--approve", str(serving))
