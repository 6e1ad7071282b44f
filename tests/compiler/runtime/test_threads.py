"""Large kernels split across cores, with the same bits."""

import os

import pytest

from oracle import run_script

pytestmark = pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2,
    reason="needs two cores and CPU affinity",
)

PRELUDE = """
    import os, warnings, numpy as np, guardjit
    from guardjit import _runtime
    def f(m):
        return np.exp(m * 2) / m, (m * m).sum(axis=1), np.sqrt(m).sum()
    compiled, m = guardjit.compile(f, fullgraph=True), np.random.default_rng(0).random((900, 1001))
    def splits(m):
        before = _runtime.parallel_launches()
        assert all(np.array_equal(*pair) for pair in zip(compiled(m), f(m)))
        return _runtime.parallel_launches() > before
"""


def test_only_large_kernels_split(tmp_path):
    run_script(
        tmp_path, PRELUDE + "    assert splits(m) and not splits(m[:3])", GUARDJIT_THREADS=""
    )


def test_the_variable_and_the_affinity_are_respected(tmp_path):
    run_script(tmp_path, PRELUDE + "    assert not splits(m)", GUARDJIT_THREADS="1")
    pinned = "    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); assert not splits(m)"
    run_script(tmp_path, PRELUDE + pinned, GUARDJIT_THREADS="2")


def test_a_condition_met_by_another_thread_is_warned_of(tmp_path):
    source = """
    m[-1, -1] = 0
    for _ in range(10):
        with warnings.catch_warnings(record=True, action="always") as caught:
            compiled(m)
        assert ["divide" in str(warning.message) for warning in caught] == [True]
    assert _runtime.parallel_launches()
    """
    run_script(tmp_path, PRELUDE + source, GUARDJIT_THREADS="2")


def test_a_forked_child_gets_threads_of_its_own(tmp_path):
    source = """
    assert splits(m)
    if not (child := os.fork()):
        os._exit(not splits(m))
    assert os.waitpid(child, 0)[1] == 0 and splits(m)
    """
    run_script(tmp_path, PRELUDE + source, GUARDJIT_THREADS="2")
