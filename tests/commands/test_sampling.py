"""Whole programs under the real sampler. Each runs until it finds itself compiled."""

import re
import subprocess
import sys
import textwrap

import pytest

import guardjit
from guardjit.compiler.tiering import parameters
from guardjit.compiler.tiering.sampling import user_code
from guardjit.compiler.tiering.sampling.selection import Selection

PRELUDE = """
import os, sys, time

def is_compiled(target):
    guardjit = sys.modules["guardjit"]
    return "llvmlite" in sys.modules and any(
        hasattr(entry._callable, "dump") for entry in guardjit.cache_entries(target)
    )

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        "a b".split()

def until_compiled(x=0.3):
    while not is_compiled(until_compiled):
        for _ in range(20_000):
            x = 3.9 * x * (1 - x)
    return "compiled"
"""


def run(folder, source, *options, launcher=("-m", "guardjit", "run")):
    (folder / "program.py").write_text(PRELUDE + textwrap.dedent(source))
    command = [sys.executable, "-W", "error", *launcher, *options, "program.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), done.stderr


def test_a_cold_program_loads_nothing_and_cannot_see_the_sampler(tmp_path):
    source = """
        import signal, threading
        spin(0.2)
        heavy = "numpy", "llvmlite", "guardjit.compiler.driver", "guardjit.decorators", "argparse"
        print(any(name in sys.modules for name in heavy), threading.active_count())
        print(len(sys._current_frames()), sys.gettrace(), sys.getprofile())
        print(signal.getitimer(signal.ITIMER_PROF)[0], signal.getsignal(signal.SIGPROF).name)
        print(sys.modules["guardjit"]._cache.hook_is_outermost())
    """
    assert run(tmp_path, source) == ("False 1 1 None None 0.0 SIG_DFL False".split(), "")


def test_loops_are_entered_at_the_top_level_and_in_a_worker_and_reported(tmp_path):
    source = """
        import threading
        def unused(): pass
        x, me = 0.3, sys._getframe().f_code
        while not is_compiled(me):
            for k in range(20_000):
                x = 3.9 * x * (1 - x)
        spin(0.3)  # A busy machine may keep the sampler's thread waiting.
        threading.Thread(target=lambda: print(until_compiled())).start()
    """
    printed, report = run(tmp_path, source, "--report")
    rows = re.findall(r"(\d+\.\d\d) s  (in part|\w+) +(.*?): ", report)
    assert printed == ["compiled"] and "importlib" not in report
    assert [row[0] for row in rows] == sorted((row[0] for row in rows), key=float, reverse=True)
    verdicts = {name: verdict for _, verdict, name in rows}
    assert verdicts["loop in the top level"] in ("compiled", "in part")
    assert "loop in spin" in verdicts
    assert re.search(r"compiling took \d.*program.py:24\n", report)
    assert re.search("in no sample: .*unused", report)


def test_a_callee_of_a_generator_is_compiled_even_if_the_hook_is_displaced(tmp_path):
    source = """
        import ctypes, numpy as np
        def relax(u):
            return 0.5 * (u + 2.0 / u) * (u / u) + (u - u)
        def steps(u):
            while True:
                yield (u := relax(u))
        import guardjit
        @guardjit.skip
        def drive(hits):
            for u in steps(np.arange(1.0, 9.0)):
                if guardjit.cache_info(relax).hits > hits:
                    return u[0]
                for _ in range(200): relax(u)
        print(drive(100), is_compiled(relax))
        api, pointer = ctypes.pythonapi, ctypes.c_void_p
        api.PyInterpreterState_Get.restype = pointer
        api._PyInterpreterState_SetEvalFrameFunc.restype = None
        default = ctypes.cast(api._PyEval_EvalFrameDefault, pointer)
        api._PyInterpreterState_SetEvalFrameFunc(pointer(api.PyInterpreterState_Get()), default)
        drive(guardjit.cache_info(relax).hits + 100)
        sys.setrecursionlimit(200_000)
        def down(n): return n and 1 + down(n - 1)
        print(down(100_000))
    """
    printed, report = run(tmp_path, source, "--report")
    assert printed[1:] == ["True", "100000"] and float(printed[0]) == pytest.approx(2**0.5)
    assert "displaced" in report and re.search(r"compiled +relax", report)


def test_a_traced_thread_that_cannot_take_a_sample_goes_on(tmp_path):
    source = """
        def calls():
            for _ in range(30_000):
                spin(0)
            return "done"
        sys.settrace(lambda *_: None)
        print(sys.modules["guardjit"]._cache.call_deferring_interrupts(calls))
    """
    assert run(tmp_path, source) == (["done"], "")


def test_samples_may_fall_inside_the_making_of_an_instance(tmp_path):
    source = """
        class Slow:
            def __init__(self): spin(0.0001)
        print(sum(Slow() is not None for _ in range(2_000)))
    """
    assert run(tmp_path, source) == (["2000"], "")


def test_a_forked_child_is_sampled_and_the_fork_does_not_warn(tmp_path):
    source = """
        spin(0.02)
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            print(until_compiled(), flush=True)
    """
    assert run(tmp_path, source) == (["compiled", "0"], "")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_of_multiprocessing_see_what_a_compiled_loop_stored(tmp_path, method):
    source = f"""
        import multiprocessing
        trips = 0
        def read(_): return trips
        if __name__ == "__main__":
            x, me = 0.3, sys._getframe().f_code
            while not is_compiled(me):
                for k in range(20_000):
                    x, trips = 3.9 * x * (1 - x), trips + 1
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(read, [0]) == [trips if "{method}" == "fork" else 0], trips % 20_000)
    """
    assert run(tmp_path, source) == (["True", "0"], "")


ENDINGS = """
    def main(x=0.3):
        while True:
            for _ in range(20_000):
                x = 3.9 * x * (1 - x)
            if "guardjit" not in sys.modules or is_compiled(main):
                marker = 42
                {}
                marker += 1
                return
    main()
"""


@pytest.mark.parametrize("ending", ["1 / 0", "sys.exit(7)", "breakpoint()"])
def test_an_entered_loop_fails_exits_and_is_debugged_as_under_python(tmp_path, ending):
    (tmp_path / "program.py").write_text(PRELUDE + textwrap.dedent(ENDINGS.format(ending)))

    def outcome(*launcher):
        command, typed = [sys.executable, *launcher, "program.py"], "p marker\nwhere\nnext\nc\n"
        done = subprocess.run(
            command, cwd=tmp_path, input=typed, capture_output=True, text=True, timeout=200
        )
        return done.returncode, done.stdout, done.stderr

    assert outcome("-m", "guardjit", "run") == outcome()


def test_coverage_sees_every_line_of_a_hot_loop(tmp_path):
    pytest.importorskip("coverage")
    source = """
        import coverage
        def late(x=0.3):
            end = time.thread_time() + 0.5
            while True:
                x = 3.9 * x * (1 - x)
                if time.thread_time() >= end:
                    x = 0
                    break
        measuring = coverage.Coverage(data_file=None, include=[__file__])
        with measuring.collect():
            late()
        first, seen = late.__code__.co_firstlineno, measuring.get_data().lines(__file__)
        print({first + n for n in (1, 3, 4, 5, 6)} <= set(seen), is_compiled(late))
    """
    assert run(tmp_path, source) == (["True", "False"], "")


def test_a_while_loop_that_nears_its_bound_earns_in_advance(tmp_path):
    bulk = "; ".join(f"y = y * 0.{k} + t" for k in range(1, 150))
    source = f"""
        import numpy
        budget = sys.modules["guardjit.whole_program"].session().selection.budget
        def look():
            if budget.foreseen_end > 5e9:
                sys.exit(print("foreseen"))
        def main(t=0.0, y=0.0):
            while t < 1e12:
                {bulk}
                t += 1
                look()
        main()
    """
    assert run(tmp_path, source) == (["foreseen"], "")


def test_a_large_nest_is_entered_at_its_outer_loop(tmp_path):
    bulk = "; ".join(f"y = y * 0.{k} + x" for k in range(1, 50))
    source = f"""
        import numpy
        def main(x=0.3, y=0.0):
            for _ in range(10**9):
                for _ in range(20):
                    {bulk}
                if is_compiled(main):
                    return
        main()
        first = sys.modules["guardjit"].cache_entries(main)[-1]
        print(first.dump("graph").count(" poll "))
    """
    assert run(tmp_path, source) == (["2"], "")


def test_the_level_of_the_call_chain_is_chosen_by_what_it_saves_and_costs(tmp_path):
    bulk = "; ".join(f"y = y * {k} + x" for k in range(400))
    source = f"""
        import numpy
        def kernel(x):
            for _ in range(2_000):
                x = 3.9 * x * (1 - x)
            return x
        def large_driver(x=0.3, y=0.0):
            while not is_compiled(kernel):
                x = kernel(x)
                if x > 2: {bulk}
        def tiny(x): return 3.9 * x * (1 - x)
        def small_driver(x=0.3):
            while not is_compiled(small_driver):
                for _ in range(20_000):
                    x = tiny(x)
        large_driver(), small_driver()
        print(is_compiled(large_driver), is_compiled(tiny))
    """
    assert run(tmp_path, source) == (["False", "False"], "")


def test_auto_samples_its_own_thread_while_the_block_lasts(tmp_path):
    source = """
        import guardjit, threading
        def other(x=0.3):
            while not done:
                x = 3.9 * x * (1 - x)
        done = False
        threading.Thread(target=other, daemon=True).start()
        with guardjit.auto():
            print(until_compiled())
        print(is_compiled(other), guardjit._cache.hook_is_outermost())
    """
    assert run(tmp_path, source, launcher=()) == (["compiled", "False", "False"], "")


@pytest.mark.parametrize(
    "preamble",
    ["sys.settrace(lambda *_: None)", "import cProfile; (p := cProfile.Profile()).enable()"],
)
def test_nothing_is_compiled_under_a_tracer_or_a_profiler(tmp_path, preamble):
    source = f"""
        {preamble}
        x, end = 0.3, time.thread_time() + 0.4
        while time.thread_time() < end:
            x = 3.9 * x * (1 - x)
        print("numpy" in sys.modules)
    """
    assert run(tmp_path, source) == (["False"], "")


@pytest.mark.parametrize("neighbour", ["numbers.py", "numbers/__init__.py", "bytecode.py", None])
def test_numpy_is_not_imported_if_that_would_show(tmp_path, neighbour):
    source = """
        x, end = 0.3, time.thread_time() + 0.4
        while time.thread_time() < end:
            x = 3.9 * x * (1 - x)
        print("numpy" in sys.modules)
    """
    if neighbour:
        (tmp_path / neighbour).parent.mkdir(exist_ok=True)
        (tmp_path / neighbour).write_text("")
        source = "\n        import bytecode" * (neighbour == "bytecode.py") + source
    else:
        source += "    os.environ['OMP_NUM_THREADS'] = '1'; import numpy"
    assert run(tmp_path, source) == (["False"], "")


def test_the_compiler_loads_near_the_recursion_limit_and_beside_common_names(tmp_path):
    for name in user_code.NEVER_IMPORTED:
        (tmp_path / f"{name}.py").write_text("print(__name__)")
    source = """
        def down(n):
            return down(n - 1) if n else until_loaded()
        def until_loaded(x=0.3):
            while "guardjit.compiler.driver" not in sys.modules:
                for _ in range(20_000):
                    x = 3.9 * x * (1 - x)
        down(990)
        print(until_compiled())
    """
    assert run(tmp_path, source) == (["compiled"], "")


def test_samples_are_frequent_only_while_numeric_work_is_new(monkeypatch):
    def text(words):
        return "a".join(words).split()

    def numeric(x):
        return 3.9 * x * (1 - x)

    seldom, selection = [], Selection(lambda budget: None)
    selection.obstacle = "only the pace is wanted"
    monkeypatch.setattr(guardjit._cache, "sample_seldom", seldom.append)
    for function in (text, numeric, numeric, numeric):
        selection.review(((parameters.CLOSE_SAMPLING * 2 // 3, 0, [(function.__code__, 1)]),))
    assert seldom == [True, False, False, True]
