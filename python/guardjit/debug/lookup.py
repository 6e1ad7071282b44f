"""`why`: a lookup that tells its reasons, and neither runs nor compiles."""

import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any

from guardjit import _cache
from guardjit.cache.entry import CacheEntry
from guardjit.cache.report import Report, Row
from guardjit.debug.explanation import source_line
from guardjit.debug.inspection import Target
from guardjit.guards.describe import describe
from guardjit.guards.lowering import Failure


class Lookup(Report):
    def __init__(self, title: str, rows: list[Row], hit: CacheEntry | None) -> None:
        super().__init__(title, rows)
        self.hit = hit


def why(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Lookup:
    """Which entry a call would hit, and the first failing guard of each of the others."""
    while isinstance(fn, MethodType):
        args, fn = (fn.__self__, *args), fn.__func__
    function = fn._function if isinstance(fn, _cache.Dispatcher) else fn
    if not isinstance(function, FunctionType):
        raise TypeError(f"why() takes a function or method and its arguments, not {describe(fn)}")
    arguments = _cache.bind(function, (*args, *kwargs.values()), tuple(kwargs))
    if arguments is None:
        signature = inspect.signature(function, follow_wrapped=False)
        raise TypeError(f"these arguments do not fit {function.__qualname__}{signature}")

    hit = None
    rows: list[Row] = []
    for entry_list in Target(fn).entry_lists(continuations=False):
        if hit is None and (found := entry_list.find(function, arguments)) is not None:
            hit = found[0]
        for entry in entry_list.entries():
            rows += _rows(entry, entry._guards.first_failure(function, arguments))
    if hit is not None:
        outcome = f"hits entry {hit._name}"
    else:
        outcome = "misses every entry" if rows else "misses: there are no entries"
    return Lookup(f"this call of {function.__qualname__} {outcome}", rows, hit)


def _rows(entry: CacheEntry, failure: Failure | None) -> Iterator[Row]:
    if failure is None:
        yield Row(entry._name, "every guard passes")
        return
    guard = failure.guard
    yield Row(entry._name, f"fails {guard}")
    yield Row("  expected", guard.expected)
    yield Row("  found", failure.found)
    yield Row("  needed at", f"{guard.place}  {source_line(guard.place)}")
