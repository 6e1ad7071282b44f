"""Entering a loop that is running as ordinary bytecode, with the sampler's choice left out."""

import contextlib
import sys
import textwrap
import threading
import traceback
import weakref

import numpy as np
import pytest

import guardjit
from guardjit.whole_program import entering_every_loop


def is_compiled(target):
    return any(hasattr(entry._callable, "dump") for entry in guardjit.cache_entries(target))


def entered(function, *arguments):
    with entering_every_loop() as entries:
        result = function(*arguments)
    assert function.__qualname__ in dict(entries) and is_compiled(function)
    return result


def counted(n):
    total = 0.0
    for i in range(n):
        total += i * 0.5
    return total, i


def conditional(n):
    x = 1.0
    while x < n:
        x = x * 1.01 + 1
    return x


def nested(n):
    grid = np.zeros((n, n))
    for i in range(n):
        for j in range(n):
            grid[i, j] = i * j
    return grid.tolist()


def with_cells(n):
    total = 0

    def read():
        return total

    for i in range(n):
        total += i * i
    return read()


def gives_constants(n):
    for i in range(2, n):
        if i * i == n:
            return True
    return False


def in_a_block(n):
    with contextlib.nullcontext(3) as step:
        for i in range(n):
            step += i * 2
    return step


def over_a_list(n):
    total = np.zeros(3)
    for row in [np.arange(3.0) + k for k in range(n)]:
        total += np.sqrt(row * row + 1) * 2 - row
    return total.tolist()


@pytest.mark.parametrize(
    "function",
    [counted, conditional, nested, with_cells, gives_constants, in_a_block, over_a_list],
    ids=lambda function: function.__name__,
)
def test_a_running_loop_gives_the_same_result(function):
    for n in (49, 50):
        assert entered(function, n) == function(n)


def test_each_loop_of_a_call_is_entered_by_itself():
    def two_loops(n):
        x = 0.0
        for i in range(n):
            x += i * 0.5
        label = sorted({str(x)})
        for i in range(n):
            x -= i * 0.25
        return label, x

    with entering_every_loop() as entries:
        got = two_loops(50)
    assert got == two_loops(50) and len(entries) == 2
    assert len(guardjit.cache_entries(two_loops)) == 2
    assert "sorted" not in str(guardjit.explain(two_loops))


@pytest.mark.parametrize("guarded", [False, True])
def test_an_exception_has_one_traceback_entry_and_meets_each_handler_once(guarded):
    def bare(log):
        for i in range(20):
            log[0] += 1 / (10 - i)

    def handled(log):
        try:
            for i in range(20):
                log[0] += 1 / (10 - i)
        finally:
            log[1] += 1

    def outcome(function):
        log = np.zeros(2)
        with pytest.raises(ZeroDivisionError) as caught:
            function(log)
        return log.tolist(), [(f.name, f.lineno) for f in traceback.extract_tb(caught.tb)]

    function = handled if guarded else bare
    with entering_every_loop():
        got = outcome(function)
    assert is_compiled(function) and got == outcome(function)


def test_the_frame_shows_once_and_costs_no_recursion():
    def depth(n=0):
        try:
            return depth(n + 1)
        except RecursionError:
            return n

    def looks(n):
        x = 0.0
        for i in range(n):
            x += i * 0.5
        return depth(), [frame.name for frame in traceback.extract_stack(limit=2)], sys.gettrace()

    def call():
        return looks(9)

    with entering_every_loop():
        got = call()
    assert is_compiled(looks) and got == call()


def test_the_abandoned_frame_keeps_nothing_alive():
    class Thing:
        pass

    def drops(n):
        thing, x = Thing(), 0.0
        link = weakref.ref(thing)
        for i in range(n):
            x += i * 0.5
        del thing
        return link()

    assert entered(drops, 9) is None


@pytest.mark.may_not_compile
def test_a_frame_that_something_holds_is_left_alone():
    def holds(n):
        frame, x = sys._getframe(), 0.0
        for i in range(n):
            x += i * 0.5
        return frame is sys._getframe()

    with entering_every_loop() as entries:
        assert holds(9)
    assert entries == []


@pytest.mark.may_not_compile
def test_a_module_that_has_a_name_for_its_frame_reads_the_right_line():
    scope = {"sys": sys}
    with entering_every_loop() as entries:
        exec("me = sys._getframe()\nfor i in range(9): x = i * 0.5\nline = me.f_lineno", scope)
    assert (entries, scope["line"]) == ([], 3)


def test_a_worker_thread_enters_its_loop():
    results = []
    worker = threading.Thread(target=lambda: results.append(entered(counted, 99)))
    worker.start()
    worker.join()
    assert results == [counted(99)]


MODULE = """
    import sys
    def seen():
        return sys._getframe(1).f_code.co_name, step, x
    k = "kept"
    squares = [k * k for k in range(4)]
    x, log = 0.3, []
    for step in range(200):
        x = 3.9 * x * (1 - x)
        if step == 150:
            log.append(seen())
    class Later:
        y = x
    exec("z = x + 1")
    same = locals() is globals()
    del squares, seen
    Later = Later.y
"""


def test_a_module_keeps_its_variables_in_its_globals():
    code = compile(textwrap.dedent(MODULE), "module.py", "exec")
    want, got = {}, {}
    exec(code, want)
    with entering_every_loop():
        exec(code, got)
    assert is_compiled(code) and list(got.items()) == list(want.items())


@pytest.mark.parametrize("source", ["class C:\n for i in range(9): x = i * 2", None])
@pytest.mark.may_not_compile
def test_variables_that_are_not_globals_are_left_alone(source):
    scopes = ({},) if source else ({}, {})
    with entering_every_loop() as entries:
        exec(source or "for i in range(9): x = i * 2", *scopes)
    assert entries == [] and "x" not in scopes[0]


NUMBERS = [n * 0.5 for n in range(40)]


@pytest.mark.parametrize(
    "loop",
    [
        "x in numbers",
        "x in tuple(numbers)",
        "x in reversed(numbers)",
        "x in np.array(numbers)",
        "x in reversed(np.array(numbers))",
        "i, x in enumerate(numbers, 3)",
        "i, x in zip(range(30), np.array(numbers))",
        "i, (x, y) in enumerate(zip(numbers, numbers[::-1], strict=True))",
    ],
)
def test_a_running_loop_over_a_sequence_is_compiled_whole(loop):
    scope = {"np": np}
    body = "total = total * 0.5 + x + i\n        if len(numbers) < 50: numbers.append(x)"
    body = body.partition("\n")[0] if "strict" in loop else body
    source = f"def f(numbers, total=0.0, i=0):\n    for {loop}:\n        {body}\n    return total"
    exec(source, scope)
    with guardjit.disabled():
        want = scope["f"](plain := list(NUMBERS))
    assert entered(scope["f"], ours := list(NUMBERS)) == want and ours == plain
    assert "break" not in str(guardjit.explain(scope["f"]))


@pytest.mark.may_not_compile
@pytest.mark.parametrize("wrap", [lambda it: it, enumerate, lambda it: zip(it, it)])  # noqa: B905
def test_an_iterator_that_something_else_holds_is_advanced_itself(wrap):
    def f(items):
        total = 0.0
        for _ in wrap(items):
            total = total * 0.5 + 1
            if total > 1.99:
                break
        return total

    plain, ours = iter(NUMBERS), iter(NUMBERS)
    with entering_every_loop() as entries:
        got = f(ours)
    assert (got, list(ours)) == (f(plain), list(plain)) and f.__qualname__ in dict(entries)
