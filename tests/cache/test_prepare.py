"""`prepare`, and what an entry lets its holder see and do."""

import gc
import time

import numpy as np
import pytest

import guardjit


def by_value(frame):
    seen = frame.local("key").guard_value()
    return lambda *bound: seen


def test_prepare_compiles_and_does_not_call():
    @guardjit.compile(fullgraph=True)
    def double(x, factor=2):
        x *= factor

    x = np.ones(50)
    entry = guardjit.prepare(double, x=x)
    assert x[0] == 1 and guardjit.cache_info(double) == (0, 0, 1, 0, 0, 1)
    with guardjit.frozen():
        assert guardjit.prepare(double, x, 2) is entry
        double(x)
        with pytest.raises(guardjit.RecompileError):
            guardjit.prepare(double, np.ones((2, 2)))
    assert (x[0], entry.hits) == (2, 1)


def test_prepare_takes_a_bound_method_and_times_the_compiler():
    class Kernel:
        @guardjit.specialize(lambda frame: time.sleep(0.01) or by_value(frame))
        def launch(self, key): ...

    entry = guardjit.prepare(Kernel().launch, 3)
    assert entry.compile_seconds >= 0.01
    assert (Kernel().launch(3), entry.hits) == (3, 1)


def test_prepare_names_what_is_wrong():
    with pytest.raises(TypeError, match="takes a decorated function"):
        guardjit.prepare(by_value, None)
    with pytest.raises(TypeError, match="takes a function or method"):
        guardjit.prepare(len, [])
    with pytest.raises(TypeError, match="do not fit"):
        guardjit.prepare(guardjit.specialize(by_value)(lambda key: None))


def test_an_entry_that_cannot_be_made_says_why():
    function = guardjit.compile(lambda x: x * x + 1, max_entries=1)
    with guardjit.disabled():
        entry = guardjit.prepare(function, np.ones(9))
    assert not entry.valid and "disabled()" in str(entry)
    assert guardjit.prepare(function, np.ones(9)).valid
    with pytest.warns(guardjit.RecompileWarning):
        entry = guardjit.prepare(function, np.ones((9, 9)))
    assert not entry.valid and "max_entries=1" in str(entry)


def test_only_an_outside_compilers_callable_is_given():
    assert guardjit.prepare(guardjit.specialize(lambda frame: abs)(lambda x: 0), 1).callable is abs
    assert guardjit.prepare(guardjit.compile(lambda x: x * x + 1), np.ones(9)).callable is None


@pytest.mark.parametrize("decorate", [guardjit.specialize(by_value), guardjit.compile])
def test_invalidate_drops_one_entry_and_says_why(decorate):
    function = decorate(lambda key: np.ones(9) * key + 1)
    first, second = guardjit.prepare(function, 1), guardjit.prepare(function, 2.5)
    first.invalidate("a better kernel was found")
    first.invalidate("too late")
    assert guardjit.cache_entries(function) == [second]
    for text in (str(first), str(guardjit.explain(function))):
        assert "a better kernel was found" in text and "too late" not in text
    function(1)
    assert guardjit.cache_info(function) == (0, 1, 3, 0, 1, 2)
    with pytest.raises(TypeError, match="reason as a str"):
        second.invalidate(3)


def test_an_auto_block_is_bound_and_keeps_its_entries():
    def negate(x):
        return -x

    def compiler(frame):
        return abs if frame.code is negate.__code__ else None

    with guardjit.auto(compiler=compiler, after=0) as block:
        assert negate(1) == 1
    gc.collect()
    with block:
        assert negate(2) == 2
    assert guardjit.cache_info(negate)[:3] == (1, 1, 1)
