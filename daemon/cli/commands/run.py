"""`plantwatch run`."""

import logging
from pathlib import Path

import click

from plantwatch.daemon.cli.arguments import config_argument
from plantwatch.daemon.cli.stopping import stop_event
from plantwatch.daemon.service.memory import share_heaps


@click.command("run")
@config_argument
def command(config_path: Path) -> None:
    """Run the monitors on Kafka, until SIGTERM or Ctrl-C."""
    stop = stop_event()  # before the slow imports, so that a signal during them also ends in good order
    share_heaps()

    from plantwatch.daemon.config.loading import load_config
    from plantwatch.daemon.service.hub import Hub
    from plantwatch.daemon.service.layout import check_runnable
    from plantwatch.daemon.service.supervisor import Supervisor
    from plantwatch.daemon.state.folder import locked_folder
    from plantwatch.daemon.training.queue import FitQueue
    from plantwatch.daemon.web.server import serving

    config = load_config(config_path)
    check_runnable(config)
    with locked_folder(config.state.dir), FitQueue(config.training) as fits, serving(hub := Hub(config, fits)) as url:
        logging.getLogger(__name__).info("The status page is at %s/", url)
        Supervisor(hub, stop).run()
