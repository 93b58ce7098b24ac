"""The state folder belongs to one daemon at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from plantwatch.connectors.errors import UserError


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies, however it dies."""
    lock = FileLock(folder / "lock", timeout=0)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"another plantwatch is using the state folder {folder}; give each its own state.dir") from None
    except OSError as error:
        raise UserError(f"cannot use the state folder {folder} ({error.strerror}); set another state.dir") from None
    try:
        yield
    finally:
        lock.release()
