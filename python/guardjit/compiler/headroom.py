"""Checks that there is memory to compile in, before the work that cannot survive a lack of it.

LLVM aborts the process when an allocation fails, and an import that fails half-way leaves tables
half filled. A `MemoryError` from here only makes one call run as Python.
"""

import contextlib
import errno
import mmap
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

MEGABYTE = 2**20


class Need(NamedTuple):
    """Bytes that will be written, and further bytes that will only be mapped."""

    heap: int
    address_space: int = 0


class Shortage(MemoryError):
    def __init__(self, need: Need) -> None:
        super().__init__(f"compiling needs {sum(need) // MEGABYTE} MB of free memory")
        self.need = need


# Covers the import of the compiler's own modules, from source if need be.
_ANY_COMPILE = Need(32 * MEGABYTE)

# By the address of a code object. One that is reused costs a needless check, no more.
_unmet: dict[int, Need] = {}


def require(need: Need) -> None:
    """Raise `Shortage` unless the system grants this much now. No page is touched."""
    try:
        with (
            mmap.mmap(-1, need.heap, mmap.MAP_PRIVATE),
            mmap.mmap(-1, max(need.address_space, 1), mmap.MAP_PRIVATE, prot=0),
        ):
            pass
    except OSError as error:
        if error.errno not in (errno.ENOMEM, errno.EAGAIN):  # It may be a signal handler's.
            raise
        raise Shortage(need) from None


@contextlib.contextmanager
def for_compiling(code: CodeType) -> Iterator[None]:
    """Asks first for what the last compile of `code` lacked, so that a retry fails at once."""
    try:
        require(_unmet.pop(id(code), _ANY_COMPILE))
        yield
    except Shortage as shortage:
        _unmet[id(code)] = shortage.need
        raise
