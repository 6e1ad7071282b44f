"""Which handlers may be used with the installed NumPy.

Most handlers repeat the steps that NumPy takes inside a function, which a new release may change
and a replaced inner loop may affect. In either case the function is called instead. The handlers
named here rest only on documented behaviour, or ask NumPy itself.
"""

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import installation
from guardjit.compiler.lowering.core.table import Tree
from guardjit.compiler.reasons import Decline

_DOCUMENTED = frozenset(
    """
    array asanyarray asarray ascontiguousarray asfortranarray astype atleast_1d atleast_2d
    broadcast_to can_cast conj conjugate copy copyto diagonal dtype empty empty_like expand_dims
    fill finfo flatnonzero flatten flip fliplr flipud iinfo imag iscomplexobj isdtype isrealobj
    isscalar issubdtype item iterable matrix_transpose moveaxis ndarray ndim nonzero ones ones_like
    partition promote_types putmask ravel real reshape result_type shape size sort squeeze swapaxes
    tolist transpose ufunc ufunc.at where zeros zeros_like
    """.split()
)


def _is_documented(name: str) -> bool:
    if name.startswith(("operator.", "builtins.")):
        return not name.endswith("matmul")
    return name.removeprefix("ndarray.").removeprefix("generic.") in _DOCUMENTED


def objection(name: str, function: Tree) -> Decline | None:
    """Why the handler of that name must not be used, if there is a reason."""
    if _is_documented(name):
        return None
    if installation.is_untested():
        return Decline(reasons.UNTESTED_NUMPY, function.__name__)
    if replaced := installation.replaced_ufuncs():
        detail = f"{function.__name__}, which may use {replaced[0].__name__}"
        return Decline(reasons.REPLACED_LOOP, detail)
    return None
