"""The public exceptions and warnings."""


class Unsupported(Exception):
    """With `fullgraph=True`: part of the function would have had to run as Python."""

    __module__ = "guardjit"


class RecompileError(RuntimeError):
    """A call missed the cache inside `frozen()`."""

    __module__ = "guardjit"


class RecompileWarning(UserWarning):
    """A function has reached `max_entries`."""

    __module__ = "guardjit"


class CompileWarning(UserWarning):
    """The built-in compiler failed by a fault of its own, and the function ran as Python."""

    __module__ = "guardjit"
