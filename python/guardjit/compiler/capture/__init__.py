"""The symbolic interpreter: from normalised instructions to a graph."""

from guardjit.compiler.capture.attempts import capture

# These fill the tables of handlers.
from guardjit.compiler.capture.library import (  # noqa: F401
    builtins,
    collections,
    construction,
    copies,
    iterators,
    mappings,
    maths,
    random,
    sequence_methods,
)
from guardjit.compiler.capture.opcodes import (  # noqa: F401
    attributes,
    control,
    imports,
    invocations,
    literals,
    operators,
    subscripts,
    text,
    variables,
)
from guardjit.compiler.capture.state.interface import Break, Captured, Feedback, Start

__all__ = ["Break", "Captured", "Feedback", "Start", "capture"]
