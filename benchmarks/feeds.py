"""What it costs to decode each format and build rows from it, and to read large files."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.scenario import print_table, target
from plantwatch.connectors.files import read_records
from plantwatch.connectors.formats import open_decoder, open_resolver
from plantwatch.connectors.records import SECOND, Record
from plantwatch.daemon.ingest.row_builder import RowBuilder
from plantwatch.daemon.settings.monitor import MonitorSettings
from plantwatch.daemon.settings.source import SourceSettings
from tests.feeds.plant import START, iso
from tests.feeds.senders import READING_JSON, SENDERS

TAGS = [f"TI{number:03}" for number in range(20)]
ROWS = 300
FILE_ROWS = 50_000, 200_000
MOST_GROWTH = 20  # MB, from the smaller file to the larger


def _microseconds_a_row(work: Callable[[], object]) -> float:
    """The least of several tries, since other processes only ever add to it."""
    tries = []
    for _ in range(9):
        start = time.process_time()
        work()
        tries.append(time.process_time() - start)
    return min(tries) * 1e6 / ROWS


def _format_costs(name: str) -> tuple[str, int, float, float]:
    readings = np.random.default_rng(0).normal(50, 10, (ROWS, len(TAGS))).round(4).tolist()
    messages = SENDERS[name]([(START + n * SECOND, dict(zip(TAGS, row))) for n, row in enumerate(readings)])
    # The schema is in the decoder's memory, as it is after the first message, so no registry is asked.
    settings = SourceSettings(format=name, schema_registry="http://registry.invalid")
    decode = open_decoder(settings, {"schemas": {"ids/42": [READING_JSON]}}).decode

    def decode_all() -> list[Record]:
        decoded = [record for message in messages for record in decode(message)]
        return open_resolver(settings, {}).resolve(decoded)[0]

    records = decode_all()

    def build() -> None:
        builder = RowBuilder({"dcs": settings}, {"monitor": MonitorSettings(inputs=("dcs",))})
        builder.push([("dcs", records)])
        builder.finish()

    return name, round(len(messages) / ROWS), _microseconds_a_row(decode_all), _microseconds_a_row(build)


def _read_file(path: Path) -> tuple[float, float]:
    """Rows in a second of CPU time, and the process's peak memory in MB."""
    start = time.process_time()
    count = sum(isinstance(item, Record) for item in read_records(path, SourceSettings()))
    # Linux's own figure, since getrusage would give the parent's peak if that is higher.
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return count / (time.process_time() - start), int(peak) / 1024


def _file_costs(folder: Path, rows: int, step: int) -> tuple[float, float]:
    cells = ",".join(map(str, np.random.default_rng(0).normal(50, 10, len(TAGS)).round(4)))
    with (folder / "export.csv").open("w") as file:
        file.write(",".join(["time", *TAGS]) + "\n")
        file.writelines(f"{iso(START + n * SECOND)},{cells}\n" for n in range(rows)[::step])
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_read_file, folder / "export.csv").result()


def run() -> bool:
    header = "format", "messages a row", "decoding, µs", "building, µs"
    print_table("CPU time for a row of 20 changing tags", header, map(_format_costs, SENDERS))
    table, met = [], True
    with TemporaryDirectory() as folder:
        for order, step in (("oldest first", 1), ("newest first", -1)):
            (_, smaller), (speed, larger) = (_file_costs(Path(folder), rows, step) for rows in FILE_ROWS)
            table.append((order, f"{speed:,.0f}", f"{smaller:.0f}", f"{larger:.0f}"))
            met &= target(f"a file streams, {order}", f"{larger - smaller:+.0f} MB", larger - smaller < MOST_GROWTH)
    print_table(
        "A CSV file of 20 tags", ("order", "rows a second", *(f"MB at {rows:,} rows" for rows in FILE_ROWS)), table
    )
    return met
