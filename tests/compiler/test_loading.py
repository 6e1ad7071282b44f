"""What the first compile of a process loads, and what it leaves of the collector's state."""

import inspect
import subprocess
import sys
import sysconfig

import pytest

from guardjit.compiler.on_demand import Index
from oracle import run_script

PROGRAM = """
import gc, sys
import numpy as np
import guardjit
{setup}
before = gc.isenabled(), gc.get_freeze_count() > 1000
assert guardjit.compile(lambda x: x * 2 + 1, fullgraph=True)(np.ones(3))[0] == 3
assert (gc.isenabled(), gc.get_freeze_count() > 1000) == before
assert "logging" not in sys.modules

import logging
log = logging.getLogger("late")
assert guardjit.compile(lambda x: log.debug("x") or x * 2, fullgraph=True)(np.ones(3))[0] == 2
"""


@pytest.mark.parametrize("setup", ["", "gc.disable()", "gc.freeze()"])
def test_the_collector_is_left_as_it_was_and_logging_may_come_later(setup):
    subprocess.run([sys.executable, "-c", PROGRAM.format(setup=setup)], check=True)


@pytest.mark.skipif(sysconfig.get_config_var("Py_GIL_DISABLED"), reason="nothing is frozen there")
def test_the_collector_examines_the_programs_objects_and_not_the_compilers(tmp_path):
    program = """
        import gc, weakref, numpy as np, guardjit
        class Node: pass
        compiled, node = guardjit.compile(lambda x: x * 2 + 1, fullgraph=True), Node()
        node.next, watch = node, weakref.ref(node)
        before = len(gc.get_objects())
        compiled(np.ones(3))
        del node
        gc.collect()
        print(len(gc.get_objects()) - before < 5000, watch())
    """
    assert run_script(tmp_path, program).stdout == "True None\n"


def test_a_program_is_finalized_although_typing_holds_its_class(tmp_path):
    program = """
        import guardjit
        with guardjit.auto(after=0):
            (lambda x: x * 2 + 1)(3.0)
        import typing
        class Log:
            def __del__(self): print("finalized")
        kind, log = typing.Optional[Log], Log()
    """
    assert run_script(tmp_path, program).stdout == "finalized\n"


def test_modules_of_handlers_are_loaded_as_they_are_needed(tmp_path):
    program = """
        import collections, random, sys
        import numpy as np
        import guardjit
        from guardjit.compiler.capture.objects import index as capture_index
        from guardjit.compiler.lowering import index as lowering_index

        def run(function, *arguments):
            listed = {*capture_index.INDEX.modules, *lowering_index.INDEX.modules}
            waiting = listed - sys.modules.keys()
            guardjit.compile(function, fullgraph=True)(*arguments)
            print(*sorted(name.rpartition(".")[2] for name in waiting & sys.modules.keys()))

        class Dice(random.Random):
            pass

        x = np.ones(3)
        run(lambda x: np.sqrt(x) * 2 + x[0], x)
        run(lambda x: x.sum(), x)
        run(lambda x, dice: x * dice.random(), x, Dice())
        run(lambda x, rng: x * rng.random(), x, np.random.default_rng(0))
        run(lambda x, queue: x * len(queue), x, collections.deque([1]))
    """
    first, summing, drawing, drawing_again, queue = run_script(
        tmp_path, program
    ).stdout.splitlines()
    assert (first, summing, drawing_again) == ("", "reducing", "")
    assert "random" in drawing.split() and "deques" in queue.split()


def test_the_indexes_name_every_entry_that_is_made_late(tmp_path):
    program = """
        import ctypes, importlib, pkgutil
        import guardjit.compiler.driver
        from guardjit.compiler.capture.objects import calls, protocol
        from guardjit.compiler.capture.objects.index import INDEX as CAPTURE
        from guardjit.compiler.capture.state import machine
        from guardjit.compiler.lowering.core import table
        from guardjit.compiler.lowering.index import INDEX as LOWERING

        def at(address):
            return ctypes.cast(address, ctypes.py_object).value

        def entries():
            named = [
                *[(name.split(".")[-1], each.build) for name, each in table.HANDLERS.items()],
                *[(at(key).__name__, each) for key, each in calls.FUNCTIONS.items()],
                *[(name, each) for (_, name), each in calls.METHODS.items()],
                *[(name.split(".")[0], each) for (_, name), each in calls.SHORTCUTS.items()],
                *[(python.__name__, kind) for python, kind in protocol._BY_TYPE.items()],
                *[(opcode.name, each) for opcode, each in machine.HANDLERS.items()],
                *[("a test", kind) for _, kind in protocol._BY_TEST],
            ]
            return {(getattr(each, "func", each).__module__, name) for name, each in named}

        early = entries()
        for module in pkgutil.walk_packages(guardjit.compiler.__path__, "guardjit.compiler."):
            if not module.name.endswith(".loggers"):  # Loaded once the program has `logging`.
                importlib.import_module(module.name)
        modules = CAPTURE.modules | LOWERING.modules
        listed = {(module, name) for module in modules for name in [*modules[module], "a test"]}
        print(sorted(entries() - early - listed))
    """
    assert run_script(tmp_path, program).stdout == "[]\n"


def test_a_module_is_not_begun_without_the_stack_to_finish_it(tmp_path, monkeypatch):
    (tmp_path / "handlers_of_a_test").mkdir()
    (tmp_path / "handlers_of_a_test" / "late.py").write_text("import sys; sys.begun.append(1)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "begun", [], raising=False)
    index = Index("handlers_of_a_test", {"late": "name"})

    def load_near_the_limit():
        try:
            return load_near_the_limit() + 1
        except RecursionError:
            index.load("name")
            return 0

    depth = load_near_the_limit() + len(inspect.stack(0))
    del sys.modules["handlers_of_a_test"], sys.modules["handlers_of_a_test.late"]
    assert sys.begun == [1] and sys.getrecursionlimit() - depth >= 40


def test_what_a_program_put_in_place_of_a_library_function_is_called(tmp_path):
    program = """
        import bisect, copy, functools, heapq, itertools, logging, math, random
        from unittest import mock
        import guardjit, numpy as np

        calls = []

        def replace(owner, name):
            original = getattr(owner, name)

            @functools.wraps(original)
            def counting(*args):
                calls.append(name)
                return original(*args)

            setattr(owner, name, counting)

        class Chain:
            def __init__(self, *parts):
                calls.append("chain")

        uses = {
            (heapq, "heappush"): "heapq.heappush(h, 1.0)",
            (heapq, "nlargest"): "heapq.nlargest(1, h)",
            (bisect, "bisect_left"): "bisect.bisect_left(h, 1.0)",
            (math, "sqrt"): "math.sqrt(i)",
            (copy, "copy"): "copy.copy(h)",
            (random.Random, "uniform"): "generator.uniform(0, 1)",
            (logging.Logger, "debug"): "logger.debug('text')",
        }
        for place in uses:
            replace(*place)
        import guardjit.compiler.driver
        copy.deepcopy, itertools.chain, chain = mock.Mock(), Chain, itertools.chain
        import guardjit.compiler.capture.library.iterators
        itertools.chain = chain
        generator, logger = random.Random(1), logging.getLogger("quiet")
        for (_, name), use in [*uses.items(), ((itertools, "chain"), "Chain(h, h)")]:
            exec(f"def f(x, h):\\n for i in range(5):\\n  {use}\\n  x *= 2")
            compiled = guardjit.compile(f)
            guardjit.prepare(compiled, np.ones(3), [1.0])
            calls.clear()
            compiled(np.ones(3), [1.0])
            print(calls.count(name), guardjit.cache_info(compiled).hits)
    """
    assert run_script(tmp_path, program).stdout == "5 1\n" * 8
