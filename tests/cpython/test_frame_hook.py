"""auto(): which frames the hook offers, and that it leaves the interpreter as it found it."""

import asyncio
import sys
import sysconfig
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import guardjit
from guardjit import _cache
from oracle import run_script


def only(function, compiled):
    return lambda frame: compiled if frame.code is function.__code__ else None


def test_it_waits_for_enough_calls_and_stays_on_its_own_thread():
    def plain():
        return "original"

    with ThreadPoolExecutor(1) as pool:
        with guardjit.auto(compiler=only(plain, lambda: "compiled"), after=2):
            here = [plain() for _ in range(4)]
            there = pool.submit(plain).result()
            with guardjit.disabled():
                assert plain() == "original"
    assert here == ["original", "original", "compiled", "compiled"]
    assert there == plain() == "original" and not _cache.hook_is_outermost()
    assert guardjit.cache_info(plain) == (1, 1, 1, 0, 0, 0)


def test_parameters_cells_and_closures_arrive_as_values():
    outer = 7

    def plain(a, *rest, k=2, **more):
        return lambda: (a, outer)

    def compiler(frame):
        if frame.code is plain.__code__:
            frame.forward(frame.cell("outer"))
            return lambda *bound: bound

    with guardjit.auto(compiler=compiler, after=0):
        assert [plain(1, 5, z=9) for _ in "12"] == [(1, 2, (5,), {"z": 9}, 7)] * 2


@pytest.mark.parametrize("compiled", [bool, lambda thing: 1 / 0])
def test_frames_that_do_not_run_release_their_arguments(compiled):
    def plain(thing): ...

    thing = set()
    watched, events = weakref.ref(thing), []
    with guardjit.auto(compiler=only(plain, compiled), after=0):
        sys.setprofile(lambda frame, event, _: events.append(frame.f_code.co_name))
        for _ in range(100):
            try:
                assert plain(thing) is False
            except ZeroDivisionError as error:
                assert "plain" not in [
                    line.name for line in traceback.extract_tb(error.__traceback__)
                ]
        sys.setprofile(None)
    del thing
    assert watched() is None and "plain" not in events


def test_what_is_never_offered():
    offered = []

    def generator():
        yield callee_of_generator()

    def callee_of_generator(): ...
    def in_compiler(): ...
    def in_guard(value): ...
    def in_tracer(*event): ...
    def compiled(x): ...
    def plain(x): ...
    def callee_of_skipped(): ...

    @guardjit.skip
    def skipped():
        callee_of_skipped()

    @guardjit.specialize(lambda frame: None)
    def decorated(): ...

    def compiler(frame):
        offered.append(frame.code.co_name)
        in_compiler()
        if frame.code is plain.__code__:
            frame.local("x").guard_key(in_guard)
            return compiled

    with guardjit.auto(compiler=compiler, after=0):
        sys.setprofile(in_tracer)
        plain(1), plain(2), list(generator()), skipped(), decorated()
        sys.setprofile(None)
        exec("class Body: pass", {})
        guardjit.cache_info(plain)
    ours = [name for name in offered if name != "__new__" and name != "<lambda>"]
    assert ours == ["plain", "callee_of_generator", "callee_of_skipped"]


def test_blocks_nest_and_may_be_left_in_any_order():
    def plain():
        return "original"

    async def task(name, turns):
        with guardjit.auto(compiler=only(plain, lambda: name), after=0):
            for _ in range(turns):
                await asyncio.sleep(0)
            return plain()

    async def both(*turns):
        return await asyncio.gather(*map(task, "ab", turns))

    assert asyncio.run(both(3, 1)) == ["a", "b"]
    assert asyncio.run(both(1, 3)) == ["b", "b"]
    assert plain() == "original" and not _cache.hook_is_outermost()


def test_a_block_inside_a_decorated_function_sees_its_first_call():
    def plain(): ...

    @guardjit.specialize(lambda frame: None)
    def decorated():
        with guardjit.auto(compiler=only(plain, int), after=0):
            return plain()

    assert decorated() == 0


def test_a_block_that_is_kept_keeps_its_entries():
    def plain(): ...

    block = guardjit.auto(compiler=only(plain, int), after=0)
    for _ in range(2):
        with block:
            assert plain() == 0
    assert guardjit.cache_info(plain) == (1, 1, 1, 0, 0, 1)


def test_frozen_raises_only_for_functions_that_were_compiled():
    def plain(key): ...

    def compiler(frame):
        if frame.code is plain.__code__:
            return frame.local("key").guard_value() and abs

    with guardjit.auto(compiler=compiler, after=0):
        plain(1)
        with guardjit.frozen(), pytest.raises(guardjit.RecompileError, match="key"):
            plain(2)


def test_deep_recursion_raises_on_any_stack(tmp_path):
    done = run_script(
        tmp_path,
        """
        import functools, sys, threading, guardjit
        sys.setrecursionlimit(10_000_000)
        def down(n): return n and 1 + down(n - 1)
        def walk(n): yield sum(walk(n - 1)) + 1 if n else 0
        dispatched = guardjit.specialize(lambda frame: None)(lambda n: dispatched(n))
        native = guardjit.specialize(lambda frame: native)(lambda n: None)
        def attempt():
            for function in (down, lambda n: sum(walk(n)), dispatched, native):
                try:
                    with guardjit.auto(compiler=lambda frame: None):
                        function(5_000_000)
                except RecursionError:
                    print("refused")
        attempt()
        threading.stack_size(256 * 1024)
        threading.Thread(target=attempt).start()
        """,
    )
    assert (done.stdout, done.stderr) == ("refused\n" * 8, "")


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="it has a GIL")
def test_the_gil_stays_off(tmp_path):
    program = """
        import sys, guardjit, numpy as np
        guardjit.compile(lambda x: x * 2 + 1, fullgraph=True)(np.ones(3))
        print(sys._is_gil_enabled())
    """
    assert run_script(tmp_path, program).stdout == "False\n"


def test_an_outside_compiler_is_not_asked_while_modules_are_torn_down(tmp_path):
    program = """
        import guardjit, numpy as np
        with guardjit.auto(after=0):
            np.histogram2d(np.arange(9.0), np.arange(9.0), density=True)
        guardjit.auto(compiler=lambda frame: None, after=0).__enter__()
        scale = guardjit.compile(lambda x: x * 2)
        class Late:
            def __del__(self, scale=scale, x=np.ones(3)):
                scale(x)
        late = Late()
    """
    assert run_script(tmp_path, program).stderr == ""
