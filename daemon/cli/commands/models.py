"""`plantwatch models`."""

import json
from typing import Any

import click

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.cli.remote import Remote, print_rows, remote_monitor

EVERY = 10**8


@click.command("models")
@remote_monitor(required=False)
@click.option("--retrain", is_flag=True, help="Retrain now.")
@click.option("--pin", is_flag=True, help="Keep the serving version, whatever later fits show.")
@click.option("--unpin", is_flag=True, help="Let new fits take over again.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines, with each version's evidence.")
def command(remote: Remote, retrain: bool, pin: bool, unpin: bool, as_json: bool) -> None:
    """List the model that serves each monitor, or one monitor's versions."""
    if retrain + pin + unpin + as_json > 1:
        raise UserError("give only one of --retrain, --pin, --unpin and --json")
    if remote.monitor is None and (retrain or pin or unpin):
        raise UserError("name the monitor after the config")
    if pin:
        remote.act("rollback", version=remote.view()["model"])
    elif retrain or unpin:
        remote.act("retrain" if retrain else "unpin")
    else:
        _list(remote, as_json)


def _list(remote: Remote, as_json: bool) -> None:
    monitors = remote.client.get("monitors", monitor=remote.monitor, limit=EVERY)["monitors"]
    monitors = [one for one in monitors if remote.asset in (None, one["asset"])]
    if remote.monitor is not None and len(monitors) <= 1:
        view = remote.view() if not monitors else Remote(remote.client, remote.monitor, monitors[0]["asset"]).view()
        entries = view["versions"][::-1]
        headings = "Version", "Made", "State", "Recipe", "Real", "Virtual", "Why"
        rows = [_version_row(version, view["pinned"]) for version in entries]
    else:
        entries = [{name: value for name, value in one.items() if name != "spark"} for one in monitors]
        headings = "Monitor", "Asset", "State", "Version", "Labels", "Error", "Naive error"
        rows = list(map(_monitor_row, entries))
    if as_json:
        for entry in entries:
            click.echo(json.dumps(entry))
    elif rows:
        print_rows(headings, rows)
    else:
        click.echo("There is no model on this instance yet.", err=True)


def _version_row(version: dict[str, Any], pinned: bool) -> tuple[object, ...]:
    if version["serving"]:
        state = "pinned" if pinned else "serving"
    else:
        state = ("promoted" if version["promoted"] else "refused") + (", kept" if version["kept"] else "")
    samples = version["real_samples"], version["virtual_samples"]
    return version["number"], version["time"], state, version["recipe"], *samples, version["why"]


def _monitor_row(one: dict[str, Any]) -> tuple[object, ...]:
    version = f"{one['model']}, pinned" if one["pinned"] else one["model"]
    errors = ("" if one[name] is None else f"{one[name]:.4g}" for name in ("error", "naive_error"))
    return one["monitor"], one["asset"], one["state"], version, one["labels"], *errors
