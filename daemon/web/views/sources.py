"""Each source's rate, tags and latest rejects."""

import time
from typing import Any

import orjson

from plantwatch.connectors.records import SECOND
from plantwatch.daemon.engine.encoding import encode_rejects
from plantwatch.daemon.runtime.hub import Hub
from plantwatch.daemon.web.rates import Rates
from plantwatch.daemon.web.views.attention import is_stale
from plantwatch.daemon.web.views.plain import moment, plain

MOST_TAGS = 500  # of one source; dead ones come first


def sources_view(hub: Hub, rates: Rates) -> list[dict[str, Any]]:
    return [_source(hub, rates, name) for name in hub.sources]


def _source(hub: Hub, rates: Rates, name: str) -> dict[str, Any]:
    activity, settings, stations = hub.sources[name], hub.config.sources[name], list(hub.stations.values())
    described = []
    for station in stations:
        with station.view() as engine:
            described.append(engine.builder.describe(name))
    period = next((one["period"] for one in described if one["period"]), None)
    quiet = time.time() - (activity.last_arrival or hub.started)
    leads = any(monitor.inputs[0] == name for monitor in hub.config.monitors.values())
    rejects = encode_rejects(list(activity.recent_rejects)[::-1], hub.config.sources)
    return {
        "source": name,
        "topic": settings.topic,
        "format": settings.format,
        "role": "rows" if name in hub.config.row_sources else "labels",
        "period": period and period / SECOND,
        "assets": sum(one["assets"] for one in described),
        "records": activity.records,
        "per_minute": rates.per_minute(name),
        "rates": rates.history(name),
        "lag": sum(station.lag.get(name, 0) for station in stations),
        "time": moment(activity.last_time),
        "age": activity.last_arrival and quiet,
        "silent": bool(stations) and leads and is_stale(quiet, period),
        **tags_view(described),
        "rejected": dict(activity.rejected),
        "rejected_lately": rates.rejected_lately(name),
        "rejects": [orjson.loads(line) for line in rejects],
    }


def tags_view(described: list[dict[str, Any]]) -> dict[str, Any]:
    """From what each shard's row builder describes. A tag is dead if it is so in any."""
    tags: dict[str, dict[str, Any]] = {}
    for tag in sorted((tag for one in described for tag in one["tags"]), key=lambda tag: not tag["dead"]):
        if (first := tags.setdefault(tag["tag"], tag)) is not tag:
            first["dead_in"] += tag["dead_in"]
            first["last_value"] = None
    return {
        "tag_count": len(tags),
        "dead_count": sum(tag["dead"] for tag in tags.values()),
        "tags": [plain(tag) for tag in list(tags.values())[:MOST_TAGS]],
    }
