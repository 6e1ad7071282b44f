"""The elementwise operations: what each means, which flags it raises, and its machine code."""

from guardjit.compiler.ops import numbers
from guardjit.compiler.ops.extents import never_negative_zero
from guardjit.compiler.ops.ufuncs import CAST, CLIP, WHERE, for_ufunc, inner_loop, supports

__all__ = [
    "CAST",
    "CLIP",
    "WHERE",
    "for_ufunc",
    "inner_loop",
    "never_negative_zero",
    "numbers",
    "supports",
]
