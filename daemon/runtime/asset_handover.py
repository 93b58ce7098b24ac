"""A shard's extra duties when assets are spread over partitions."""

import logging
import time
from collections.abc import Collection
from itertools import islice

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.commands import Adopt, Retire
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.runtime.backfill import Backfill
from plantwatch.daemon.runtime.claims import MOVED, REFRESH, Claim, Claims
from plantwatch.daemon.runtime.shard_state import ShardState
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.runtime.topics import TopicLayout

log = logging.getLogger(__name__)


class AssetHandover:
    """Claims the assets that come here, teaches them their past, and lets go of those that leave."""

    def __init__(
        self, shard: int, layout: TopicLayout, state: ShardState, shared: SharedEngine, claims: Claims
    ) -> None:
        self._shard, self._layout, self._state, self._shared = shard, layout, state, shared
        self._claims, self._config = claims, layout.config
        with shared.view() as engine:
            self._met = {asset for _, asset in engine.runners}
        self._claimed: dict[str | None, float] = {}  # when; None stands for having caught up
        self._left: set[str] = set()

    def welcome(self, monitors: Collection[str], cluster: Cluster, backfill: Backfill) -> bool:
        """Teach assets that are new here their past: history files, and partitions that they were on before.

        Returns whether any was taught, in which case a snapshot must follow.
        """
        with self._shared.view() as engine:
            new = {asset: at for asset, at in engine.inputs.first_times().items() if asset not in self._met}
            if not (new and monitors):
                return False
            self._met &= engine.inputs.assets()  # the others have expired
            ends = self._state.positions | engine.inputs.first_offsets()  # the rest is still to come here
        most = sum(self._config.sources[name].max_assets for name in self._config.row_sources)
        new = dict(islice(new.items(), max(0, most - len(self._met))))  # the rest will be rejected
        self._met |= new.keys()
        if new:
            self._claims.refresh()  # it may have been elsewhere only a moment ago
        earlier = {shard for asset in new for shard in self._claims.holders(asset)} - {self._shard}
        if not earlier and not (new and any(source.history for source in self._config.used_sources.values())):
            return False
        log.info("Shard %d is learning the past of %d new assets.", self._shard, len(new))
        rows, of = self._config.row_sources, self._layout.partitions
        partitions = {key: at for shard in earlier for key, at in of(shard).items() if key[0] in rows}
        offsets = cluster.ends(set(partitions.values()))
        ends |= {key: offsets[at] for key, at in partitions.items()}
        partitions |= {key: at for key, at in of(self._shard).items() if key[0] not in rows}

        def keep(source: str, record: Record) -> bool:
            if record.asset is None:
                return True
            return record.asset in new and (source not in rows or record.time < new[record.asset])

        self._shared.apply(Adopt(backfill.afresh(monitors, partitions, ends, keep)))
        return True

    def review(self) -> None:
        """With no backlog: let go of assets whose later rows have gone to another shard.

        One with an open alert goes at once, as nothing here could end it. The others, and one that has come back
        before, are kept for a day in case their producer is merely not keying them.
        """
        for asset in self._claims.contested & self._met:
            assert asset is not None
            others = [claim for shard, claim in self._claims.holders(asset).items() if shard != self._shard]
            newest, own = max(others, key=lambda claim: claim.latest_row), self._claim(asset)
            silence = newest.made - self._claims.holders(asset).get(self._shard, own).made
            if newest.latest_row > own.latest_row and (silence > MOVED or (own.alerts and asset not in self._left)):
                self._shared.handed_over = (*self._shared.handed_over[-1000:], *newest.alerts)
                self._shared.apply(Retire(asset, newest.alerts))
                self._met.remove(asset)
                self._left.add(asset)
                self._claimed.pop(asset, None)

    @property
    def has_news(self) -> bool:
        return bool(self._state.strays) and self._claims.caught_up >= set(range(self._layout.shards))

    def settle_strays(self) -> tuple[int, Output]:
        """Once all shards have said which assets they have: how many labels waited, and those that are nobody's."""
        if not self.has_news:
            return 0, Output()
        strays, self._state.strays = self._state.strays, []
        return len(strays), Output(rejects=[one for one in strays if not self._claims.holders(one.asset or "")])

    def claims_due(self, assets: Collection[str | None]) -> list[MessageBatch]:
        now = time.monotonic()
        names: list[str | None] = [asset for asset in assets if asset is not None]
        names += [] if self._shared.catching_up else [None]
        due = [name for name in names if name not in self._claimed or now - self._claimed[name] > REFRESH]
        self._claimed |= dict.fromkeys(due, now)
        return [self._claim(name).message(self._config.kafka.topic("assets"), self._shard, name) for name in due]

    def _claim(self, asset: str | None) -> Claim:
        with self._shared.view() as engine:
            keys = [(monitor, asset) for monitor in self._config.monitors]
            memories = [engine.runners[key].monitor.memory for key in keys if key in engine.runners]
            alerts = tuple(alert.id for memory in memories for alert in memory.open_alerts.values())
            return Claim(int(time.time()), max((memory.clock or 0 for memory in memories), default=0), alerts)
