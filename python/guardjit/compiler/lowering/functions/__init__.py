"""NumPy's other functions, methods, attributes and operators, by topic.

Importing the package enters its handlers in the table.
"""

from guardjit.compiler.lowering.functions import (
    attributes,
    compositions,
    conversion,
    creation,
    differences,
    joining,
    operators,
    padding,
    reshaping,
    windows,
)

__all__ = [
    "attributes",
    "compositions",
    "conversion",
    "creation",
    "differences",
    "joining",
    "operators",
    "padding",
    "reshaping",
    "windows",
]
