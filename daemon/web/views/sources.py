"""Each source's rate, tags and latest rejects."""

import time
from dataclasses import asdict
from typing import Any

import orjson

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.encoding import encode_rejects
from plantwatch.daemon.ingest.tag_status import SourceStatus
from plantwatch.daemon.runtime.activity import Activity
from plantwatch.daemon.runtime.engines import Engines
from plantwatch.daemon.settings.config import Config
from plantwatch.daemon.web.rates import Rates
from plantwatch.daemon.web.views.attention import is_stale
from plantwatch.daemon.web.views.plain import moment, plain

MOST_TAGS = 500  # of one source; dead ones come first


def sources_view(config: Config, engines: Engines, since_start: Activity, rates: Rates) -> list[dict[str, Any]]:
    return [_source(config, engines, since_start, rates, name) for name in since_start.sources]


def _source(config: Config, engines: Engines, since_start: Activity, rates: Rates, name: str) -> dict[str, Any]:
    activity, settings = since_start.sources[name], config.sources[name]
    described = []
    for shared in engines:
        with shared.view() as engine:
            described.append(engine.inputs.status(name))
    period = next((one.period for one in described if one.period), None)
    quiet = time.time() - (activity.last_arrival or since_start.started)
    leads = any(monitor.inputs[0] == name for monitor in config.monitors.values())
    rejects = encode_rejects(list(activity.recent_rejects)[::-1], config.sources)
    return {
        "source": name,
        "topic": settings.topic,
        "format": settings.format,
        "role": "rows" if name in config.row_sources else "labels",
        "period": period and period / SECOND,
        "assets": sum(one.assets for one in described),
        "records": activity.records,
        "per_minute": rates.per_minute(name),
        "rates": rates.history(name),
        "lag": sum(shared.lag.get(name, 0) for shared in engines),
        "time": moment(activity.last_time),
        "age": activity.last_arrival and quiet,
        "silent": bool(engines) and leads and is_stale(quiet, period),
        **tags_view(described),
        "rejected": dict(activity.rejected),
        "rejected_lately": rates.rejected_lately(name),
        "rejects": [orjson.loads(line) for line in rejects],
    }


def tags_view(statuses: list[SourceStatus]) -> dict[str, Any]:
    """From each shard's status of one source. A tag is dead if it is so in any."""
    tags: dict[str, dict[str, Any]] = {}
    for tag in sorted((tag for status in statuses for tag in status.tags), key=lambda tag: not tag.dead):
        if (first := tags.get(tag.tag)) is None:
            tags[tag.tag] = asdict(tag)
        else:
            first["dead_in"] += tag.dead_in
            first["last_value"] = None
    return {
        "tag_count": len(tags),
        "dead_count": sum(tag["dead"] for tag in tags.values()),
        "tags": [plain(tag) for tag in list(tags.values())[:MOST_TAGS]],
    }
