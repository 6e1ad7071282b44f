"""What Python sees of a call that leaves compiled code: frames, lines, lifetimes and handlers."""

import contextlib
import gc
import logging
import sys
import traceback
import warnings
import weakref

import numpy as np
import pytest

import guardjit
import resumable
from oracle import assert_same, check

X = np.linspace(-2.0, 3.0, 11)


@guardjit.skip
def opaque(value=None):
    return value


def graphs(target):
    entries = guardjit.cache_entries(target)
    return "\n".join(entry.dump("graph") for entry in entries if hasattr(entry._callable, "dump"))


def frames_of(function, *arguments):
    with pytest.raises(Exception) as caught:
        function(*arguments)
    found = traceback.extract_tb(caught.value.__traceback__)[1:]
    return repr(caught.value), [(f.filename, f.name, f.lineno, f.colno) for f in found]


@pytest.mark.parametrize("function", resumable.CORPUS, ids=lambda function: function.__name__)
def test_every_statement_can_be_inlined_between_array_work(function):
    def f(x, log):
        y = np.sin(x) * 2 + x
        result = function(log)
        return np.tanh(y) * y + 1, repr(result)

    compiled = guardjit.compile(f)
    check(compiled, X, [])
    assert "sin" in graphs(compiled) or function in (resumable.raising, resumable.unbound_local)


def test_a_break_three_frames_deep_resumes_each_of_them():
    def inner(x):
        y = np.sin(x) * 2
        opaque()
        return np.cos(y) * y + y

    def middle(x):
        return np.exp(1 + inner(x * 3)) * 0.5 - x

    def outer(x):
        return np.tanh(middle(x + 1) * x) / 2

    compiled = guardjit.compile(outer)
    for _ in range(6):
        check(compiled, X)
    assert "sin" in graphs(compiled) and "tanh" in graphs(compiled)
    assert "cos" in graphs(inner) and "exp" in graphs(middle)


def test_a_traceback_names_each_inlined_function_once():
    def pick(x, i):
        return (x * 2 + 1)[i]

    def f(x, i):
        y = x * x + 1
        return pick(y, i) + 1

    compiled = guardjit.compile(f)
    check(compiled, X, 3)
    assert frames_of(compiled, X, 99) == frames_of(f, X, 99)
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_a_warning_and_a_log_record_name_the_true_lines(caplog):
    def helper(x):
        y = x * 2 + x * x
        warnings.warn("careful", stacklevel=2)
        logging.getLogger("exits").warning("note")
        return y * y + y - 1

    def f(x):
        return helper(x * 3 + 1) - 1

    seen = []
    for function in (f, compiled := guardjit.compile(f), compiled):
        with pytest.warns(UserWarning) as caught:
            function(X)
        record = caplog.records[-1]
        seen.append((caught[0].filename, caught[0].lineno, record.funcName, record.lineno))
    assert seen[0] == seen[1] == seen[2] and "multiply" in graphs(compiled)


def test_locals_tells_the_truth():
    def f(x, unused=1):
        y = x * x + 1
        dead = y * 2
        first = sorted(locals())
        z = np.sqrt(y) + y * 3
        return first, sorted(locals()), eval("z + dead"), z

    compiled = guardjit.compile(f)
    check(compiled, X)
    assert "multiply" in graphs(compiled)


def test_a_callee_sees_locals_that_are_never_read_again():
    @guardjit.skip
    def look():
        return sys._getframe(1).f_locals["dead"]

    def f(x):
        dead = x * x + 1
        y = dead * 2
        return look(), y

    check(guardjit.compile(f), X)


def test_a_local_is_freed_before_the_next_break():
    class Box:
        pass

    def f(x, make, alive):
        box = make()
        y = x * x + x
        first = alive()
        box = None
        y = y * y + y
        return first, alive(), box, y

    references = []
    make = guardjit.skip(lambda: references.append(weakref.ref(box := Box())) or box)
    alive = guardjit.skip(lambda: references[-1]() is not None)
    compiled = guardjit.compile(f)
    for _ in range(3):
        assert_same(compiled(X, make, alive), f(X, make, alive))
    assert "multiply" in graphs(compiled)


def test_compiled_code_is_entered_again_after_a_handler():
    def f(x, options):
        try:
            offset = options["offset"]
        except KeyError:
            offset = 0.25
        return np.tanh(x - offset) * x + 1

    compiled = guardjit.compile(f)
    check(compiled, X, {})
    assert "tanh" in graphs(compiled) and guardjit.cache_info(compiled).fallbacks == 0
    check(compiled, X, {"offset": 2.0})


def test_a_break_inside_with_and_try_inside_a_loop():
    def f(x, log):
        for k in range(40):
            with resumable.Manager(log, swallow=True), np.errstate(all="ignore"):
                try:
                    x = np.sin(x) * 2 + k
                    log.append(opaque(1) // (k % 3))
                finally:
                    x = np.cos(x) * x + 1
        return x

    compiled = guardjit.compile(f)
    check(compiled, X, [])
    assert "sin" in graphs(compiled)


def test_cells_are_shared_across_a_break():
    def f(x):
        total = x * 2 + 1

        def add(y):
            nonlocal total
            total = total + y

        opaque(add)(x)
        total = np.sqrt(total * total) + 1
        opaque(add)(x)
        return total

    compiled = guardjit.compile(f)
    check(compiled, X)
    assert "sqrt" in graphs(compiled)


def test_a_break_inside_a_comprehension():
    def f(x):
        k = "outer"
        return [np.tanh(opaque(x * k + 1)) * k + x for k in range(1, 4)], k

    check(guardjit.compile(f), X)


def test_super_works_after_a_break():
    class Base:
        def apply(self, x):
            return x * 2 + 1

    class Derived(Base):
        @guardjit.compile
        def apply(self, x):
            y = opaque(np.sin(x) * x + 1)
            return np.tanh(super().apply(y))

    for _ in range(2):
        assert_same(Derived().apply(X), np.tanh((np.sin(X) * X + 1) * 2 + 1))
    assert "tanh" in graphs(Derived.apply)


def test_a_rare_break_leaves_the_rest_of_a_loop_compiled():
    def f(x, seen):
        total = 0.0
        for i in range(100_000):
            if i % 25_000 == 0:
                seen.append(opaque(i))
            total += x[i % 11] * 0.5
        return total

    compiled = guardjit.compile(f)
    check(compiled, X, [])
    assert [entry.hits for entry in guardjit.cache_entries(compiled)] == [1]  # It never left.


def test_an_exception_being_handled_outside_is_still_the_context():
    def f(x):
        y = x * x + 1
        opaque()
        raise ValueError(float((y * 2 + y).sum()))

    compiled = guardjit.compile(f)
    for _ in range(2):
        with pytest.raises(ValueError) as caught:
            try:
                raise KeyError
            except KeyError:
                compiled(X)
        assert type(caught.value.__context__) is KeyError


def test_a_profiler_sees_balanced_events():
    def f(x):
        for _ in range(3):
            x = opaque(np.sin(x) * x + 1)
        return x

    compiled, events = guardjit.compile(f), []
    compiled(X)
    sys.setprofile(lambda frame, event, _: frame.f_code.co_name == "f" and events.append(event))
    try:
        compiled(X)
    finally:
        sys.setprofile(None)
    assert events.count("call") == events.count("return") > 0


def test_a_function_with_breaks_keeps_nothing_alive():
    names = {"np": np, "opaque": opaque}
    exec("def f(x):\n    y = opaque(np.sin(x) * x + 1)\n    return np.tanh(y) * y + 1", names)
    compiled = guardjit.compile(names.pop("f"))
    x = X.copy()
    compiled(x)
    assert "tanh" in graphs(compiled)
    references = [weakref.ref(compiled.__code__), weakref.ref(x)]
    del compiled, x
    for _ in range(3):
        gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert "CacheEntry" not in guardjit.live_objects()


def test_frozen_raises_at_an_osr_entry_with_blocks_unwound():
    def f(x, log, other):
        with resumable.Manager(log):
            y = opaque(np.sin(x) * x + 1)
            return np.tanh(y) * other + 1

    compiled, log = guardjit.compile(f), []
    compiled(X, log, X)
    with guardjit.frozen(), contextlib.suppress(guardjit.RecompileError):
        compiled(X, log, X.astype(np.float32))
    assert log[-1] == ("exit", guardjit.RecompileError)


@pytest.mark.parametrize("n", [3, 2**40], ids=["hit", "side exit"])
def test_a_local_that_is_never_read_again_lives_to_the_end(n):
    class Box:
        pass

    def f(x, make, alive, n):
        _box = make()
        for _ in range(50):
            x = x * 0.5 + 1 if x[0] > 0 else x + 1
        big = n * n
        return alive(), x, big

    references = []
    make = guardjit.skip(lambda: references.append(weakref.ref(box := Box())) or box)
    alive = guardjit.skip(lambda: references[-1]() is not None)
    compiled = guardjit.compile(f)
    for given in (1, 2, n):
        assert_same(compiled(X, make, alive, given), f(X, make, alive, given))
    assert "multiply" in graphs(compiled)
