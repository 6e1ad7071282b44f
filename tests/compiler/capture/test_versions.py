"""Numbers that change type do not multiply the code of a large function."""

import numpy as np
import pytest

import guardjit
from oracle import assert_same, whole

X = np.linspace(-2.0, 3.0, 9)


def define(*lines):
    names = {"np": np}
    exec("\n".join(lines), names)
    return names["f"]


def copies(compiled, op):
    (entry,) = guardjit.cache_entries(compiled)
    return entry.dump("graph").count(f"= {op} ")


def test_the_code_after_a_clamp_is_captured_once():
    f = define(
        "def f(x):",
        "    low, high = max(0, x[1]), min(1.5, x[2])",
        *["    x = x * 0.5 + 1"] * 12,
        "    y = np.tanh(x)",
        "    return y, low, high",
    )
    compiled = whole(f)
    for x in (X, -X, X + 9):
        assert_same(compiled(x), f(x))
    assert copies(compiled, "tanh") == 1


@pytest.mark.parametrize("trips", [0, 1, 5])
def test_large_loops_are_not_copied_for_a_field_that_changes_type(trips):
    class Model:
        def __init__(self):
            self.bias = 0

    f = define(
        "def f(model, x, n):",
        "    for _ in range(n):",
        "        for v in x:",
        *["            v = v * 0.5 + 0.25 * v - 1"] * 20,
        "            y = np.tanh(x * v)",
        "            if v < y[0]:",
        "                model.bias += y[1]",
        "    return model.bias",
    )
    compiled, ours, theirs = whole(f), Model(), Model()
    assert_same(compiled(ours, X, trips), f(theirs, X, trips))
    assert_same(ours.bias, theirs.bias)
    assert copies(compiled, "tanh") == 1


def test_a_tagged_number_can_gain_a_type():
    steps = ["    x = x * 0.5 + 1"] * 10
    f = define(
        "def f(x):",
        "    a, b = x[0], x[1]",
        "    t = 2 if a > 0 else 2.5",
        *steps,
        "    if b > 0: t = np.float32(b)",
        *steps,
        "    return x, t",
    )
    compiled = whole(f)
    for a, b in [(1, 1), (1, -1), (-1, 1), (-1, -1)]:
        x = np.array([a, b, 0.5])
        assert_same(compiled(x), f(x))


def test_many_conditional_accumulators_share_one_loop():
    names = [f"a{k}" for k in range(16)]
    f = define(
        "def f(x):",
        "    " + " = ".join(names) + " = 0",
        "    for v in x:",
        *[f"        if v > {k / 3}: {name} += v" for k, name in enumerate(names)],
        "    return " + " + ".join(names) + ", a15",
    )
    compiled = whole(f)
    for x in (X, X - 9, X + 9):
        assert_same(compiled(x), f(x))
    assert guardjit.cache_entries(compiled)[0].dump("graph").count(" poll ") == 1


@pytest.mark.parametrize("inner", [3, 0])
def test_a_local_that_an_inner_loop_first_binds_costs_no_second_compile(inner):
    def f(x, steps, inner):
        for _ in steps:
            for _ in range(inner):
                y = np.sqrt(x * x + 1)
            x = y * 0.5 + np.sin(x)
        return x

    compiled = guardjit.compile(f)
    if not inner:
        with pytest.raises(UnboundLocalError):
            compiled(X, iter(range(5)), 0)
        return
    assert_same(compiled(X, iter(range(5)), inner), f(X, iter(range(5)), inner))
    assert max(entry.hits for entry in guardjit.cache_entries(compiled)) == 4
    with pytest.raises(UnboundLocalError):
        compiled(X, iter(range(5)), 0)


def switching():
    return define(
        "def f(x, method):",
        "    if method == 1:",
        *["        x = np.tanh(x * 0.5 + 1)"] * 8,
        "    else:",
        *["        x = np.cos(x * 0.5 + 1)"] * 8,
        "    return x",
    )


def test_a_large_arm_is_compiled_once_a_call_takes_it():
    f = switching()
    compiled = guardjit.compile(f)
    assert_same(compiled(X, 2), f(X, 2))
    assert_same(compiled(X, 3), f(X, 3))
    assert (copies(compiled, "cos"), copies(compiled, "tanh")) == (8, 0)
    for method in (1, 2, 1, 7):
        assert_same(compiled(X, method), f(X, method))
    assert guardjit.cache_info(compiled).compiles == 2


def test_fullgraph_captures_every_arm():
    compiled = guardjit.compile(switching(), fullgraph=True)
    compiled(X, 2)
    assert (copies(compiled, "cos"), copies(compiled, "tanh")) == (8, 8)
