"""Find files, and open them as text."""

import codecs
import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from plantwatch.connectors.errors import UserError
from plantwatch.connectors.layout import Layout
from plantwatch.connectors.parsing.names import suggest

UNDECODED = "\N{REPLACEMENT CHARACTER}"


def find_files(path: Path) -> list[Path]:
    """The file, or those that a pattern with * or ? matches, by name."""
    if path.is_file():
        return [path]
    if path.is_dir():
        raise UserError(f"{path} is a folder; name its files with a pattern such as {path / '*.csv'}")
    if "*" not in str(path) and "?" not in str(path):
        near = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise UserError(f"{path} does not exist.{suggest(path.name, near)}")
    matches = map(Path, sorted(glob.glob(str(path).replace("[", "[[]"), recursive=True)))  # noqa: PTH207
    # Excel keeps a lock file, "~$name.xlsx", beside a workbook that is open.
    if found := [match for match in matches if match.is_file() and not match.name.startswith("~$")]:
        return found
    raise UserError(f"no file matches {path}")


@contextmanager
def open_text(path: Path, layout: Layout) -> Iterator[TextIO]:
    """Bytes that are not in the encoding become `UNDECODED`, since they do no harm in a title or a row of units."""
    try:
        with path.open("rb") as file:
            marked = "utf-16" if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8"
        with path.open(encoding=layout.encoding or marked, errors="replace", newline="") as text:
            if text.read(1) != "\N{ZERO WIDTH NO-BREAK SPACE}":
                text.seek(0)
            yield text
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise wrong_encoding(path, 1, layout) from None


def wrong_encoding(path: Path, line: int, layout: Layout) -> UserError:
    return UserError(
        f"{path}, line {line}: this is not {layout.encoding or 'UTF-8'} text. Save it as UTF-8, or set `encoding`: "
        'Excel in western Europe and the Americas writes "cp1252"'
    )
