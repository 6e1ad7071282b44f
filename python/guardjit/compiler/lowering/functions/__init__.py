"""NumPy's other functions, methods, attributes and operators, by topic.

Importing the package enters its handlers in the table.
"""

from guardjit.compiler.lowering.functions import (
    attributes,
    binning,
    compositions,
    conversion,
    convolution,
    creation,
    differences,
    joining,
    linear_algebra,
    operators,
    order_statistics,
    padding,
    reshaping,
    sorting,
    windows,
)

__all__ = [
    "attributes",
    "binning",
    "compositions",
    "conversion",
    "convolution",
    "creation",
    "differences",
    "joining",
    "linear_algebra",
    "operators",
    "order_statistics",
    "padding",
    "reshaping",
    "sorting",
    "windows",
]
