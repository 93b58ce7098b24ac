"""A `[sources.NAME]` table of the config."""

from plantwatch.connectors.layout import Layout
from plantwatch.daemon.config.types import ConfigPath, Duration, PositiveDuration


class SourceSettings(Layout):
    topic: str | None = None
    file: ConfigPath | None = None
    history: ConfigPath | None = None
    delay: Duration | None = None
    period: PositiveDuration | None = None
    aggregate: str = "mean"
    max_age: PositiveDuration | None = None
    keyed_by_asset: bool = False

    def identity(self) -> str:
        """Changes only when stored decoder or row state would no longer apply."""
        return self.model_dump_json(include={"format", "asset", "pattern", "period"})
