"""The caps on a source's tags and assets, which keep a wrong setting or sender from filling the memory."""

from plantwatch.connectors.parsing.names import listed, shown
from plantwatch.connectors.records import Record, Rejected
from plantwatch.daemon.ingest.streams import SourceState
from plantwatch.daemon.settings.source import SourceSettings


def admit(record: Record, state: SourceState, settings: SourceSettings) -> Rejected | None:
    """Count a record's asset and tags, or refuse it. Those already known carry on when a cap is reached."""
    if record.asset not in state.assets and len(state.assets) >= settings.max_assets:
        return Rejected(
            "too_many_assets", f"{shown(record.asset)} is past `max_assets`, which is {settings.max_assets}"
        )
    if not state.names.issuperset(record.values):
        new = [tag for tag in record.values if tag not in state.names]
        if len(state.names) + len(new) > settings.max_tags:
            return Rejected("too_many_tags", f"{listed(new, 3)} would pass `max_tags`, which is {settings.max_tags}")
        state.names.update(new)
    state.assets.add(record.asset)
    return None
