"""What is kept of each source and asset."""

from dataclasses import dataclass, field

from plantwatch.connectors.records import Value
from plantwatch.daemon.ingest.alignment import Aligner
from plantwatch.daemon.ingest.averaging import StepMean
from plantwatch.daemon.ingest.cadence import Cadence
from plantwatch.daemon.ingest.sample_and_hold import SampleAndHold
from plantwatch.models.stored import stored


@stored("stream")
@dataclass(slots=True)
class Stream:
    """One asset of a source that leads some monitor's inputs."""

    last: int | None = None  # row
    last_values: dict[str, Value] = field(default_factory=dict)
    first: int = 0
    count: int = 0  # of rows
    cadence: Cadence = field(default_factory=Cadence)
    tags: tuple[str, ...] = ()  # those that have had a number, sorted
    missing: dict[str, int] = field(default_factory=dict)  # for the tags that the last row lacked: since when
    joined_tags: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the same as `tags`, by further input
    aligner: Aligner | None = None  # once tags have come one by one
    step: StepMean | None = None  # while whole rows are being averaged
    split_rows: bool = False  # its messages look like whole rows, but each brings other tags
    heard_at: int = 0  # the source's newest time when this asset last sent a change


@stored("source_rows")
@dataclass
class SourceState:
    identity: str
    streams: dict[str | None, Stream] = field(default_factory=dict)
    # Its readings, for each source whose rows they join and for each asset of that source.
    holders: dict[str, dict[str | None, SampleAndHold]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # every tag so far, for the cap
    assets: set[str | None] = field(default_factory=set)
    newest: int = 0


@stored("row_builder")
@dataclass
class BuilderState:
    sources: dict[str, SourceState] = field(default_factory=dict)
