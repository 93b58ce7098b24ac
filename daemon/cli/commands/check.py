"""`plantwatch check`."""

from pathlib import Path

import click

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.cli.arguments import config_argument
from plantwatch.daemon.commissioning.checking import check
from plantwatch.daemon.monitors.wording import counted
from plantwatch.daemon.settings.loading import load_config


@click.command("check")
@config_argument
@click.option("--offline", is_flag=True, help="Try no connection; check the config and its files.")
@click.option("--all-tags", is_flag=True, help="List every tag, however many there are.")
def command(config_path: Path, offline: bool, all_tags: bool) -> None:
    """Validate a config, try each connection, and hold it against what the sources contain."""
    config = load_config(config_path)
    click.echo(
        f"{config_path} is valid: {counted(len(config.sources), 'source')}, {counted(len(config.monitors), 'monitor')}."
    )
    findings = check(config, offline, all_tags)
    if findings.problems:
        more = len(findings.problems) - 1
        raise UserError(findings.problems[0] + (f" (and {counted(more, 'more problem')} above)" if more else ""))
    click.echo(f"\nNo problems, {counted(findings.warnings, 'warning')}.")
