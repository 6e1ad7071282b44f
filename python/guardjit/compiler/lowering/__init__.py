"""What numbers and NumPy's API mean, as IR. This is all that capture knows of either.

Operands and results are trees: values, constants, and tuples, lists, dicts and slices of trees.
"""

from guardjit.compiler.lowering import indexing  # noqa: F401
from guardjit.compiler.lowering.dispatch import call, has_method, knows, method
from guardjit.compiler.lowering.functions import operators  # noqa: F401
from guardjit.compiler.lowering.functions.attributes import attribute, is_descriptor

__all__ = ["attribute", "call", "has_method", "is_descriptor", "knows", "method"]
