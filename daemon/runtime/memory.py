"""Keep the process as small as what it holds.

glibc gives threads heaps of their own and keeps what is freed in them, so each burst of rows would leave the process
a little larger for good. Other C libraries have neither the habit nor these calls.
"""

import ctypes

_C = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def share_heaps() -> None:
    """Call it before threads start."""
    if hasattr(_C, "malloc_trim"):
        _C.mallopt(_M_ARENA_MAX, 2)


def release_free_memory() -> None:
    if hasattr(_C, "malloc_trim"):
        _C.malloc_trim(0)
