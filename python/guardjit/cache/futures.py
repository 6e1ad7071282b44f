"""The result of a compile that goes on in the background.

Entries poll their futures. A callback could run later than a call that knows the future to be done,
and would make the future hold the entry.
"""

import functools
import sys
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from guardjit.guards.describe import describe
from guardjit.guards.source import Source

if TYPE_CHECKING:
    from concurrent.futures import Future

Compiled: TypeAlias = Callable[..., Any] | None
Pending: TypeAlias = "Future[Any]"

# When each was done. A future gets one callback, however many entries wait for it.
# By address, since a weak dictionary would run Python when one dies: see type_caches.h.
_finish_times: "dict[int, tuple[weakref.ref[Pending], float | None]]" = {}


def is_future(value: object) -> "TypeGuard[Pending]":
    # That module is slow to import, and whoever has a future has imported it.
    kind = getattr(sys.modules.get("concurrent.futures._base"), "Future", ())
    return issubclass(type(value), kind)


def is_done(future: Pending) -> bool:
    # `done()` takes a lock, which a thread that a fork has left behind may hold for ever.
    return future._state not in ("PENDING", "RUNNING")


def start_timing(future: Pending) -> None:
    if id(future) not in _finish_times:
        link = weakref.ref(future, functools.partial(_finish_times.pop, id(future)))
        _finish_times[id(future)] = link, None
        future.add_done_callback(_note_finish)


def _note_finish(future: Pending) -> None:
    if (known := _finish_times.get(id(future))) is not None:
        _finish_times[id(future)] = known[0], time.perf_counter()


def finish_time(future: Pending) -> float:
    """The present, if it is not done yet."""
    return _finish_times.get(id(future), (None, None))[1] or time.perf_counter()


def check_compiled(compiled: Any, origin: str) -> Compiled:
    if isinstance(compiled, Source) or not (compiled is None or callable(compiled)):
        raise TypeError(
            f"{origin} returned {describe(compiled)}: "
            "return a callable, or None to run the original"
        )
    checked: Compiled = compiled
    return checked
