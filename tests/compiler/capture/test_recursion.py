"""Calls between compiled functions: recursion, shared helpers, and exits through many frames."""

import sys
import traceback
import weakref
from collections import namedtuple

import numpy as np
import pytest

import guardjit
from oracle import assert_ran_compiled, check, check_built, partly, run_script, whole


def graph_of(compiled):
    return guardjit.cache_entries(compiled)[0].dump("graph")


def functions_in(compiled):
    return graph_of(compiled).count("\nfunction")


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def total(x):
    if len(x) <= 1:
        return x[0] if len(x) else 0.0
    return total(x[: len(x) // 2]) + total(x[len(x) // 2 :])


def merge_sort(x):
    if len(x) < 2:
        return x
    a, b = merge_sort(x[: len(x) // 2]), merge_sort(x[len(x) // 2 :])
    out, i, j = np.empty(len(x)), 0, 0
    for k in range(len(x)):
        if j >= len(b) or (i < len(a) and a[i] <= b[j]):
            out[k], i = a[i], i + 1
        else:
            out[k], j = b[j], j + 1
    return out


def bezout(a, b):
    if b == 0:
        return a, 1, 0
    g, x, y = bezout(b, a % b)
    return g, y, x - a // b * y


def find(x, wanted, low, high):
    if low >= high:
        return None
    middle = (low + high) // 2
    if x[middle] == wanted:
        return middle
    return find(x, wanted, low, middle) if wanted < x[middle] else find(x, wanted, middle + 1, high)


def hanoi(n, a, b, c):
    if n:
        hanoi(n - 1, a, c, b)
        a[0] -= 1
        b[0] += n
        hanoi(n - 1, c, b, a)


def smooth(x, depth):
    if depth == 0:
        return x.sum()
    kept = x * 0.5 + 1
    return smooth(np.sqrt(kept), depth - 1) + (kept * kept).sum()


def turn(z, n, flip=False):
    return z if n == 0 else turn(z * 1j if flip else z + 1, n - 1, flip=not flip)


Span = namedtuple("Span", "low high")


def widen(span, n):
    return span if n == 0 else widen(Span(span.low - 0.5, span.high * 2), n - 1)


def fresh(n):
    if n == 0:
        return [0.0, 1.0]
    a, b = fresh(n - 1), fresh(n - 1)
    a[0] += 1.0
    return [a[0] + b[0], b[1]]


def partitions(n):
    return 1 if n == 0 else sum(partitions(n - k) for k in range(1, n + 1))


def nested(x, scale):
    def walk(i):
        return 0.0 if i >= len(x) else scale * x[i] + walk(2 * i + 1) + walk(2 * i + 2)

    return walk(0)


X = np.random.default_rng(0).random(37)
CASES = [
    (fibonacci, 15),
    (is_even, 31),
    (total, X),
    (merge_sort, X),
    (bezout, 1071, 462),
    (find, np.arange(40.0), 17.0, 0, 40),
    (find, np.arange(40.0), 17.5, 0, 40),
    (hanoi, 6, np.zeros(2), np.zeros(2), np.zeros(2)),
    (smooth, X, 5),
    (turn, 1 + 2j, 9),
    (widen, Span(0.0, 1.0), 7),
    (fresh, 5),
    (partitions, 8),
    (nested, X, 1.5),
]


@pytest.mark.parametrize("backend", ["native", "numpy"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_recursion_compiles_whole(case, backend):
    compiled = whole(case[0], backend=backend)
    check(compiled, *case[1:])
    assert "invoke" in graph_of(compiled)
    assert not guardjit._cache.attachment(case[0].__code__), "an exit was taken"


def test_a_decorated_function_calls_itself_without_a_lookup():
    @guardjit.compile
    def paths(right, down):
        return 1 if right == 0 or down == 0 else paths(right - 1, down) + paths(right, down - 1)

    assert paths(8, 7) == 6435
    info = guardjit.cache_info(paths)
    assert (info.compiles, info.hits, info.fallbacks) == (1, 0, 0)


def test_recursion_on_constants_is_not_unrolled_far():
    def run(x):
        return x + fibonacci(18)

    compiled = whole(run)
    check(compiled, X)
    assert functions_in(compiled) == 1


def test_a_rebound_name_is_seen(monkeypatch):
    compiled = guardjit.compile(fibonacci)
    assert compiled(10) == 55
    monkeypatch.setitem(globals(), "fibonacci", lambda n: n)
    assert compiled(10) == 17


class Queens:
    def __init__(self, n):
        self.n, self.found, self.visited, self.rows = n, 0, 0, np.zeros(n, int)

    def __eq__(self, other):
        return (self.found, self.visited) == (other.found, other.visited)

    def place(self, k):
        self.visited += 1
        if k == self.n:
            self.found += 1
            return
        for row in range(self.n):
            for j in range(k):
                if self.rows[j] == row or abs(self.rows[j] - row) == k - j:
                    break
            else:
                self.rows[k] = row
                self.place(k + 1)


def test_stores_are_seen_by_callers_and_callees():
    check_built(whole(Queens.place), lambda: (Queens(6), 0))


def descend(x, depth, log):
    if depth == 0:
        return 1 // int(x[0])
    log[depth] += 1
    below = descend(x, depth - 1, log)
    log[depth] += 10
    return below + 2**61


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_an_exit_rebuilds_every_frame(backend):
    compiled = whole(descend, backend=backend)
    for depth in (3, 4, 5, 40, 130):
        check(compiled, np.ones(1), depth, np.zeros(200))
    with pytest.raises(ZeroDivisionError) as caught:
        compiled(np.zeros(1), 30, np.zeros(200))
    frames = traceback.extract_tb(caught.tb)[1:]
    first = descend.__code__.co_firstlineno
    assert [(f.name, f.lineno - first) for f in frames] == [("descend", 4)] * 30 + [("descend", 2)]


def guarded(x, i):
    if i >= 12:
        return x[i]
    try:
        return guarded(x, i + 1) + 1
    except IndexError:
        return x[i]


def test_handlers_of_outer_frames_see_an_exception():
    check(partly(guarded), np.arange(9.0), 0)


def ratios(x, n):
    return 1 // int(x[0]) + 2**61 if n == 0 else sum(ratios(x, n - k) for k in range(1, n + 1))


def test_an_exit_under_a_builtin_redoes_the_call():
    compiled = whole(ratios)
    check(compiled, np.ones(1), 5)
    check(compiled, np.zeros(1), 5)


def counted(x, n):
    x[0] += 1
    return 2**61 if n == 0 else sum(counted(x, n - k) for k in range(1, n + 1))


def test_a_call_that_writes_is_never_redone():
    check(guardjit.compile(counted), np.zeros(1), 5)


def lopsided(n, first):
    if n == 0:
        return first * 2**62 * 4 % 7
    return lopsided(n - 1, first) + lopsided(n - 1, 0)


def test_compiled_code_is_entered_again_after_an_exit():
    compiled, calls = whole(lopsided), []
    wanted = lopsided(14, 1)
    assert compiled(14, 1) == wanted
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name == "lopsided"))
    try:
        assert compiled(14, 1) == wanted
    finally:
        sys.setprofile(None)
    assert 14 < sum(calls) < 300


def test_arrays_that_frames_hold_are_released():
    def chain(x, n):
        return x[n + 40] if n == 0 else chain(x + 1, n - 1) + x[0]

    compiled, x = whole(chain), np.ones(30)
    alive = weakref.ref(x)
    with pytest.raises(IndexError):
        compiled(x, 5)
    check(compiled, np.ones(50), 5)
    del x
    assert alive() is None


def length(n):
    return 0 if n == 0 else 1 + length(n - 1)


def test_the_recursion_limit_holds():
    compiled, limit = whole(length), sys.getrecursionlimit()
    assert compiled(limit - 150) == limit - 150
    for depth in (limit + 1, -1):
        with pytest.raises(RecursionError):
            compiled(depth)
    assert_ran_compiled(compiled)


def test_the_c_stack_and_interrupts(tmp_path):
    source = """
        import signal, sys, threading, traceback
        import guardjit

        def length(n):
            return 0 if n == 0 else 1 + length(n - 1)

        def spin(n):
            return 1 if n < 2 else (spin(n - 1) + spin(n - 2)) % 7

        sys.setrecursionlimit(10**6)
        compiled, found = guardjit.compile(length, fullgraph=True), []
        assert compiled(100_000) == 100_000
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=lambda: found.append(compiled(20_000)))
        thread.start()
        thread.join()
        assert found == [20_000]

        compiled = guardjit.compile(spin, fullgraph=True)
        compiled(5)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            compiled(90)
        except KeyboardInterrupt as error:
            assert len(traceback.extract_tb(error.__traceback__)) > 30
    """
    run_script(tmp_path, source)


def noisy(n):
    if n == 0:
        print(end="")
        return 1
    return noisy(n - 1) + noisy(n - 1)


def test_recursion_with_a_break_is_left_to_python():
    compiled = guardjit.compile(noisy)
    check(compiled, 5)
    assert "print" in str(guardjit.explain(compiled))
    with pytest.raises(guardjit.Unsupported, match="print"):
        whole(noisy)(5)


def relax(a, b, weight):
    for _ in range(10):
        around = a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]
        a[1:-1, 1:-1] = (b[1:-1, 1:-1] + weight * around) / (1 + 4 * weight)
        a[0], a[-1] = a[1], a[-2]
    return a[1] * weight


def test_a_helper_with_many_uses_is_emitted_once():
    def run(a, b, c):
        rows = relax(a, b, 1.0) + relax(b, c, 0.5) + relax(c, a, 0.25) + relax(a, a, 2.0)
        return rows + relax(b, a, 1.0) + relax(c, b, 0.5) + relax(a, c, 0.25) + relax(b, b, 2.0)

    compiled = whole(run)
    check(compiled, *np.random.default_rng(0).random((3, 20, 20)))
    assert (functions_in(compiled), graph_of(compiled).count("= invoke")) == (1, 8)


def test_a_small_helper_is_inlined_however_often_it_is_used():
    def bump(x):
        return x * x * 0.25 + 0.125

    def run(x):
        for _ in (0,) * 30:
            x = bump(bump(x))
        return x

    compiled = whole(run)
    check(compiled, X)
    assert functions_in(compiled) == 0


def defined(source):
    names = {}
    exec(source, names)
    return names["run"]


def test_a_long_formula_compiles():
    terms = " + ".join(f"{k}.5 * x[{k % 37}] * y" for k in range(400))
    check(whole(defined(f"def run(x, y):\n return {terms}")), X, 0.5)


def test_a_long_chain_of_helpers_compiles():
    helpers = [f"def f{k}(x):\n return f{k + 1}(x) + {k}\n" for k in range(40)]
    compiled = whole(defined("".join(helpers) + "def f40(x):\n return x\nrun = f0"))
    check(compiled, X)
    assert functions_in(compiled) == 2


def lattice_paths(right, down):
    if right == 0 or down == 0:
        return 1
    return lattice_paths(right - 1, down) + lattice_paths(right, down - 1)


def test_arguments_that_vary_in_turn_need_only_one_function():
    check(compiled := whole(lattice_paths), 5, 4)
    assert functions_in(compiled) == 1
