"""`plantwatch rollback`."""

import click

from plantwatch.daemon.cli.remote import Remote, remote_monitor


@click.command("rollback")
@remote_monitor()
@click.argument("version", type=int, required=False)
@click.option("--pin/--no-pin", default=True, help="Keep it until `models --unpin`, or only until the next fit.")
def command(remote: Remote, version: int | None, pin: bool) -> None:
    """Serve an earlier version of a monitor's model, and pin it.

    VERSION is one that `plantwatch models` lists as kept. Without it, this goes back by one.
    """
    remote.act("rollback", version=version, pin=pin)
