"""Reductions, moments and matrix products.

Importing the package enters its handlers in the table.
"""

from guardjit.compiler.lowering.reductions import (
    contractions,
    missing_values,
    moments,
    products,
    reducing,
)

__all__ = ["contractions", "missing_values", "moments", "products", "reducing"]
