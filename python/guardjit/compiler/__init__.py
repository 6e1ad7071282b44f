"""The built-in compiler's driver, and its policies on what is worth compiling."""

from guardjit import _cache
from guardjit.compiler.driver import compile_frame
from guardjit.compiler.routes import continuation_for

__all__ = ["compile_frame"]

_cache.set_continuation_builder(continuation_for)
