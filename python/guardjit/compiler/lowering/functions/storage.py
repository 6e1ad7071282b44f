"""Which operations are native on arrays and scalars that are not ordinary.

Those are records, strings, dates, `float16`, the other byte order, unaligned arrays and memory
maps. Only the handlers chosen here ever see one, and any other function is called.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from guardjit.compiler import reasons
from guardjit.compiler.elementwise import storage
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import DType, Number, is_native, is_ordinary
from guardjit.compiler.lowering import scalars
from guardjit.compiler.lowering.core import axes, calls, maps, options, ufuncs
from guardjit.compiler.lowering.core.assumptions import is_special
from guardjit.compiler.lowering.core.options import is_array
from guardjit.compiler.lowering.core.table import Handler, Tree, bind, unhandled
from guardjit.compiler.lowering.indexing import assignment, reading, subscripts
from guardjit.compiler.reasons import Decline

_LONGEST_STRING = 64  # In bytes, of one that is loaded or compared natively.


def _names(prefix: str, names: str) -> frozenset[str]:
    return frozenset(prefix + name for name in names.split())


def _with_methods(names: str) -> frozenset[str]:
    return _names("", names) | _names("ndarray.", names)


# These look at no element.
MEASURES = _names("", "builtins.len shape ndim size")
# These move elements or none, but would have to pass on a subclass.
REARRANGEMENTS = _with_methods(
    "astype copy diagonal expand_dims flip fliplr flipud moveaxis ravel reshape squeeze swapaxes "
    "transpose broadcast_to lib.stride_tricks.sliding_window_view"
)
# These begin by dropping a subclass.
CONVERSIONS = _names("", "array asarray")
# Of a memory map, these give what they give of a plain array.
REDUCTIONS = _with_methods("all amax amin any max mean min prod sum")
# On scalars, these round and report as their ufuncs do.
SCALAR_OPERATORS = _names("operator.", "add sub mul truediv neg abs lt le gt ge eq ne") | {
    "builtins.abs"
}
ARRAY_OPERATORS = SCALAR_OPERATORS | _names(
    "operator.",
    "floordiv mod pow lshift rshift and_ or_ xor pos invert inv "
    "iadd isub imul itruediv ifloordiv imod ipow ilshift irshift iand ior ixor",
)


def is_special_operand(leaf: Tree) -> bool:
    if type(leaf) is Value:
        return not is_ordinary(leaf.type)
    return type(leaf) in (np.float16, np.datetime64, np.timedelta64)


def is_involved(args: Sequence[Tree], kwargs: Mapping[str, Tree]) -> bool:
    """Whether some argument is, or holds, an array or a scalar that is not ordinary."""
    return any(map(is_special_operand, calls.leaves([*args, *kwargs.values()])))


def _is_computable(tree: Tree) -> bool:
    if type(tree) is Value:
        return storage.computed_dtype(tree.dtype) is not None
    return is_special_operand(tree) or not is_involved([tree], {})


def handler_for(
    name: str, usual: Handler | None, args: Sequence[Tree], kwargs: Mapping[str, Tree]
) -> Handler | None:
    """The handler that can take these arguments, among which some are not ordinary."""
    first = args[0] if args else None
    if name in _SUBSCRIPTS and not kwargs:
        return Handler(_SUBSCRIPTS[name], False)
    if usual is None:
        return None
    if name in ("operator.eq", "operator.ne") and any(map(_is_string, args)):
        return Handler(partial(_compare_strings, name == "operator.eq"), False)
    has_array = any(map(is_array, args))
    if name in (ARRAY_OPERATORS if has_array else SCALAR_OPERATORS) or name == "ufunc":
        given = [*args, *kwargs.values()]
        kinds = [found.dtype.kind for item in args if (found := options.kind_of_number(item))]
        is_native_form = "where" not in kwargs and (has_array or "c" not in kinds)
        if is_native_form and all(map(_is_computable, given)):
            return Handler(partial(_on_values, usual.build), usual.folds)
    if not is_array(first) or is_involved(args[1:], kwargs):
        return None
    assert isinstance(first, Value)
    kind = first.array
    if name in CONVERSIONS:
        return Handler(partial(_on_plain_array, usual.build), False)
    if name in REARRANGEMENTS:
        return usual if kind.box is np.ndarray else None
    is_reducible = is_native(kind.dtype) and kind.aligned
    return usual if name in MEASURES or (name in REDUCTIONS and is_reducible) else None


def _on_values(
    build: Callable[..., Tree], builder: Builder, /, *args: Tree, **kwargs: Tree
) -> Tree:
    operands = [scalars.as_value(builder, item) for item in args]
    return bind(build, "an operator", builder, *operands, **kwargs)


def _on_plain_array(
    build: Callable[..., Tree], builder: Builder, array: Value, /, *args: Tree, **kwargs: Tree
) -> Tree:
    if array.array.box is not np.ndarray:
        array = axes.arrange(builder, array, range(array.array.ndim))
    return bind(build, "a conversion", builder, array, *args, **kwargs)


def call_on_scalars(builder: Builder, function: Any, args: Sequence[Tree]) -> Tree:
    """A builtin, an operator or a function of `math`, on scalars that no handler takes."""
    takes_floats = function in (float, int, bool, operator.truth) or function.__module__ == "math"
    if takes_floats and len(args) == 1 and args[0].dtype == storage.HALF:
        mark = builder.mark()
        try:
            widened = scalars.cast(builder, args[0], np.dtype(np.float32))
            return scalars.call(builder, function, [widened])
        except Decline:
            builder.roll_back(mark)
    return calls.pure(builder, function, args)


# Subscripts.


def _is_string(tree: Tree) -> bool:
    if type(tree) is not Value or tree.dtype.kind not in "SU":
        return False
    return tree.dtype.isnative and tree.dtype.itemsize <= _LONGEST_STRING


def _plain_index(builder: Builder, index: Tree) -> Tree:
    """A subscript in which the arrays are ordinary."""
    if type(index) is tuple:
        return tuple([_plain_index(builder, item) for item in index])
    if is_array(index) and is_special_operand(index) and index.dtype.kind in "biu":
        plain = axes.arrange(builder, index, range(index.array.ndim))
        return (
            plain
            if is_ordinary(plain.type)
            else maps.copy(builder, plain, np.dtype(index.dtype.char))
        )
    if is_involved([index], {}):
        raise unhandled("this index")
    return index


def field(builder: Builder, base: Value, name: str) -> Value:
    if name not in (base.dtype.names or ()):
        raise Decline(reasons.WILL_RAISE, f"there is no field {name}")
    assert base.dtype.fields is not None
    dtype, offset = base.dtype.fields[name][:2]
    if not dtype.itemsize or dtype.base.subdtype:
        raise unhandled(f"a field of dtype {dtype}")
    return builder.arrays.field(base, dtype, offset)


def _as_subscripted(builder: Builder, view: Value, base: Value) -> Value:
    """A subscript of a memory map is one too, unless it is empty."""
    if base.array.mapped:
        if any(is_special(builder, builder.ints.equal(size, 0)) for size in view.array.shape):
            raise unhandled("an empty view of a memory map")
        view.type = view.array._replace(box=base.array.box, mapped=True)
    return view


def get_item(builder: Builder, base: Tree, index: Tree, /) -> Value:
    if not is_array(base):
        raise unhandled("a subscript of something that is no array")
    if type(index) is str:
        return _as_subscripted(builder, field(builder, base, index), base)
    index = _plain_index(builder, index)
    if is_ordinary(base.type):
        return reading.get_item(builder, base, index)
    found = subscripts.parse(builder, base, index)
    if not found.is_element and not found.arrays:
        return _as_subscripted(builder, found.view(builder, base), base)
    if not (_is_computable(base) or (found.is_element and _is_string(base))):
        raise unhandled(f"reading elements of dtype {base.dtype}")
    if found.is_element:
        return scalars.load(builder, builder.arrays.load(base, found.starts))
    return reading.select(builder, base, found)


def _set_natively(builder: Builder, base: Value, index: Tree, tree: Tree) -> None:
    if type(index) is str:
        base, index = field(builder, base, index), ...
    if not (_is_computable(base) and _is_computable(tree)) or is_involved([index], {}):
        raise unhandled(f"this assignment to dtype {base.dtype}")
    found = subscripts.parse(builder, base, index)
    if found.arrays or options.is_sequence(tree):
        raise unhandled("an assignment of a list, or to selected elements")
    tree = scalars.as_value(builder, tree)
    if options.kind_of_number(tree) is not None:
        tree = scalars.assign(builder, tree, base.dtype)
        if found.is_element:
            return builder.arrays.store(base, found.starts, tree)
        return maps.overwrite(builder, found.view(builder, base), tree)
    if found.is_element or not is_array(tree) or not tree.array.ndim:
        raise unhandled("this value for an element")
    assignment.assign(builder, base if index is ... else found.view(builder, base), tree)


def set_item(builder: Builder, base: Tree, index: Tree, tree: Tree, /) -> None:
    if not is_array(base):
        raise unhandled("a target that is no array")
    mark = builder.mark()
    try:
        return _set_natively(builder, base, index, tree)
    except Decline as decline:
        if decline.reason is reasons.OUT_OF_RANGE:
            raise
        builder.roll_back(mark)
    # If this fails half-way, Python stores the same elements again and fails at the same one.
    calls.require_lenient_errors(builder)
    calls.writing(builder, operator.setitem, base, index, tree)


_SUBSCRIPTS: dict[str, Callable[..., Tree]] = {
    "operator.getitem": get_item,
    "operator.setitem": set_item,
}


# Fixed-width strings are equal if their bytes are, as both are padded with zeros.


def _words(builder: Builder, string: Tree, dtype: DType, is_scalar: bool) -> list[Tree]:
    """The bytes of a string, or of each in an array, as unsigned integers."""
    size = 8 if is_scalar else next(size for size in (8, 4, 2, 1) if not dtype.itemsize % size)
    word, places = np.dtype(f"u{size}"), range(-(-dtype.itemsize // size))
    if is_array(string):
        return [builder.arrays.field(string, word, size * place) for place in places]
    if type(string) is Value:
        return [builder.scalar(storage.WORD, [string, place], Number(word)) for place in places]
    stored = np.array(string, dtype).tobytes()
    return list(np.frombuffer(stored.ljust(size * len(places), b"\0"), word))


def _fits(tree: Tree, dtype: DType) -> bool:
    if type(tree) is Value:
        return bool(tree.dtype == dtype)
    if type(tree) is not type(np.zeros((), dtype).item()):
        return False
    return bool(np.array(tree, dtype).item() == tree)


def _compare_strings(is_equal: bool, builder: Builder, left: Tree, right: Tree, /) -> Tree:
    dtype = (left if _is_string(left) else right).dtype
    values = [item for item in (left, right) if type(item) is Value]
    is_scalar = not is_array(values[0])
    is_alike = all(is_array(item) != is_scalar for item in values)
    if not (is_alike and _fits(left, dtype) and _fits(right, dtype)):
        raise unhandled("a comparison of strings of different widths")
    test, join = (np.equal, np.logical_and) if is_equal else (np.not_equal, np.logical_or)
    pairs = zip(*[_words(builder, item, dtype, is_scalar) for item in (left, right)], strict=True)
    tests = [ufuncs.apply(builder, test, *pair) for pair in pairs]
    found = reduce(partial(ufuncs.apply, builder, join), tests)
    # The scalars are Python's strings too, and compare as those do.
    return scalars.call(builder, bool, [found]) if is_scalar else found
