"""The table at the end of a replay."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from plantwatch.daemon.replay.replay import Replayed


def summary(replayed: Replayed) -> Iterator[RenderableType]:
    """Names go in as `Text`, so that none is read as markup."""
    table = Table("Monitor", "Verdict", "Figures", show_lines=True)
    runners = replayed.engine.runners
    for (name, asset), runner in sorted(runners.items(), key=lambda item: (item[0][0], item[0][1] or "")):
        verdict = runner.monitor.verdict()
        figures = "\n".join(f"{figure}: {value}" for figure, value in verdict.figures)
        title = name if asset is None else f"{name}\n{asset}"
        table.add_row(Text(title), Text("\n".join((verdict.summary, *verdict.advice))), Text(figures))
    for name in sorted(replayed.engine.config.monitors.keys() - {name for name, _ in runners}):
        table.add_row(Text(name), Text("No row reached this monitor. `plantwatch check` shows why."), "")
    yield table
    yield Text(
        f"{replayed.records.total():,} records, {replayed.predictions:,} predictions, {replayed.alerts:,} alerts, "
        f"{replayed.fits['ok']:,} fits."
    )
    if failed := replayed.fits.total() - replayed.fits["ok"]:
        yield Text(f"{failed:,} fits did not finish.")
    for (source, reason), count in sorted(replayed.rejects.items()):
        yield Text(f"Rejected from {source}: {count:,} as {reason}.")
