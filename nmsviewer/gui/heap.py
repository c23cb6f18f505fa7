"""Keeping glibc's heap small. On other systems this does nothing."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Each thread would get a heap of its own, and each would keep the most it ever needed."""
    _call("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    """One small block at the top of the heap is enough to hold all that is free beneath it."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
