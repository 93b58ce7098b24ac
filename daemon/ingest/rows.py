"""A block of rows, as a monitor receives it."""

from dataclasses import dataclass, field

from plantwatch.models.arrays import Floats, Ints


@dataclass(slots=True)
class Rows:
    """Consecutive rows of one asset. Monitors may share a block, so none writes to its arrays."""

    times: Ints  # microseconds; strictly rising, also from one block to the next
    # A block ends where a tag first appears. A vanished tag stays, as NaN. Match tags by name when the tuple changes.
    tags: tuple[str, ...]
    values: Floats  # [row, tag]; NaN where a reading is missing, bad, stale or text
    period: int | None  # the usual step, None on the very first row; rows need not be evenly spaced
    # The tags that the monitor's `context_tags` names, for each row: a number, text or None.
    context: dict[str, list[float | str | None]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, part: slice) -> "Rows":
        context = {tag: values[part] for tag, values in self.context.items()}
        return Rows(self.times[part], self.tags, self.values[part], self.period, context)
