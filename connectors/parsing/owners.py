"""Which device each tag comes from, so that two with one name for a tag are never mixed."""

from typing import Any

from plantwatch.connectors.parsing.names import shown
from plantwatch.connectors.records import MINUTE, Record, Rejected

_MOST_OWNED = 100_000  # tags, over all assets
_HANDOVER = 10 * MINUTE  # of silence, after which another sender may take over a tag's name


class TagOwners:
    """Sees all of a source's records in time order, whichever partition or file they are from."""

    def __init__(self, memory: dict[str, Any]) -> None:
        self._owners: dict[tuple[str | None, str], tuple[str, int]] = memory.setdefault("owners", {})

    def vet(self, record: Record) -> Rejected | None:
        """Take out of a record the readings whose names belong to another sender, and say so.

        A whole row is emptied, since the rest of it would make the owner's tags missing.
        """
        senders, record.senders = record.senders or {}, None
        owners, time, problem = self._owners, record.time, None
        for tag, sender in senders.items():
            name = record.asset, tag
            owner, heard = owners.get(name, (sender, time))
            if owner != sender and time < heard + _HANDOVER:
                del record.values[tag]
                problem = problem or Rejected(
                    "ambiguous_tag",
                    f"{shown(tag)} comes from both {shown(owner)} and {shown(sender)}; "
                    "tell them apart with `asset`, `tag`, `pattern` or `where`",
                    record.offset,
                )
            elif name in owners or len(owners) < _MOST_OWNED:
                owners[name] = sender, max(time, heard)
        if problem and record.whole:
            record.values.clear()
        return problem
