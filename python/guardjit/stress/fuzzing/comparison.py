"""What a caller can see of a call, and when two such things count as the same."""

import dataclasses
import random
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def assert_same(got: Any, want: Any, where: str = "result") -> None:
    """Same types, dtypes, shapes, layouts and bits; only the sign and payload of a NaN are free."""
    assert type(got) is type(want), f"{where}: {type(got)} instead of {type(want)}"
    if isinstance(want, np.ma.MaskedArray):
        assert_same(np.ma.getmaskarray(got), np.ma.getmaskarray(want), f"{where}.mask")
        assert_same(got.compressed(), want.compressed(), where)
    elif isinstance(want, np.ndarray | np.generic | float | complex):
        got, want = np.asarray(got), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{where}: dtype or shape"
        for name in want.dtype.names or ():
            assert_same(got[name], want[name], f"{where}[{name!r}]")
        if want.dtype.names is None:
            np.testing.assert_array_equal(got, want, err_msg=where)
        assert all(got.flags[flag] == want.flags[flag] for flag in "CFW"), f"{where}: layout"
        if want.dtype.kind in "fc":
            for part in (np.real, np.imag):
                differs = (np.signbit(part(got)) != np.signbit(part(want))) & ~np.isnan(want)
                assert not differs.any(), f"{where}: sign of zero"
    elif isinstance(want, np.random.Generator):
        assert_same(got.bit_generator.state, want.bit_generator.state, where)
    elif isinstance(want, np.random.RandomState):
        assert_same(got.get_state(legacy=False), want.get_state(legacy=False), where)
    elif isinstance(want, random.Random):
        assert got.getstate() == want.getstate(), f"{where}: state"
    elif isinstance(want, set | deque):
        assert_same(list(got), list(want), where)
    elif isinstance(want, tuple | list):
        assert len(got) == len(want), f"{where}: length"
        for i, pair in enumerate(zip(got, want, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(want, dict):
        assert list(got) == list(want), f"{where}: keys"
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]")
    elif dataclasses.is_dataclass(want):
        assert_same(_fields(got), _fields(want), where)
    else:
        assert got == want, f"{where}: {got!r} instead of {want!r}"


def _fields(instance: Any) -> Any:
    if hasattr(instance, "__dict__"):
        return vars(instance)
    return {each.name: getattr(instance, each.name) for each in dataclasses.fields(instance)}


def arrays_in(value: object) -> list[Any]:
    if isinstance(value, tuple | list):
        return [array for item in value for array in arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def observe(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """All that a caller can see of one call: result, exception, arguments after, warnings."""
    result = raised = None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            raised = (type(error), str(error))
    kinds = {(w.category.__name__, str(w.message).split(" encountered")[0]) for w in caught}
    shares = [
        np.may_share_memory(r, a) for r in arrays_in(result) for a in arrays_in((args, result))
    ]
    return {
        "raised": raised,
        "result": result,
        "args": (args, kwargs),
        "warned": sorted(kinds),
        "shares": shares,
    }
