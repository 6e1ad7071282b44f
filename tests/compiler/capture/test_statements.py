"""`import`, `del` and assignment to `shape` in the middle of a function."""

import builtins
import sys
import types

import numpy as np
import pytest

import guardjit
from array_cases import function_of, lines
from guardjit.compiler.capture.objects.numeric.shape_assignment import IS_DEPRECATED
from oracle import check, whole

X = np.arange(12.0)


@pytest.fixture
def package(monkeypatch):
    outer, inner = types.ModuleType("shop"), types.ModuleType("shop.prices")
    outer.__path__, outer.prices, inner.rate = [], inner, 2.0
    monkeypatch.setitem(sys.modules, "shop", outer)
    monkeypatch.setitem(sys.modules, "shop.prices", inner)
    return outer


def priced(x):
    from shop.prices import rate

    return x * rate


def test_imports_of_loaded_modules(package):
    def f(x):
        import shop.prices
        import shop.prices as prices

        for i in range(len(x)):
            import math

            from numpy import linalg, sqrt

            x[i] = math.floor(sqrt(x[i])) * shop.prices.rate + prices.rate
        return linalg.norm(x)

    check(whole(f), X)


def test_a_relative_import(package):
    scope = {"__package__": "shop"}
    imports = "from . import prices; from .prices import rate"
    exec(f"def f(x): {imports}; return x * rate + prices.rate", scope)
    check(whole(scope["f"]), X)


def test_an_import_sees_changes(package, monkeypatch):
    compiled = guardjit.compile(priced)
    assert compiled(X)[1] == 2
    package.prices.rate = 3.0
    assert compiled(X)[1] == 3
    monkeypatch.setitem(sys.modules, "shop.prices", types.SimpleNamespace(rate=4.0))
    assert compiled(X)[1] == 4
    monkeypatch.delitem(sys.modules, "shop.prices")
    with pytest.raises(ModuleNotFoundError):
        compiled(X)


def test_a_replaced_import_function_is_called(package, monkeypatch):
    compiled, original = guardjit.compile(priced), builtins.__import__
    assert compiled(X)[1] == 2

    def hook(name, *args, **kwargs):
        is_ours = name == "shop.prices"
        return types.SimpleNamespace(rate=5.0) if is_ours else original(name, *args, **kwargs)

    monkeypatch.setattr(builtins, "__import__", hook)
    assert compiled(X)[1] == 5


def test_del():
    def f(x, reads):
        y, parts, named = x * 2, [x, x + 1], {"a": x, "b": 1}
        scaled = lambda k: y * k  # noqa: E731, F821
        z = scaled(3)
        del x, y, parts[0], named["a"]
        return scaled(1) if reads else z, parts, named

    check(whole(f), X, False)
    check(guardjit.compile(f), X, True)


PRIVATE = """
y = v * 2; y.shape = 3, 4; y.sum(0), y
y = v.copy(); y[2:] += 1; y[0] = 5; alias = y; y.shape = -1, 2; alias, y
y = v[::2]; y.shape = [2, 3]; y[1, 1] = 7; y
"""
SHARED = """
v.shape = 3, 4; v
y = v * 2; held = [y]; y.shape = 3, 4; held
y = v * 2; part = y[:2]; y.shape = 3, 4; part[0] = 9; y
y = v * 2; y.shape = 5, 4; y
y = v.reshape(3, 4).T; y.shape = 12; y
"""


@pytest.mark.parametrize("line", lines(PRIVATE) + lines(SHARED))
def test_assigning_to_shape(line):
    is_whole = line in PRIVATE and not IS_DEPRECATED
    compiled = (whole if is_whole else guardjit.compile)(function_of(line)[0])
    check(compiled, X)
    assert guardjit.cache_info(compiled).compiles


@pytest.mark.skipif(IS_DEPRECATED, reason="NumPy warns of it")
def test_an_array_keeps_its_memory_and_identity_under_another_shape():
    def f(n):
        out = alias = np.empty(2 * n)
        for i in range(2 * n):
            out[i] = i
        out.shape = n, 2
        return out, alias

    compiled = whole(f)
    check(compiled, 30)
    out, alias = compiled(30)
    assert out is alias and out.flags.owndata
