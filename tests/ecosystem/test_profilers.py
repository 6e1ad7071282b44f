"""cProfile, py-spy and coverage.py see a compiled function as they see a plain one."""

import cProfile
import json
import pstats
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import traceback
import warnings

import numpy as np
import pytest

import guardjit
from oracle import run_script, whole

X = np.linspace(0, 1, 50_000)


def profiled(call):
    """The rows of cProfile's table, as (name, calls, own seconds, callers' names)."""
    with cProfile.Profile() as profiler:
        call()
    return [
        (name, calls, own, {caller[2] for caller in callers})
        for (_, _, name), (_, calls, own, _, callers) in pstats.Stats(profiler).stats.items()
    ]


def test_cprofile_counts_compiled_calls_under_the_functions_name():
    def ripple(x):
        return np.sin(x) * x + 1

    def driver():
        for _ in range(7):
            compiled(X)

    compiled = whole(ripple)
    compiled(X)
    [(_, calls, own, callers)] = [row for row in profiled(driver) if row[0] == "ripple"]
    assert (calls, callers) == (7, {"driver"}) and own > 0
    assert guardjit.cache_info(compiled)[:4] == (7, 1, 1, 0)


def test_cprofile_keeps_the_compiled_part_apart_from_the_continuations():
    def halves(x, out):
        for _ in range(3):
            x = np.sin(x) * x + 1
        opaque(out)
        return x

    opaque = guardjit.skip(lambda out: out.append(1))
    compiled = guardjit.compile(halves)
    compiled(X, [])
    rows = profiled(lambda: compiled(X, []))
    assert [callers for name, _, _, callers in rows if name == "halves"] == [{"<lambda>"}] * 2
    assert guardjit.cache_info(compiled).fallbacks == 0


def test_an_error_from_compiled_code_passes_through_cprofile():
    def greedy(n):
        return np.ones(n) + 1

    def driver():
        with pytest.raises(MemoryError):
            compiled(2**55)
        compiled(9)

    compiled = whole(greedy, dynamic=True)
    compiled(8)
    rows = [row for row in profiled(driver) if row[0] == "greedy"]
    assert rows and all(callers == {"driver"} for *_, callers in rows)


def test_python_that_compiled_code_calls_sees_no_extra_frame():
    def logarithm(x):
        return np.log(x) + 1

    stacks, compiled = [], whole(logarithm)
    compiled(np.ones(4))
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: stacks.append(traceback.extract_stack())
        compiled(np.zeros(4))
    [stack] = stacks
    assert "logarithm" not in [frame.name for frame in stack]


def test_other_threads_may_walk_the_stack_of_a_compiled_call(tmp_path):
    program = """
        import gc, sys, threading, guardjit, numpy as np
        @guardjit.compile(fullgraph=True)
        def spin(flags):
            while flags[0]:
                flags[1] += 1
        spin(np.array([0, 0]))
        flags = np.array([1, 0])
        thread = threading.Thread(target=spin, args=(flags,))
        thread.start()
        while not flags[1]:
            pass
        for _ in range(3):
            gc.collect()
            print(sys._current_frames()[thread.ident].f_code.co_name)
        flags[0] = 0
        thread.join()
    """
    assert run_script(tmp_path, program).stdout.split() == ["run"] * 3


def test_py_spy_finds_the_function_on_the_stack(tmp_path):
    py_spy = shutil.which("py-spy", path=sysconfig.get_path("scripts"))
    if py_spy is None:
        pytest.skip("needs py-spy")
    program = """
        import time, guardjit
        @guardjit.compile(fullgraph=True)
        def churn(n):
            total = 0.0
            for i in range(n):
                total = total * 0.5 + i
            return total
        def driver():
            end = time.process_time() + 1
            while time.process_time() < end:
                churn(5_000_000)
        churn(5_000_000)
        driver()
        print("fallbacks:", guardjit.cache_info(churn).fallbacks)
    """
    script, samples = tmp_path / "program.py", tmp_path / "samples"
    script.write_text(textwrap.dedent(program))
    command = [py_spy, "record", "--nonblocking", "--rate=50", "--format=raw", "-o", samples]
    command += ["--", sys.executable, script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=50)
    if not samples.exists() and "ermission" in done.stderr:
        pytest.skip("this system does not let py-spy read another process")
    assert "fallbacks: 0" in done.stdout, done.stderr
    stacks = [line.rpartition(" ") for line in samples.read_text().splitlines()]
    below_driver = [(stack, int(n)) for stack, _, n in stacks if "driver (" in stack]
    in_churn = sum(n for stack, n in below_driver if ";churn (program.py" in stack)
    assert in_churn > 0.8 * sum(n for _, n in below_driver)


def test_coverage_reports_the_lines_of_a_warm_function_and_its_helper(tmp_path):
    pytest.importorskip("coverage")
    (tmp_path / "model.py").write_text(
        textwrap.dedent("""\
            import guardjit
            def helper(x):
                return x * 2
            @guardjit.compile(fullgraph=True)
            def scale(x, flip):
                y = helper(x) + 1
                if flip:
                    y = -y
                return y
        """)
    )
    program = """
        import coverage, guardjit, numpy as np
        from model import scale
        for _ in range(2):
            scale(np.ones(3), False)
        measuring = coverage.Coverage(include=["model.py"])
        measuring.start()
        scale(np.ones(3), False)
        measuring.stop()
        scale(np.ones(3), False)
        measuring.json_report(outfile="report.json")
        print(guardjit.cache_info(scale)[:4])
    """
    assert run_script(tmp_path, program).stdout == "(2, 1, 1, 1)\n"
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["files"]["model.py"]["executed_lines"] == [3, 6, 7, 9]
