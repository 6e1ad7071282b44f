"""The sources that outside compilers get, which refuse to be used in place of their values.

By Python's defaults, `source == "fast"` would be false and `table.get(source)` None, and the
compiler would build the wrong code with no guard to show for it.
"""

from collections.abc import Callable
from typing import NoReturn

from guardjit.guards.source import Source

_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"

# Special methods, and what to do instead.
_ADVICE = {
    "bool": "branch on its guard_value(), or on its guard_length() if it is a container",
    "eq ne": "compare its guard_value(), guard_equal(), guard_identity() or guard_key(fn)",
    "lt le gt ge": "compare its guard_value(), or its integer() to guard only the outcome",
    "hash": "look up its guard_value(), guard_equal(), guard_identity() or guard_key(fn)",
    "len": "use its guard_length()",
    "iter reversed contains": "use its guard_value(), or its guard_length() and each item(index)",
    "getitem": "use its item(key), and guard that with guard_value() or another guard",
    "call": "call its guard_identity(), or pass it to the callable with frame.forward(source)",
    "array": "use its guard_array(), or its guard_value() if it is a number",
    "index int float complex round trunc floor ceil neg pos abs invert "
    + " ".join(f"{name} r{name}" for name in _BINARY.split()): (
        "compute with its guard_value(), or with its integer() to keep it symbolic"
    ),
}


# Attributes of arrays and tensors, and the guards for them.
_ARRAY_ADVICE = {
    **{name: f"guard_array().{name}" for name in ("dtype", "ndim", "itemsize", "device", "dim")},
    **dict.fromkeys(["shape", "nbytes", "numel"], "guard_array() and size(axis)"),
    **dict.fromkeys(["ctypes", "data", "data_ptr"], "address()"),
    **dict.fromkeys(["flags", "is_contiguous"], "guard_array() and guard_writeable()"),
    "strides": "stride(axis)",
}


class StrictSource(Source):
    __slots__ = ()
    __array_ufunc__ = None  # An array on the left must leave the operation to us.

    def __getattr__(self, name: str) -> NoReturn:
        # Tools probe for private names, and a compiler may probe for a newer kind of guard.
        if name.startswith(("_", "guard_")):
            raise AttributeError(f"'Source' object has no attribute {name!r}")
        # An AttributeError would make getattr(source, name, default) give the default.
        general = f"use attr({name!r}).guard_value()"
        if name in _ARRAY_ADVICE:
            self._refuse(f"for an array use its {_ARRAY_ADVICE[name]}; otherwise {general}")
        self._refuse(general)

    def _refuse(self, advice: str) -> NoReturn:
        raise TypeError(f"{self!r} is a path, not a value: {advice}")


def _refusal(advice: str) -> Callable[..., NoReturn]:
    def method(self: StrictSource, /, *args: object, **kwargs: object) -> NoReturn:
        self._refuse(advice)

    return method


for _names, _advice in _ADVICE.items():
    for _name in _names.split():
        setattr(StrictSource, f"__{_name}__", _refusal(_advice))
