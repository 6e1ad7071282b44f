"""The symbolic interpreter: from normalised instructions to a graph."""

# These fill the tables of handlers.
from guardjit.capture import (  # noqa: F401
    attributes,
    construction,
    control,
    displays,
    functions,
    mappings,
    maths,
    methods,
    operators,
    subscripts,
    text,
    variables,
)
from guardjit.capture.attempts import capture
from guardjit.capture.interface import Break, Captured, Lessons, Start

__all__ = ["Break", "Captured", "Lessons", "Start", "capture"]
