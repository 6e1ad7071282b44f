"""Faults put in on purpose, to show that the stress tests catch them."""

import ctypes
from collections.abc import Callable
from typing import Any

import guardjit
from guardjit.guards.manager import GuardManager


def _replace(owner: type, name: str, method: object) -> None:
    getattr(owner, name)  # Adding a method that nothing calls would break nothing.
    setattr(owner, name, method)


def _never_invalidate() -> None:
    _replace(GuardManager, "watch", staticmethod(lambda nodes, on_death: {}))


def _never_release() -> None:
    publish = guardjit.CacheEntry._publish

    def publish_and_leak(entry: guardjit.CacheEntry, *args: Any, **kwargs: Any) -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(entry))
        publish(entry, *args, **kwargs)

    _replace(guardjit.CacheEntry, "_publish", publish_and_leak)


def _guard_bare_addresses() -> None:
    def guard_address(source: guardjit.Source) -> object:
        source.guard_key(id)
        return source.peek()

    _replace(guardjit.Source, "guard_identity", guard_address)


SABOTAGE: dict[str, Callable[[], None]] = {
    "invalidation": _never_invalidate,
    "release": _never_release,
    "identity": _guard_bare_addresses,
}
