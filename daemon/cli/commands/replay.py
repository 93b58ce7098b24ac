"""`plantwatch replay`."""

from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.files import count_records
from plantwatch.daemon.cli.arguments import config_argument
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.replay.replay import replay
from plantwatch.daemon.replay.summary import summary
from plantwatch.daemon.report.content import report_content
from plantwatch.daemon.report.replay_log import ReplayLog
from plantwatch.daemon.report.writing import write_report
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.settings.loading import load_config


@click.command("replay")
@config_argument
@click.option("--out", type=click.Path(path_type=Path), default="out", show_default=True, help="Folder for the output.")
def command(config_path: Path, out: Path) -> None:
    """Run the monitors over history, as the plant would have seen them."""
    config, replay_log, report = load_config(config_path), ReplayLog(), out / "report.html"
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as progress:
        bar = progress.add_task("Replaying", total=_expected_records(config))

        def watch(output: Output) -> None:
            progress.advance(bar, sum(output.records.values()))
            replay_log.note(output)
            report.unlink(missing_ok=True)  # an earlier one must not stand beside this output if the replay stops

        replayed = replay(config, out, watch)
    write_report(report_content(replayed, replay_log), config_path.name, report)
    console = Console()
    for part in summary(replayed):
        console.print(part)
    if not replayed.predictions:
        raise UserError(f"no row could be used; see {out / 'rejected.jsonl'}, or try `plantwatch check`")
    click.echo(f"The output is in {out}. Open {report} to see it.", err=True)


def _expected_records(config: Config) -> int | None:
    sources = config.used_sources.values()
    counts = [count_records(path, source) for source in sources for path in (source.history, source.file) if path]
    unknown = None in counts or any(source.topic and not source.file for source in sources)
    return None if unknown else sum(filter(None, counts))
