"""Keeps the exceptions of signal handlers and of other threads out of a compiler's own code.

Raised at an arbitrary instruction, such an exception could be caught as a failure of that code, be
dropped in a finalizer or a callback, or leave a module half imported. See cpp/cpython/interrupts.h.
"""

import threading  # noqa: F401  Its import records the main thread, which a deferral hides.
from collections.abc import Callable
from typing import Any, TypeVar

from guardjit import _cache

Result = TypeVar("Result")


def defer_interrupts(function: Callable[..., Result], /, *arguments: Any) -> Result:
    """Call `function`, taking interrupts only at its calls of `check_interrupts` and at its end.

    If one raises an exception, so does this call, whatever `function` returns or raises.
    """
    return _cache.call_deferring_interrupts(function, *arguments)


def check_interrupts() -> None:
    """A safe point. If a deferred interrupt raises, unwind to `defer_interrupts`.

    The unwinding passes through `except Exception`. Call this in any loop that may take long.
    """
    _cache.check_interrupts()
