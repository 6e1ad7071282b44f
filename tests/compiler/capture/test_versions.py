"""Numbers that change type do not multiply the code of a large function."""

import itertools

import numpy as np
import pytest

import guardjit
from oracle import assert_same, check, observe, whole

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


MIXED = [
    *[f"u {op} v" for op in "+ - * / < <= == != ** //".split()],
    *[f"u {op} {other}" for op in "+*/>" for other in ("2", "0.0", "x[1]", "x", "np.float32(2)")],
    *["-u", "abs(u)", "not u", "1 if u > v else 2", "float(u)", "np.sqrt(u)", "math.sqrt(u)"],
    *["max(u, v)", "min(u, 0.5, x[1])", "np.maximum(u, v)", "k / u", "k < x[1]", "k * 1.5"],
]
EDGES = [0.0, -0.0, 1.5, -3.0, 1e308, np.inf, np.nan]


def mixing(expression):
    """`u` and `v` are either type of float, and `k` is an int or NumPy's float."""
    return define(
        "import math",
        "def f(x, a, b, flags):",
        "    u = x[0] if flags[0] else a",
        "    v = x[1] if flags[1] else b",
        "    k = x[0] if flags[2] else 3",
        f"    return {expression}",
    )


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("expression", MIXED)
def test_a_tagged_float_keeps_the_type_errors_and_warnings_of_each_kind(expression, backend):
    compiled = guardjit.compile(f := mixing(expression), backend=backend, fullgraph=True)
    for a, b, *flags in itertools.product(EDGES, EDGES, [0, 1], [0, 1]):
        args = np.array([a, b]), a, b, np.array([*flags, flags[1]])
        assert_same(observe(compiled, args, {}), observe(f, args, {}), str(args))
    assert guardjit.cache_info(compiled).hits > 100


def test_a_formula_on_tagged_floats_has_no_branch():
    f = define(
        "def f(x, out):",
        "    a, b = max(x[0], 1e-3), min(x[1], 2.0)",
        *["    a = max(abs(a * b - 1) / (a + 2), 0.25); b = -b * 0.5 + a"] * 6,
        "    out[0] = np.sqrt(a) + b",
        "    return a, b",
    )
    compiled = whole(f)
    for x in (X, -X, X + 9):
        check(compiled, x, np.zeros(1))
    assert " branch " not in guardjit.cache_entries(compiled)[0].dump("graph")


@pytest.mark.parametrize("leave", ["sys.exit('diverged')", "exit()", "quit(2)"])
def test_a_path_that_only_exits_is_no_break(leave, capsys):
    f = define(
        "import sys",
        "exit = quit = sys.exit",
        "def f(x):",
        "    if x[0] > 0:",
        "        print('at', x[0])",
        f"        {leave}",
        "    return x * 2",
    )
    compiled = whole(f)
    check(compiled, X)
    with pytest.raises(SystemExit):
        compiled(-X)
    assert capsys.readouterr().out == "at 2.0\n"


def test_many_operands_that_each_have_several_types_are_no_break():
    def f(table, n):
        total = 0.0
        for i in range(n):
            total += max(table[i], table[i + 1], table[i + 2], table[i + 3], table[i + 4])
        return total

    check(whole(f), [[0.5, np.float64(1.5), 2.0][k % 3] * (k % 5) for k in range(40)], 35)
