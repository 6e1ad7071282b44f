"""Entries go when what they guard goes, and keep nothing alive."""

import gc
import tracemalloc
import weakref

import numpy as np
import objgraph
import pytest

import guardjit
from oracle import run_script


class Guarded:
    def __init__(self, tag=0):
        self.tag = tag


def by_identity(frame):
    tag = frame.local("thing").guard_identity().tag
    return lambda thing: tag


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("victim", [0, 1, 2])
def test_an_entry_is_unlinked_when_its_object_dies(victim, no_collector):
    function = guardjit.specialize(by_identity)(lambda thing: None)
    things = [Guarded(tag) for tag in range(3)]
    assert [function(thing) for thing in things] == [0, 1, 2]
    held = guardjit.cache_entries(function)
    del things[victim]
    assert [entry.valid for entry in held] == [index != victim for index in range(3)]
    assert "dead: thing = <Guarded" in str(held[victim])
    assert [function(thing) for thing in things] == [thing.tag for thing in things]
    assert guardjit.cache_info(function) == (2, 3, 3, 0, 1, 2)
    del held
    assert guardjit.live_objects()["CacheEntry"] == 2


def test_a_reused_address_misses_even_if_no_finalizer_runs():
    function = guardjit.specialize(by_identity, max_entries=100)(lambda thing: None)
    for tag in range(50):
        thing = Guarded(tag)
        assert function(thing) == tag
        guardjit.cache_entries(function)[-1]._watches.clear()
        del thing
    with pytest.raises(AttributeError):
        function(None)  # What a dead weak reference points to.


def test_a_class_inside_a_guarded_value_is_held_weakly():
    function = guardjit.specialize(lambda frame: frame.local("x").guard_value() and len)(
        lambda x: None
    )
    assert function((1, (type("Kind", (), {}),))) == 2
    gc.collect()
    assert guardjit.cache_info(function)[-2:] == (1, 0)


def test_no_path_leads_from_the_cache_to_a_guarded_object():
    function = guardjit.specialize(by_identity)(lambda thing: None)
    thing = Guarded()
    function(thing)
    reached = objgraph.find_ref_chain(
        function, lambda each: each is thing, max_depth=8, extra_ignore=[id(globals())]
    )
    assert reached == [function]


def test_cycles_through_a_callable_a_key_and_a_held_object_are_collected():
    def make():
        thing, box = Guarded(), []

        def compiler(frame):
            frame.local("box").guard_identity()
            frame.local("box").guard_key(lambda _: thing)
            return lambda box: (function, thing)

        function = guardjit.specialize(compiler)(lambda box: None)
        box.append(function)
        function(box)

    gc.collect()
    before = [objgraph.count(name) for name in ("Guarded", "CacheEntry", "Dispatcher")]
    make()
    gc.collect()
    assert [objgraph.count(name) for name in ("Guarded", "CacheEntry", "Dispatcher")] == before


def test_entries_die_with_their_function_though_its_code_lives(no_collector):
    def plain(thing): ...

    function, thing = guardjit.specialize(by_identity)(plain), Guarded()
    function(thing)
    (entry,) = guardjit.cache_entries(plain)
    del function
    assert not entry.valid and guardjit.cache_entries(plain) == []
    del entry
    assert weakref.getweakrefcount(thing) == 0


def test_entries_die_with_their_code_though_its_function_lives():
    function, thing = guardjit.specialize(by_identity)(eval("lambda thing: 0")), Guarded()
    function(thing)
    (entry,) = guardjit.cache_entries(function)
    function.__code__ = (lambda thing: 1).__code__
    gc.collect()
    assert "its code object died" in str(entry)


def test_a_running_entry_outlives_a_reset(no_collector):
    class Compiled:
        def __call__(self):
            guardjit.reset()
            return guardjit.live_objects()

    function = guardjit.specialize(lambda frame: Compiled())(lambda: None)
    assert function() == {"CacheEntry": 1} and guardjit.live_objects() == {}


def test_a_kept_source_keeps_no_value(no_collector):
    kept, thing = [], Guarded(Guarded())
    watched = weakref.ref(thing.tag)

    def compiler(frame):
        kept.append(frame.local("x").attr("tag"))
        kept[0].guard_identity()

    guardjit.specialize(compiler)(lambda x: None)(thing)
    del thing
    assert watched() is None


@pytest.mark.parametrize(
    ("decorate", "cycles"), [(guardjit.specialize(by_identity), 200), (guardjit.compile, 20)]
)
def test_a_create_compile_drop_cycle_leaves_under_4_kb(decorate, cycles):
    def run(count):
        for _ in range(count):
            thing = Guarded(np.ones(100))
            decorate(eval("lambda thing: thing.tag * 2 + 1"))(thing)
        gc.collect()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    run(2)
    tracemalloc.start()
    try:
        before = run(2)
        assert (run(cycles) - before) / cycles < 4096
    finally:
        tracemalloc.stop()
    assert "CacheEntry" not in guardjit.live_objects()


@pytest.mark.parametrize("waiting", ["waiting_compiler", "waiting_finalizer", "waiting_entry"])
def test_a_daemon_thread_that_wakes_during_exit_releases_nothing(waiting, tmp_path):
    """CPython before 3.14 ends such a thread by unwinding it, without the GIL."""
    program = f"""
        import sys, threading, time, guardjit, numpy as np
        inside = threading.Event()
        def wait(*ignored):
            inside.set()
            time.sleep(0.3)
        def waiting_compiler():
            guardjit.specialize(wait)(lambda thing: None)([])
        def waiting_finalizer():
            def replace(box, x):
                box[0] = x * 2
                return [x + 1, x + 2]
            box = [type("Slow", (), dict(__del__=wait))()]
            guardjit.compile(replace, fullgraph=True)(box, np.ones(3))
        def waiting_entry():
            Slow = type("Slow", (), dict(__del__=wait, __call__=lambda self, thing: None))
            def compiler(frame):
                frame.local("thing").guard_identity()
                return Slow()
            guardjit.specialize(compiler)(lambda thing: None)(set())
        threading.Thread(target={waiting}, daemon=True).start()
        inside.wait()
        sys.last = type("Last", (), dict(__del__=lambda self, sleep=time.sleep: sleep(0.6)))()
    """
    assert run_script(tmp_path, program).stderr == ""


REPLACING_A_METHOD = """
    import gc, sys
    from concurrent.futures import Future
    import numpy as np
    import guardjit

    class Model:
        pass

    def method():
        scope = {}
        exec("def step(x):\\n if x[0] < 0: raise ValueError\\n return x * 2 + 1", scope)
        return scope.pop("step")

    def replace():
        stale = []
        # Stands for another thread, which can run wherever Python code does.
        def look(frame, event, argument):
            if event == "call":
                stale.append(Model.step is not None)
        Model.step
        sys.setprofile(look)
        Model.step = None
        gc.collect()  # Without a GIL, only the collector frees a function.
        sys.setprofile(None)
        assert not any(stale)
        return len(stale)

    Model.step = method()
    caller = guardjit.compile(lambda x: Model.step(x), fullgraph=True)
    caller(np.ones(9))
    assert replace() and not guardjit.cache_entries(caller)

    Model.step = guardjit.compile(method(), fullgraph=True)
    Model.step(np.ones(9))
    replace()

    Model.step = Future()
    guardjit.prepare(guardjit.specialize(lambda frame: Model.step)(lambda: None)).invalidate()
    replace()
"""


def test_no_finalizer_lets_a_replaced_class_attribute_be_read(tmp_path):
    run_script(tmp_path, REPLACING_A_METHOD)
