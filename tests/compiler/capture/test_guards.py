"""A capture is guarded on all that it read and on no more, and keeps nothing alive."""

import gc
import logging
import sysconfig
import types
import weakref

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, check, partly, whole

X = np.linspace(-2.0, 3.0, 11)


def module(source):
    made = types.ModuleType("made")
    made.np = np
    exec(source, vars(made))
    return made


def test_follows_everything_it_read():
    m = module(
        "SCALE = 2.0\nTABLE = np.ones(11)\nOPTIONS = {'shift': 1}\n"
        "class Units:\n    factor = 3\n"
        "def helper(x, k=1.0):\n    return x + k\n"
        "def f(x):\n    return abs(helper(x) * SCALE + TABLE) * Units.factor + OPTIONS['shift']\n"
    )
    compiled = whole(m.f)
    for change in [
        "pass",
        "SCALE = 5.0",
        "SCALE = 7",
        "TABLE[3] = 9",
        "TABLE = np.arange(11, dtype=np.float32)",
        "OPTIONS['shift'] = -4",
        "Units.factor = 0.5",
        "helper.__defaults__ = (-8.0,)",
        "helper.__defaults__ = (1, 2.0)",
        "helper.__code__ = (lambda x, k: x * k).__code__",
        "def helper(x): return -x",
        "abs = np.negative",
        "del abs",
    ]:
        exec(change, vars(m))
        check(compiled, X)


def test_follows_every_step_of_an_attribute_search():
    m = module(
        "class Root:\n    gain = 1.0\n    def apply(self, x):\n        return x * self.gain\n"
        "class Other:\n    gain = 9.0\n    def apply(self, x):\n        return x - self.gain\n"
        "class Leaf(Root):\n    def apply(self, x):\n        return super().apply(x) + 1\n"
        "it = Leaf()\n"
        "def f(x):\n    return it.apply(x) * isinstance(it, Root) + getattr(it, 'bias', 0.5)\n"
    )
    compiled = guardjit.compile(m.f)
    for change in [
        "pass",
        "Leaf.gain = 2.0",
        "it.gain = 3.0",
        "Root.apply = lambda self, x: x / self.gain",
        "Leaf.gain = property(lambda self: 4.0)",
        "Leaf.__bases__ = (Other,)",
        "Leaf.__bases__ = (Root,)",
        "it.apply = lambda x: x * 7",
        "Root.__getattr__ = lambda self, name: 5.0",
        "it.bias = 6.0",
        "it.__dict__ = {}",
        "Leaf.__getattribute__ = lambda self, name: abs if name == 'apply' else 8.0",
        "it.__class__ = Root",
    ]:
        exec(change, vars(m))
        check(compiled, X)
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_closures_share_entries_but_not_values():
    def make(k):
        return whole(lambda x: x * k + 1)

    functions = [make(float(k)) for k in range(20)]
    for compiled in functions:
        check(compiled, X)
    assert len(guardjit.cache_entries(functions[0])) == 1


def test_functions_passed_in_are_told_apart():
    apply = whole(lambda g, x: g(x) * 2)
    for g in [lambda x, k=k: x + k for k in range(3)] + [np.sin, np.cos]:
        check(apply, g, X)


@pytest.mark.parametrize("scalars", [(0.0, -0.0), (1, 1.0, True, np.float32(1), np.int8(1), 1j)])
def test_equal_scalars_are_not_the_same(scalars):
    compiled = whole(lambda x, s: x * s)
    for scalar in scalars:
        check(compiled, np.arange(1, 5, dtype=np.int8), scalar)


def test_equal_constants_on_two_paths_are_not_the_same():
    compiled = whole(lambda x: (0.0 if x[0] > 0 else -0.0, {1: x} if x[0] > 0 else {True: x}))
    for sign in (1, -1):
        check(compiled, X * sign)
        assert type(*compiled(X * sign)[1]) is (bool if sign > 0 else int)


def test_sizes_and_numbers_do_not_recompile():
    compiled = whole(lambda x, y, rate, count, unused: (x * rate + y).sum() / count)
    for n in range(2, 60):
        check(compiled, np.ones(n), np.arange(float(n)), 1 / n, n, [None] * n)
    assert guardjit.cache_info(compiled).compiles == 2


def test_sizes_that_change_one_by_one_take_three_compiles():
    compiled = whole(lambda m: m * 2 + 1)
    for shape in [(2, 2, 2, 2), (3, 2, 2, 2), (3, 3, 2, 2), (3, 3, 3, 2), (3, 3, 3, 3)]:
        check(compiled, np.ones(shape))
    assert guardjit.cache_info(compiled).compiles == 3


def test_sizes_equal_by_chance_stay_free():
    compiled = whole(lambda m: m * 2 + 1, dynamic=True)
    for shape in [(4, 4), (4, 9), (7, 3)]:
        check(compiled, np.ones(shape))
    assert guardjit.cache_info(compiled).compiles == 1


def test_one_size_guard_spans_a_local_and_a_global():
    m = module("W = np.ones(4)\ndef f(x):\n    return x + W if len(x) == len(W) else x * len(W)\n")
    compiled = whole(m.f, dynamic=True)
    for local, outer in [(4, 4), (6, 6), (6, 4), (4, 6), (9, 9), (3, 8)]:
        m.W = np.arange(float(outer))
        check(compiled, np.ones(local))
    assert guardjit.cache_info(compiled).compiles == 2


def test_a_branch_on_a_number_is_not_a_guard():
    compiled = whole(lambda x, n, rate: x * 2 if n > 3 and rate < 0.5 else x - 1)
    for n in range(6):
        check(compiled, X, n, n / 9)
    assert guardjit.cache_info(compiled).compiles == 1


def test_an_axis_is_guarded_by_value():
    compiled = whole(lambda m, axis: m.sum(axis=axis - 1))
    for axis in (1, 2, 0, 1):
        check(compiled, np.arange(6.0).reshape(2, 3), axis)


@pytest.mark.parametrize("metaclass", [type, None])
def test_capture_runs_none_of_the_users_code(metaclass):
    ran = []

    class Meta(type):
        def __eq__(cls, other):
            ran.append("eq")

        def __hash__(cls):
            ran.append("hash")
            return 0

        def __getattribute__(cls, name):
            ran.append(name)
            return super().__getattribute__(name)

    class Noisy(metaclass=metaclass or Meta):
        gain = 2.0

        def __eq__(self, other):
            ran.append("instance eq")

        def __repr__(self):
            ran.append("repr")

    def f(x, noisy):
        if x[0] > 99:
            return noisy + 1, noisy[0], len(noisy), noisy()
        if x[1] > 99:
            return [v for v in noisy]  # noqa: C416
        return x * noisy.gain if noisy else None

    noisy = Noisy()
    ran.clear()
    compiled = partly(f)
    assert compiled(X, noisy).tolist() == (X * 2).tolist()
    assert ran == []
    assert_ran_compiled(compiled)


def test_compiling_keeps_nothing_alive_without_the_collector():
    class Holder:
        pass

    def f(x, holder, extra):
        def scaled(value):
            return value * holder.gain

        total = 0
        for _ in range(len(x)):
            holder.calls += 1
            total = total + scaled(x)
        id(extra)
        return total + sum(v for v in x)

    compiled = guardjit.compile(f)
    gc.disable()
    try:
        x, holder, extra = np.ones(20), Holder(), Holder()
        holder.gain, holder.calls = np.ones(20), 0
        watched = [weakref.ref(item) for item in (x, holder, holder.gain, extra)]
        compiled(x, holder, extra)
        del x, holder, extra
        assert [ref() for ref in watched] == [None] * 4
    finally:
        gc.enable()
    assert guardjit.cache_info(compiled).fallbacks == 0


@pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="only the collector frees code there"
)
def test_compiling_keeps_no_code_alive_without_the_collector():
    source = "def step(x, n):\n    for _ in range(n):\n        x = x * 2\n    return x\n"
    compiled, scope = whole(lambda step, x: step(x, 9)), {}
    gc.disable()
    try:
        exec(source, scope)
        watched = weakref.ref(scope["step"].__code__)
        compiled(scope.pop("step"), X)
        assert watched() is None
    finally:
        gc.enable()
    assert_ran_compiled(compiled)


def test_an_entry_dies_with_a_class_that_it_builds():
    m = module("class Box:\n    def __init__(self, v):\n        self.v = v\n")
    compiled = whole(lambda kind, x: kind(x * 2))
    assert compiled(m.Box, X).v.tolist() == (X * 2).tolist()
    watched = weakref.ref(m.Box), weakref.ref(m.Box.__init__.__code__)
    del m
    gc.collect()
    assert [ref() for ref in watched] == [None, None]
    assert guardjit.cache_entries(compiled) == []


def test_a_disabled_log_call_is_dropped_until_it_is_enabled(caplog):
    log = logging.getLogger("captured")

    def f(x):
        log.debug("start %s", x[0])
        return x * 2 + 1

    assert whole(f)(X).tolist() == (X * 2 + 1).tolist()
    log.debug("fills the cache of levels")
    compiled = whole(f)
    check(compiled, X)
    compiled = guardjit.compile(f)
    compiled(X)
    with caplog.at_level(logging.DEBUG, "captured"):
        compiled(X)
        compiled(X)
    compiled(X)
    line = f.__code__.co_firstlineno + 1
    assert [(r.getMessage(), r.lineno) for r in caplog.records] == [("start -2.0", line)] * 2


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("print(x)", "print"),
        ("skipped(x)", "guardjit.skip"),
        ("class Local: pass", "statement"),
        ("saved.append(v for v in x)", "generator"),
        ("[v for v in open_ended]", "open_ended"),
        ("x + boxed", "dtype"),
    ],
)
def test_a_break_says_where_and_why(statement, words):
    m = module(f"def f(x):\n    y = x * 2\n    {statement}\n    return y\n")
    m.skipped, m.saved = guardjit.skip(lambda x: x), []
    m.open_ended, m.boxed = iter([1]), np.ones(11, object)
    with pytest.raises(guardjit.Unsupported, match=f"<string>:3: .*{words}"):
        whole(m.f)(X)


@pytest.mark.parametrize(
    "body",
    [
        "    x = x * 0.5 + 1\n" * 3000,
        "    x = x * 0.5 + 1\n" * 2600,
        "    for _ in range(n):\n        x = x + 1\n" * 70,
    ],
    ids=["bytecode", "nodes", "loops"],
)
def test_a_function_past_the_limits_runs_as_python(body):
    compiled = guardjit.compile(module(f"def f(x, n):\n{body}    return x\n").f)
    guardjit.prepare(compiled, X, 2)  # The budget would stop it sooner.
    check(compiled, X, 2)
    assert guardjit.cache_info(compiled).fallbacks == 2
    assert "too long" in str(guardjit.explain(compiled))


def test_a_class_with_no_module():
    scope = {}
    exec("Bare = type('Bare', (), {'gain': 2.0})", scope)
    bare = scope["Bare"]()
    check(whole(lambda x: x * bare.gain * isinstance(bare, int)), X)
