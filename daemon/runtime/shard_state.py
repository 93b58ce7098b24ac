"""All that a shard stores."""

import hashlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import plantwatch.connectors
import plantwatch.daemon
import plantwatch.models
from plantwatch.daemon.engine.engine import EngineState
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.ingest.rejects import Reject
from plantwatch.daemon.settings.config import Config
from plantwatch.models.stored import stored

MOST_STRAYS = 20_000


@stored("shard")
@dataclass
class ShardState:
    """What a shard keeps besides its engine's state."""

    positions: dict[PartitionKey, int] = field(default_factory=dict)  # the next offset to read
    topic_ids: dict[str, str] = field(default_factory=dict)  # by source: what those offsets belong to
    marks: dict[PartitionKey, int] | None = None  # the ends at the very first start, until they are reached
    keyed: bool = False
    behaviour: str = ""  # see `behaviour`
    strays: list[Reject] = field(default_factory=list)  # labels of assets that another shard may yet claim

    def sort_out_labels(self, output: Output, config: Config, shard: int) -> None:
        """Every shard reads every label, so only the first reports those that are unreadable or nobody's."""
        if not (self.keyed and output.rejects):
            return
        labels_only = config.used_sources.keys() - config.row_sources
        rejects, output.rejects = output.rejects, []
        for reject in rejects:
            if reject.reason == "unknown_asset":
                if shard == 0 and len(self.strays) < MOST_STRAYS:
                    self.strays.append(reject)
            elif shard == 0 or reject.monitor is not None or reject.source not in labels_only:
                output.rejects.append(reject)


def from_items(items: dict[Any, Any]) -> tuple[ShardState, EngineState]:
    """A snapshot has an item for each monitor, by its key, and one with no name for all the rest."""
    shard, engine = items[None]
    engine.monitors.runners = {key: saved for key, saved in items.items() if key is not None}
    return shard, engine


def behaviour(config: Config) -> str:
    """Equal for two runs only if the same records lead both to the same fits."""
    sources = {name: source.model_dump(exclude={"file", "history"}) for name, source in config.used_sources.items()}
    monitors = {name: monitor.model_dump() for name, monitor in config.monitors.items()}
    return hashlib.sha256(repr((_code(), sources, monitors)).encode()).hexdigest()


@cache
def _code() -> str:
    digest = hashlib.sha256()
    for package in plantwatch.connectors, plantwatch.daemon, plantwatch.models:
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
