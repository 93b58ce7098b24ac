"""What stops the reading of a file, whether it holds a table or messages."""

from pathlib import Path

from plantwatch.connectors.errors import DateOrderError, UserError
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.times import format_time
from plantwatch.connectors.records import Rejected

_FAR_PAST = 5  # times `max_tags`. Up to there, a stray field or a renamed tag costs only its own readings


def stop_if_ambiguous(path: Path, rejected: Rejected) -> None:
    """An ambiguity is never about one line alone, and a setting settles it."""
    if rejected.reason.startswith("ambiguous"):
        failure = DateOrderError if rejected.reason == "ambiguous_date" else UserError
        raise failure(f"{path}, line {rejected.offset}: {rejected.detail} [{rejected.reason}]")


def require_few_tags(path: Path, count: int, layout: Layout) -> None:
    if count > _FAR_PAST * layout.max_tags:
        raise UserError(
            f"{path} has over {_FAR_PAST * layout.max_tags:,} tags, and `max_tags` is {layout.max_tags:,}; "
            "see that `tag` names the right column, and choose among a plant's tags with `tags`"
        )


def unusable(path: Path, first: Rejected) -> UserError:
    return UserError(f"{path}: no line can be used. Line {first.offset}: {first.detail}")


def far_from_the_rest(time: int, line: int = 0) -> Rejected:
    return Rejected("absurd_time", f"it is dated {format_time(time)}, far from everything else in the file", line)
