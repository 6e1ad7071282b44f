"""Reductions, moments and matrix products.

Importing the package enters its handlers in the table.
"""

from guardjit.compiler.lowering.reductions import moments, products, reducing

__all__ = ["moments", "products", "reducing"]
