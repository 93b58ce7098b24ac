"""A shard's extra duties when assets are spread over partitions."""

import logging
import time
from collections.abc import Collection
from itertools import islice

from plantwatch.connectors.kafka.cluster import Cluster
from plantwatch.connectors.kafka.writer import MessageBatch
from plantwatch.connectors.records import Record
from plantwatch.daemon.engine.output import Output
from plantwatch.daemon.runtime.backfill import Backfill
from plantwatch.daemon.runtime.claims import REFRESH, Claims, claim
from plantwatch.daemon.runtime.shard_state import ShardState
from plantwatch.daemon.runtime.shared_engine import SharedEngine
from plantwatch.daemon.runtime.topics import TopicLayout

log = logging.getLogger(__name__)


class AssetHandover:
    def __init__(
        self,
        shard: int,
        layout: TopicLayout,
        state: ShardState,
        station: SharedEngine,
        claims: Claims,
        learner: Backfill,
    ) -> None:
        self._shard, self._layout, self._state, self._station = shard, layout, state, station
        self._claims, self._learner, self._config = claims, learner, layout.config
        self._met = {asset for _, asset in station.engine.slots}
        self._claimed: dict[str | None, float] = {}  # when; None stands for having caught up

    def welcome(self, cluster: Cluster) -> bool:
        """Teach assets that are new here their past: history files, and partitions that they were on before.

        Returns whether any was taught, in which case a snapshot must follow.
        """
        new = {asset: at for asset, at in self._station.engine.intake.first_times().items() if asset not in self._met}
        most = sum(self._config.sources[name].max_assets for name in self._config.row_sources)
        new = dict(islice(new.items(), max(0, most - len(self._met))))  # the rest will be rejected
        self._met |= new.keys()
        earlier = {shard for asset in new for shard in self._claims.holders(asset)} - {self._shard}
        if not earlier and not (new and any(source.history for source in self._config.used_sources.values())):
            return False
        log.info("Shard %d is learning the past of %d new assets.", self._shard, len(new))
        rows = self._config.row_sources
        lanes = {lane: at for shard in earlier for lane, at in self._layout.lanes(shard).items() if lane[0] in rows}
        offsets = cluster.ends(set(lanes.values()))
        ends = self._state.positions | self._station.engine.intake.first_offsets()  # the rest is still to come here
        ends |= {lane: offsets[at] for lane, at in lanes.items()}
        lanes |= {lane: at for lane, at in self._layout.lanes(self._shard).items() if lane[0] not in rows}

        def keep(source: str, record: Record) -> bool:
            if record.asset is None:
                return True
            return record.asset in new and (source not in rows or record.time < new[record.asset])

        taught = self._learner.afresh(self._config.monitors, lanes, ends, keep)
        with self._station.changing() as engine:
            engine.roster.adopt(taught.roster)
            engine.reconcile_alerts()
        return True

    def review(self) -> None:
        """Let go of assets that have moved away."""
        for asset in [asset for asset in self._met if asset and self._claims.has_left(asset, self._shard)]:
            if asset in self._claimed and time.monotonic() - self._claimed[asset] < REFRESH:
                continue  # it has just come back
            with self._station.changing() as engine:
                engine.retire(asset)
                self._station.note("retire", asset)
            self._met.remove(asset)

    @property
    def can_settle_strays(self) -> bool:
        return bool(self._state.strays) and self._claims.caught_up >= set(range(self._layout.shards))

    def settle_strays(self, output: Output) -> int:
        """Report the labels that no shard has an asset for, once all have said which they have. Returns how many."""
        strays = self._state.strays
        if not self.can_settle_strays:
            return 0
        output.rejects += [reject for reject in strays if not self._claims.holders(reject.asset or "")]
        self._state.strays = []
        return len(strays)

    def claims_due(self, assets: Collection[str | None]) -> list[MessageBatch]:
        now = time.monotonic()
        names: list[str | None] = [asset for asset in assets if asset is not None]
        names += [] if self._station.catching_up else [None]
        due = [name for name in names if name not in self._claimed or now - self._claimed[name] > REFRESH]
        self._claimed |= dict.fromkeys(due, now)
        return [claim(self._config.kafka.topic("assets"), self._shard, name) for name in due]
