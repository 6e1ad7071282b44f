"""Large kernels split across cores, with the same bits."""

import os

import pytest

from guardjit.compiler.backend.thread_limits import cpu_quota
from oracle import run_script

pytestmark = pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2 or cpu_quota() == 1,
    reason="needs two cores and CPU affinity",
)


@pytest.fixture(autouse=True)
def no_inherited_limits(monkeypatch):
    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)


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


@pytest.mark.parametrize(("value", "splits"), [("1", False), ("1,4", False), ("many", True)])
def test_openmps_variable_is_respected(tmp_path, value, splits):
    # The BLAS has a limit of its own here, so it is not through the BLAS that the variable acts.
    source = PRELUDE + f"    assert splits(m) is {splits}"
    run_script(tmp_path, source, OMP_NUM_THREADS=value, OPENBLAS_NUM_THREADS="2")


QUOTA_OF_ONE_CORE = """
    import unittest.mock as mock, pathlib
    files = {"cgroup": "0::/", "mountinfo": "1 0 0:1 / /groups rw - cgroup2 x rw", "cpu.max": "9 9"}
    mock.patch.object(pathlib.Path, "read_text", lambda file, **_: files.get(file.name, "")).start()
"""


def test_the_cgroups_quota_is_respected(tmp_path):
    run_script(tmp_path, PRELUDE + QUOTA_OF_ONE_CORE + "    assert not splits(m)")


def test_threadpoolctl_limits_a_compiled_kernel_for_as_long_as_it_says(tmp_path):
    pytest.importorskip("threadpoolctl")
    source = """
    import sys
    assert splits(m) and "threadpoolctl" not in sys.modules
    from threadpoolctl import threadpool_limits
    with threadpool_limits(1):
        assert not splits(m)
    assert splits(m)
    """
    run_script(tmp_path, PRELUDE + source)


def test_a_limit_from_before_the_import_holds_unless_our_own_variable_is_set(tmp_path):
    pytest.importorskip("threadpoolctl")
    source = "    import numpy, threadpoolctl; threadpoolctl.threadpool_limits(1)" + PRELUDE
    run_script(tmp_path, source + "    assert not splits(m)")
    source += QUOTA_OF_ONE_CORE + "    assert splits(m)"
    run_script(tmp_path, source, GUARDJIT_THREADS="2", OMP_NUM_THREADS="1")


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
