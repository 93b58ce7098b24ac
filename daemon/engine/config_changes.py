"""What a restart with another config means for each monitor's state."""

from dataclasses import dataclass, field
from typing import Any

from plantwatch.connectors.errors import UserError
from plantwatch.daemon.engine.runner import MonitorKey
from plantwatch.daemon.settings.config import Config
from plantwatch.models.stored import stored
from plantwatch.models.versions import Versions

_ROW_SETTINGS = {"period", "asset", "pattern"}  # of a source: with other values, its rows mean something else
_TAG_SETTINGS = {"tags", "exclude", "rename", "calculated"}  # of a source or monitor: which tags the rows have


@stored("fingerprint")
@dataclass(frozen=True)
class Fingerprint:
    """The settings that a monitor's state depends on."""

    identity: dict[str, Any]  # after a change in these it starts afresh
    recipe: dict[str, Any]  # after a change in these it keeps its samples, and refits
    source_tags: dict[str, Any] = field(default_factory=dict)

    def is_retagged(self, before: "Fingerprint") -> bool:
        return bool(
            changed(before.source_tags, self.source_tags) or changed(before.recipe, self.recipe) & _TAG_SETTINGS
        )


def fingerprint(config: Config, name: str) -> Fingerprint:
    settings, sources = config.monitors[name], config.sources
    identity = settings.model_dump(mode="json", include=set(settings.identity_fields))
    identity["kind"] = settings.kind
    identity["rows"] = sources[settings.inputs[0]].model_dump(mode="json", include=_ROW_SETTINGS)
    identity |= {f"where {source}": sources[source].where for source in settings.defining_sources}
    tags = {source: sources[source].model_dump(mode="json", include=_TAG_SETTINGS) for source in settings.inputs}
    return Fingerprint(identity, settings.model_dump(mode="json", include=set(settings.recipe_fields)), tags)


def changed(before: dict[str, Any], now: dict[str, Any]) -> set[str]:
    """The settings that differ. One that only one of two versions of plantwatch has is no change."""
    return {name for name in before.keys() & now.keys() if before[name] != now[name]}


def pin_at_stake(key: MonitorKey, versions: Versions, settings: set[str]) -> UserError:
    name, asset = key
    whose, option = (f" for {asset!r}", f" --asset {asset}") if asset is not None else ("", "")
    return UserError(
        f"version {versions.serving_number} of {name!r} is pinned{whose}, and cannot serve after "
        f"the change to {', '.join(sorted(settings))}. Undo the change to keep the pin. To give the pin up, "
        f"start with the old config, run `plantwatch models CONFIG {name}{option} --unpin`, and make the change again"
    )
