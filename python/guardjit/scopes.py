"""`auto`, `disabled` and `frozen`: blocks that change what calls on this thread do."""

import _thread
import contextlib
from collections.abc import Callable
from typing import Any, Self

from guardjit import _cache, settings
from guardjit.cache.client import Client
from guardjit.cache.interrupts import defer_interrupts
from guardjit.cache.outside import Compiler, OutsideClient
from guardjit.compiler import on_demand
from guardjit.compiler.options import Options, check_count
from guardjit.compiler.tiering.parameters import HOOK_THRESHOLD
from guardjit.decorators import check_compiler, client_for_hook

_this_thread = _thread._local()


class _Auto(contextlib.ContextDecorator):
    """Owns the entries of an outside compiler, so they last for as long as the block is kept.

    With no client, the thread is sampled.
    """

    def __init__(self, client: Client | None) -> None:
        self._client = client

    def __enter__(self) -> Self:
        if not settings.DISABLE:
            _cache.call_unhooked(self._begin)
        return self

    def __exit__(self, *exception: object) -> None:
        # Coroutines and generators can leave their blocks in any order.
        _cache.call_unhooked(self._leave)

    def _begin(self) -> None:
        clients = vars(_this_thread).setdefault("clients", [])
        clients.append(self._client)
        if self._client is None:
            _session().begin(all_threads=False)
        _follow_innermost(clients)

    def _leave(self) -> None:
        clients = vars(_this_thread).get("clients", [])
        if self._client in clients:
            del clients[-1 - clients[::-1].index(self._client)]
            _follow_innermost(clients)
            if self._client is None:
                _session().end(all_threads=False)


def _session() -> Any:
    return on_demand.module("guardjit.whole_program").session()


def _follow_innermost(clients: list[Client | None]) -> None:
    _cache.set_auto_client(clients[-1] if clients else None)
    _cache.sample_this_thread(None in clients)


class _Counted(contextlib.ContextDecorator):
    def __init__(self, add: Callable[[int], int]) -> None:
        self._add = add

    def __enter__(self) -> None:
        self._add(1)

    def __exit__(self, *exception: object) -> None:
        self._add(-1)


def auto(*, compiler: Compiler | None = None, after: int | None = None) -> _Auto:
    """On this thread, compile the undecorated functions and the loops in which the time goes.

    With `after` or `compiler`, functions are chosen by count instead: once they have been called
    `after` times, which is 100 unless it is given.
    """
    if compiler is None and after is None:
        _cache.call_unhooked(defer_interrupts, on_demand.module, "guardjit.whole_program")
        return _Auto(None)
    after = HOOK_THRESHOLD if after is None else after
    check_count("after", after, least=0)
    if compiler is None:
        return _Auto(client_for_hook(after))
    check_compiler(compiler)
    return _Auto(OutsideClient(compiler, Options().max_entries, after))


def disabled() -> _Counted:
    """On this thread, run every function as plain Python."""
    return _Counted(_cache.add_disabled)


def frozen() -> _Counted:
    """On this thread, raise `RecompileError` on a miss instead of compiling."""
    return _Counted(_cache.add_frozen)
