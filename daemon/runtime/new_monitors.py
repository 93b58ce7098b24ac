"""Teach the monitors that are new in the config their past, while the others serve."""

import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.commands import Adopt
from plantwatch.daemon.runtime.backfill import Backfill, Offsets, Partitions
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.settings.config import Config


class NewMonitors:
    """The monitors that are still learning, on a thread and in an engine of their own, up to `ends`.

    The shard's engine keeps their later rows. With `assets`, they learn no others.
    """

    def __init__(
        self,
        names: list[str],
        config: Config,
        cluster: Cluster,
        partitions: Partitions,
        ends: Offsets,
        assets: Collection[str | None] | None,
    ) -> None:
        self.names, self.ends = names, ends if names else {}  # both are empty once they serve
        self._stop, self._thread = threading.Event(), ThreadPoolExecutor(1, thread_name_prefix="new-monitors")

        def keep(_: str, record: Record) -> bool:
            return assets is None or record.asset is None or record.asset in assets

        backfill = Backfill(config, cluster, self._stop, beat=lambda: None)
        self._learned = self._thread.submit(backfill.afresh, names, partitions, ends, keep) if names else None

    def hand_over(self, shared: SharedEngine) -> bool:
        """Returns whether they have just begun to serve, in which case a snapshot must follow."""
        if self._learned is None or not self._learned.done():
            return False
        shared.apply(Adopt(self._learned.result()))
        self.names, self.ends, self._learned = [], {}, None
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.shutdown()
