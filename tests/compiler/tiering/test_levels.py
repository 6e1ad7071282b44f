"""Machine code starts at level 0, and hot code is rebuilt at level 2."""

import subprocess
import sys
import types

import numpy as np
import pytest

import guardjit
from guardjit.compiler.llvm import background
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.budget import Attempt, NoBudget
from guardjit.compiler.tiering.promotion import Promotion
from oracle import assert_same

X = np.linspace(0.1, 0.9, 2000)


def wave(x):
    return np.sin(x) * x + np.sqrt(x) / 3


def series(n):
    total = 0.0
    for k in range(n):
        total += 1 / (k + 0.5)
    return total


def levels(function):
    return [entry._callable.machine_code.level for entry in guardjit.cache_entries(function)]


@pytest.fixture
def nothing_is_tiny(monkeypatch):
    monkeypatch.setattr(parameters, "TINY_UNIT", 0)


def test_tiny_units_and_prepared_ones_start_at_level_2(monkeypatch):
    tiny, prepared = guardjit.compile(series), guardjit.compile(wave)
    tiny(5)
    monkeypatch.setattr(parameters, "TINY_UNIT", 0)
    guardjit.prepare(prepared, X)
    assert levels(tiny) == levels(prepared) == [2]


@pytest.mark.parametrize(("size", "level"), [(2000, 0), (parameters.ARRAY_WORTH_LEVEL_2, 2)])
def test_a_lone_operation_on_a_large_array_starts_at_level_2(monkeypatch, size, level):
    monkeypatch.setattr(parameters, "HOT_SHARE_OF_PRICE", 10**6)
    f, x = guardjit.compile(lambda x: -x * x), np.ones(size)
    assert_same(f(x), -x)
    assert levels(f) == [level]


@pytest.mark.may_not_compile
def test_one_call_does_not_pay_for_a_rebuild_that_only_later_calls_would_use():
    begun = []
    code = types.SimpleNamespace(lines=2000, address=0, is_optimising=lambda: False)
    code.start_optimising = lambda: not begun.append(True)
    review = Promotion(code, Attempt(NoBudget(), 0), may_leave=False, reserve=0)
    hot = review.threshold()
    review(hot, hot)
    review(2 * hot, 0)
    assert not begun
    review(3 * hot, 0)
    assert begun


def test_hot_code_is_rebuilt_and_gives_the_same_bits(nothing_is_tiny):
    f, want = guardjit.compile(wave), wave(X)
    assert_same(f(X), want)
    assert levels(f) == [0] and "level 0" in str(guardjit.explain(f))
    while levels(f) == [0]:
        f(X)
        background.wait()
    plan = guardjit.cache_entries(f)[0]._callable
    reviewed = plan.usage[0] + 2 * parameters.REVIEW_INTERVAL
    while plan.usage[0] < reviewed:
        got = f(X)
    assert_same(got, want)
    assert guardjit.cache_info(f).compiles == 1 and "level 2" in str(guardjit.explain(f))


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_long_call_moves_to_level_2_unless_frozen(nothing_is_tiny, monkeypatch, is_frozen):
    monkeypatch.setattr(parameters, "LONG_CALL", 0)
    monkeypatch.setattr(parameters, "REENTRY_FACTOR", 0)
    monkeypatch.setattr(parameters, "OVERDUE_FACTOR", 0)
    start = background.start
    monkeypatch.setattr(background, "start", lambda job: (start(job), background.wait())[0])
    f = guardjit.compile(series)
    monkeypatch.setattr(parameters, "HOT_SHARE_OF_PRICE", 0.1)
    f(5)
    with guardjit.frozen() if is_frozen else np.errstate():
        got = f(20_000_000)
    assert levels(f) == ([2] if is_frozen else [2, 2])
    assert got == f(20_000_000)


@pytest.mark.may_not_compile
@pytest.mark.parametrize("ending", ["pass", "fork()"])
def test_a_rebuild_may_be_running_at_a_fork_and_at_exit(tmp_path, ending):
    source = f"""
import os, numpy as np, guardjit
exec("def f(x):" + "\\n    x = np.sqrt(x * x + 1) / 3 + x.sum()" * 12 + "\\n    return x")
g, x = guardjit.compile(f, fullgraph=True), np.ones(9)
g(x)
assert guardjit.cache_entries(g)[0]._callable.machine_code.start_optimising()
def fork():
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
    assert (g(x) == f(x)).all() and guardjit.compile(lambda x: x + 1, fullgraph=True)(x)[0] == 2
{ending}
"""
    (tmp_path / "script.py").write_text(source)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.may_not_compile
def test_code_first_compiled_by_an_exit_hook_starts_no_rebuild_that_nothing_would_wait_for():
    source = """
import atexit, guardjit, numpy as np
@atexit.register
def late():
    f = guardjit.compile(lambda x: x * x + 1)
    f(np.ones(9))
    print(guardjit.cache_entries(f)[0]._callable.machine_code.start_optimising())
"""
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"False\n", b"")
