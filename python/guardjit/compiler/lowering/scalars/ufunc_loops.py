"""Keeps machine code from taking the place of an inner loop that an extension has replaced."""

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import installation
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.types import DType
from guardjit.compiler.reasons import Decline


def rely_on(builder: Builder, ufunc: np.ufunc, dtype: DType) -> bool:
    """Have the entry guard the loops for a first operand of `dtype`. False if one is replaced."""
    if installation.is_replaced(ufunc):
        builder.explain(Decline(reasons.REPLACED_LOOP, ufunc.__name__))
        return False
    builder.graph.inner_loops.add((ufunc, dtype.char))
    return True
