"""`plantwatch publish`."""

from pathlib import Path

import click

from plantwatch.daemon.cli.arguments import config_argument
from plantwatch.daemon.runtime.publishing import publish
from plantwatch.daemon.settings.loading import load_config


@click.command("publish")
@config_argument
def command(config_path: Path) -> None:
    """Send each source's file to its topic, for trials."""
    for topic, count in publish(load_config(config_path)):
        click.echo(f"{topic}: {count:,} messages")
