"""The symbolic interpreter: from normalised instructions to a graph."""

from guardjit.compiler.capture.attempts import capture

# These fill the tables of handlers. objects/index.py lists those that are loaded later.
from guardjit.compiler.capture.library import builtins  # noqa: F401
from guardjit.compiler.capture.opcodes import (  # noqa: F401
    attributes,
    control,
    invocations,
    literals,
    operators,
    subscripts,
    text,
    variables,
)
from guardjit.compiler.capture.state.interface import Break, Captured, Feedback, Start

__all__ = ["Break", "Captured", "Feedback", "Start", "capture"]
