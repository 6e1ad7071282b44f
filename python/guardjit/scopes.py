"""`auto`, `disabled` and `frozen`: blocks that change what calls on this thread do."""

import _thread
import contextlib
from collections.abc import Callable
from typing import Self

from guardjit import _cache, settings
from guardjit.cache.client import Client
from guardjit.cache.outside import Compiler, OutsideClient
from guardjit.compiler.client import BuiltInClient
from guardjit.compiler.options import Options, check_count
from guardjit.compiler.tiering.parameters import HOOK_THRESHOLD
from guardjit.decorators import check_compiler, compile_frame, load_compiler

_this_thread = _thread._local()


class _Auto(contextlib.ContextDecorator):
    """Owns the entries of an outside compiler, so they last for as long as the block is kept."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def __enter__(self) -> Self:
        if not settings.DISABLE:
            vars(_this_thread).setdefault("clients", []).append(self._client)
            _cache.set_auto_client(self._client)
        return self

    def __exit__(self, *exception: object) -> None:
        # Coroutines and generators can leave their blocks in any order.
        _cache.call_unhooked(self._leave)

    def _leave(self) -> None:
        clients = vars(_this_thread).get("clients", [])
        if self._client in clients:
            del clients[-1 - clients[::-1].index(self._client)]
            _cache.set_auto_client(clients[-1] if clients else None)


class _Counted(contextlib.ContextDecorator):
    def __init__(self, add: Callable[[int], int]) -> None:
        self._add = add

    def __enter__(self) -> None:
        self._add(1)

    def __exit__(self, *exception: object) -> None:
        self._add(-1)


def auto(*, compiler: Compiler | None = None, after: int = HOOK_THRESHOLD) -> _Auto:
    """On this thread, compile undecorated functions once they have been called `after` times."""
    check_count("after", after, least=0)
    if compiler is not None:
        check_compiler(compiler)
        return _Auto(OutsideClient(compiler, Options().max_entries, after))
    if not settings.DISABLE:
        _cache.call_unhooked(load_compiler)  # Or the first miss might be inside an import.
    return _Auto(BuiltInClient(compile_frame, Options(), after))


def disabled() -> _Counted:
    """On this thread, run every function as plain Python."""
    return _Counted(_cache.add_disabled)


def frozen() -> _Counted:
    """On this thread, raise `RecompileError` on a miss instead of compiling."""
    return _Counted(_cache.add_frozen)
