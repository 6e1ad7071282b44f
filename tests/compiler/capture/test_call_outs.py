"""Breaks after which the same machine code goes on."""

import sys
import time
import traceback
import warnings

import numpy as np
import pytest

import guardjit
from guardjit.compiler.tiering import clock

X = np.linspace(0.0, 1.0, 8)


def agree(make):
    """Compare `make()()` with and without compiling. Gives the number of compiles."""
    (plain, plain_log), (function, log) = make(), make()
    compiled = guardjit.compile(function)
    np.testing.assert_array_equal(compiled(X.copy()), plain(X.copy()))
    assert repr(log) == repr(plain_log)
    assert any("= call_out " in entry.dump("graph") for entry in guardjit.cache_entries(compiled))
    return guardjit.cache_info(compiled).compiles


def looping(callback):
    """A maker of a loop that calls `callback(log, k, x)` on some trips."""

    def make():
        log = []
        note = guardjit.skip(lambda k, x: callback(log, k, x))

        def f(x):
            for k in range(20):
                x = np.sqrt(x * 2 + 1)
                if k % 6 == 2:
                    note(k, x)
                x = x - 0.25
            return x

        return f, log

    return make


def test_a_loop_with_many_prints_is_compiled_once(capsys):
    step = "\n        x = np.sin(x) + {0}\n        if k % 9 == {0}: print({0}, f'{{x}}', x[0])"
    names = {"np": np}
    exec("def f(x):\n    for k in range(20):" + "".join(map(step.format, range(6))), names)
    names["f"](X)
    want, compiled = capsys.readouterr().out, guardjit.compile(names["f"])
    compiled(X)
    assert capsys.readouterr().out == want
    assert guardjit.cache_info(compiled).compiles == 1
    assert "formatting" in str(guardjit.explain(compiled))
    with pytest.raises(guardjit.Unsupported, match="formatting"):
        guardjit.compile(names["f"], fullgraph=True)(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_steps_between_call_outs_that_differ_in_a_coefficient_share_a_kernel(dtype, capsys):
    step = "\n        x = np.sin(x) * {0}.1 + x * x / 99 - x / 3\n        if k == {0}: print(k)"
    steps = "".join(map(step.format, range(4)))
    exec(f"def f(x):\n    for k in range(9):{steps}\n    return x", names := {"np": np})
    compiled, x = guardjit.compile(names["f"]), np.linspace(0, 1, 40, dtype=dtype)
    assert compiled(x).tobytes() == names["f"](x).tobytes()
    (entry,) = guardjit.cache_entries(compiled)
    assert entry.dump("llvm").count("define void @kernel") == 1


def test_the_callee_may_write_to_an_array_and_keep_it():
    assert agree(looping(lambda log, k, x: (x.fill(k), log.append(x)))) == 1


def test_the_callee_may_reshape_an_array():
    def reshape(log, k, x):
        x.resize((2, 4), refcheck=False)

    assert agree(looping(reshape)) > 1


def test_the_callee_sees_the_frame():
    def look(log, k, x):
        log.append([(f.name, f.lineno) for f in traceback.extract_stack(limit=3)])
        log.append(sys._getframe(2).f_locals["k"])

    agree(looping(look))


def test_a_frame_that_the_callee_keeps_lasts():
    def keep(log, k, x):
        frames.append(sys._getframe(2))
        log.append(k == 2 or frames[-1] is frames[-2])

    frames = []
    agree(looping(keep))


def test_a_change_to_what_was_read_is_seen():
    def make():
        gain = 1.0

        @guardjit.skip
        def bump():
            nonlocal gain
            gain += 1

        def f(x):
            for k in range(20):
                x = np.sqrt(x * gain + 1)
                if k % 5 == 0:
                    bump()
            return x

        return f, None

    agree(make)


def test_an_exception_meets_the_handlers_of_inlined_frames_and_the_stack_does_not_grow():
    def make():
        log = []

        @guardjit.skip
        def fail(k):
            if k % 2:
                raise ValueError(k)

        def inner(x, k):
            x = np.sqrt(x + 1)
            fail(k)
            return x * 2 + 1 - x

        def f(x):
            for k in range(3000):
                try:
                    x = inner(x, k)
                except ValueError as error:
                    log[:] = [(f.name, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
            return x

        return f, log

    agree(make)


def test_an_exception_leaves_the_call():
    function, _ = looping(lambda log, k, x: 1 / (k - 8))()
    with pytest.raises(ZeroDivisionError) as caught:
        guardjit.compile(function)(X)
    assert [f.name for f in traceback.extract_tb(caught.tb)][1:] == ["f", "<lambda>", "<lambda>"]


def test_an_exception_passes_once_through_a_frame_that_was_entered_in_the_middle():
    log = []
    source = guardjit.skip(lambda k: 1 / (k - 390))

    def f(x):
        try:
            for k in range(300, 400):
                x = np.sqrt(x * x + 1) + source(k)
        finally:
            log.append(k)

    compiled = guardjit.compile(f)
    try:
        raise KeyError
    except KeyError:
        with pytest.raises(ZeroDivisionError) as caught:
            compiled(X)
    assert log == [390] and type(caught.value.__context__) is KeyError
    assert [f.name for f in traceback.extract_tb(caught.tb)][1:] == ["f", "<lambda>"]
    assert "= call_out " in guardjit.cache_entries(compiled)[1].dump("graph")


def test_a_handler_that_the_frame_has_left_does_not_catch():
    source = guardjit.skip(lambda k: 1 / (k - 390))

    def f(x):
        try:
            for k in range(300, 400):
                x = np.sqrt(x * x + 1) + source(k)
        except ZeroDivisionError:
            raise ValueError from None
        except ValueError:
            return "swallowed"

    compiled = guardjit.compile(f)
    with pytest.raises(ValueError) as caught:
        compiled(X)
    assert type(caught.value.__context__) is ZeroDivisionError
    assert "= call_out " in guardjit.cache_entries(compiled)[1].dump("graph")


def test_a_list_that_the_function_made_can_be_changed_by_the_callee():
    grow = guardjit.skip(lambda items: items.append(2.0))

    def f(x):
        for _ in range(9):
            items = [1.0]
            grow(items)
            x = np.sqrt(x * len(items) + items[-1])
        return x

    np.testing.assert_array_equal(guardjit.compile(f)(X), f(X))


def test_a_result_is_expected_to_keep_its_type():
    def make():
        source = guardjit.skip(lambda k: np.full(8, k, float if k != 30 else np.float32))

        def f(x):
            for k in range(40):
                x = np.sqrt(x * 2 + 1) + source(k) / 3
            return x

        return f, None

    agree(make)


def test_a_loop_that_was_entered_in_the_middle_stays_in_its_plan():
    source = guardjit.skip(lambda k: k / 2)

    def f(x):
        for k in range(300, 400):
            x = np.sqrt(x * 2 + 1) + source(k)
        return x

    compiled = guardjit.compile(f)
    np.testing.assert_array_equal(compiled(X), f(X))
    assert [entry.hits for entry in guardjit.cache_entries(compiled)] == [0, 0]


def test_a_side_exit_does_not_compile_the_loop_again_after_each_call_out():
    log = []
    note = guardjit.skip(lambda value: log.append(value))

    def f(x, n):
        for k in range(9):
            x = np.sqrt(x * 2 + 1)
            if k % 3 == 0:
                note(n * n)
        return x

    compiled = guardjit.compile(f)
    np.testing.assert_array_equal(compiled(X, 2**40), f(X, 2**40))
    assert log == [2**80] * 6 and guardjit.cache_info(compiled).compiles == 1


def test_a_side_exit_after_a_call_out_was_made_compiles_nothing():
    log = []
    note = guardjit.skip(lambda value: log.append(value))

    def f(x, n):
        for k in range(9):
            x = np.sqrt(x * 2 + 1)
            if k % 3 == 0:
                note(n * n)
        return x

    compiled = guardjit.compile(f)
    for n in (3, 2**40):
        np.testing.assert_array_equal(compiled(X, n), f(X, n))
    assert log == [9] * 6 + [2**80] * 6 and guardjit.cache_info(compiled).compiles == 1


def test_warnings_come_before_the_call():
    log = []
    note = guardjit.skip(lambda: log.append(len(caught)))

    def f(x):
        for k in range(9):
            y = 1 / (x * k)
            note()
        return y

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        guardjit.compile(f)(X)
    assert log == list(range(1, 10))


def test_call_outs_with_little_between_them_give_way_to_plain_breaks():
    note = guardjit.skip(lambda k: None)

    def f(x):
        total = 0.0
        for k in range(300):
            total += 0.5 * k
            note(k)
        return total

    compiled = guardjit.compile(f)
    with clock.simulated():
        assert compiled(X + 1) == f(X + 1)
        compiled(X + 1)
    assert not any("= call_out " in str(e.dump("graph")) for e in guardjit.cache_entries(compiled))


def test_reading_a_clock_in_a_loop_is_a_call_out_from_the_first_compile():
    def f(x):
        last = 0.0
        for _ in range(20):
            x = np.sqrt(x * 2 + 1)
            last = time.perf_counter()
        return x, last

    compiled, before = guardjit.compile(f), time.perf_counter()
    x, last = compiled(X)
    assert before <= last <= time.perf_counter() and x.tobytes() == f(X)[0].tobytes()
    (entry,) = guardjit.cache_entries(compiled)
    assert "= call_out " in entry.dump("graph") and guardjit.cache_info(compiled).compiles == 1
