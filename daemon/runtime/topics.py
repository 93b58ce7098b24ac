"""Which topics exist, and which of their partitions each shard reads.

A shard is the unit that moves between instances: one engine, one transactional id and one partition of the state
topic. With `keyed_by_asset`, shard N reads partition N of the sources of rows; otherwise there is one shard, which
reads all. Every shard reads all labels.
"""

from dataclasses import dataclass

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.kafka.cluster import Cluster, Topic
from plantwatch.connectors.kafka.reader import Partition
from plantwatch.daemon.ingest.merge import PartitionKey
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.state.store import TOPIC_CONFIG

OUTPUTS = ("predictions", "alerts", "rejected")


def check_runnable(config: Config) -> None:
    for name, source in config.used_sources.items():
        if not source.topic and (name in config.row_sources or not source.history):
            raise UserError(f"sources.{name} has no topic to read; set one, or use `plantwatch replay` for files")


@dataclass(frozen=True)
class TopicLayout:
    """The topics as they were at one moment."""

    config: Config
    topics: dict[str, Topic]  # those that exist, ours included

    @classmethod
    def survey(cls, config: Config, cluster: Cluster) -> "TopicLayout":
        inputs = {source.topic for source in config.used_sources.values() if source.topic}
        own = (*OUTPUTS, "state", "assets") if config.keyed_by_asset else (*OUTPUTS, "state")
        return cls(config, cluster.topics({*inputs, *map(config.kafka.topic, own)}))

    @classmethod
    def prepare(cls, config: Config, cluster: Cluster) -> "TopicLayout":
        """Create what is missing of our own topics."""
        layout = cls.survey(config, cluster)
        wanted: dict[str, tuple[int | None, dict[str, str]]] = {name: (None, {}) for name in OUTPUTS}
        wanted["state"] = layout.shards, TOPIC_CONFIG
        if config.keyed_by_asset:
            wanted["assets"] = 1, TOPIC_CONFIG
        for name, shape in wanted.items():
            layout.topics[config.kafka.topic(name)] = cluster.ensure_topic(config.kafka.topic(name), *shape)
        return layout

    @property
    def shards(self) -> int:
        return max(1, *map(self._count, self.config.row_sources)) if self.config.keyed_by_asset else 1

    @property
    def missing(self) -> list[str]:
        names = {source.topic for source in self.config.used_sources.values() if source.topic}
        return sorted(names - self.topics.keys())

    def own_id(self, name: str) -> str:
        return self.topics[self.config.kafka.topic(name)].id

    def partitions(self, shard: int) -> dict[PartitionKey, Partition]:
        split = self.config.row_sources if self.config.keyed_by_asset else ()
        return {
            (name, partition): (str(source.topic), partition)
            for name, source in self.config.used_sources.items()
            for partition in range(self._count(name))
            if name not in split or partition == shard
        }

    def _count(self, source: str) -> int:
        topic = self.topics.get(self.config.sources[source].topic or "")
        return topic.partitions if topic else 0
