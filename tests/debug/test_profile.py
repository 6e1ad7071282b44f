"""`profile` and the stages of `dump`."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pytest

import guardjit
from oracle import whole

M = np.random.default_rng(0).random((30, 30))


def steps(m, log):
    scaled = m * 2 + 1
    log.append('a "quoted" <label>')
    return np.partition(np.sort(scaled @ m), 0, axis=0) - 1


def test_each_step_is_listed_with_its_line_and_the_call_runs_once():
    compiled, log = whole(steps), []
    text = str(guardjit.profile(compiled, M, log))
    line = steps.__code__.co_firstlineno
    assert len(log) == 1
    listed = [("kernel multiply, add", 1), ("matmul", 3), ("sort", 3), ("call partition", 3)]
    for words, offset in listed:
        row = next(row for row in text.splitlines() if words in row)
        assert row.endswith(f"test_profile.py:{line + offset}")


def test_a_function_that_runs_plain_says_so():
    assert "none of it in machine code" in str(guardjit.profile(guardjit.compile(lambda: None)))
    with pytest.raises(TypeError, match="compiled function"):
        guardjit.profile(3)


def test_every_stage_differs():
    compiled = whole(steps)
    compiled(M, [])
    entry = guardjit.cache_entries(compiled)[0]
    stages = ["graph", "fused", "ownership", "plan", "llvm", "asm", "dot"]
    assert len({entry.dump(stage) for stage in stages}) == len(stages)
    assert "release" in entry.dump("ownership") and "slot=" in entry.dump("plan")


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_kernels_and_storage():
    compiled = whole(lambda m: np.einsum("ij,jk->ik", m * 2, m) @ (m + 1))
    compiled(M)
    source = guardjit.cache_entries(compiled)[0].dump("dot")
    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, text=True)
    assert drawn.stderr == "" and "kernel" in drawn.stdout and "arena slot 0" in drawn.stdout


def test_rows_are_sorted_and_python_is_split_by_line():
    @guardjit.compile
    def f(m):
        m = m * 2 + m
        time.sleep(0.01)
        return m * m + m * 3

    f(M)
    rows = str(guardjit.profile(f, M)).splitlines()[1:]
    times = [float(row.split()[0]) for row in rows]
    assert times == sorted(times, reverse=True)
    assert float(next(row for row in rows if "Python: time.sleep" in row).split()[0]) >= 10_000
    assert sum("kernel" in row for row in rows) == 2  # Compiled code was entered again.
    assert sys.gettrace() is None


def test_explain_folds_repeats_and_uses_the_programs_names():
    names = {"np": np, "GAIN": 2}
    exec("def helper(x):\n    return x * GAIN", names)
    step = "\n        x = helper(x) * x + 1\n        if n == {}: repr(x)"
    exec("def f(x, n):\n    for _ in range(n):" + "".join(map(step.format, range(9))), names)
    f = guardjit.compile(names["f"])
    guardjit.prepare(f, M * 0, 0)
    names["GAIN"] = np.float32(2)
    guardjit.prepare(f, M * 0, 0)
    text = str(guardjit.explain(f))
    assert "s compiling" in text and "machine code at level 2" in text
    assert "GAIN" in text and "__globals__" not in text and len(text.splitlines()) < 16
