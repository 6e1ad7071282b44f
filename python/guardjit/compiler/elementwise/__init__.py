"""The elementwise operations: what each means, which flags it raises, and its machine code."""

from guardjit.compiler.elementwise import numbers
from guardjit.compiler.elementwise.extents import never_negative_zero
from guardjit.compiler.elementwise.ufuncs import CAST, CLIP, WHERE, for_ufunc, inner_loop, supports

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
