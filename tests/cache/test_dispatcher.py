"""A decorated function binds its arguments, and looks and fails like the function inside it."""

import copy
import inspect
import itertools
import sys
import tracemalloc
import typing
import weakref

import numpy as np
import pytest

import guardjit

echo = guardjit.specialize(lambda frame: lambda *bound: bound)

SIGNATURES = [
    "lambda: ()",
    "lambda a, b: (a, b)",
    "lambda a, b=2, c=3: (a, b, c)",
    "lambda a, /, b, *, c: (a, b, c)",
    "lambda a=1, /, *, b=2, **more: (a, b, more)",
    "lambda *rest: (rest,)",
    "lambda a, b=2, *rest, c=3, **more: (a, b, c, rest, more)",
]


def outcome(function, args, kwargs):
    try:
        return function(*args, **kwargs)
    except TypeError as error:
        return str(error)


@pytest.mark.parametrize("source", SIGNATURES)
def test_every_call_binds_or_fails_as_it_would_undecorated(source):
    plain = eval(source)
    decorated, good = echo(plain), 0
    for count, size in itertools.product(range(5), range(4)):
        for names in itertools.permutations(["a", "b", "c", "rest"], size):
            call = tuple(range(10, 10 + count)), {name: name for name in names}
            want = outcome(plain, *call)
            assert outcome(decorated, *call) == want
            good += isinstance(want, tuple)
    info = guardjit.cache_info(decorated)
    assert (info.hits, info.misses, info.fallbacks) == (good - 1, 1, 0)


def test_keywords_need_not_be_interned():
    assert echo(lambda first: None)(**{"".join(["fir", "st"]): 1}) == (1,)


def test_changes_to_defaults_and_code_are_seen():
    def plain(a=1, *, b=2): ...

    decorated = echo(plain)
    assert decorated() == (1, 2)
    plain.__defaults__, decorated.__kwdefaults__ = (0, 3), {"b": 4}
    assert decorated() == (3, 4)
    plain.__code__ = (lambda x, y, z: None).__code__
    assert [decorated(9), decorated(9)] == [(9, 0, 3)] * 2
    assert guardjit.cache_info(decorated).compiles == 2


def test_methods_of_every_kind():
    class Model:
        @echo
        def method(self, x): ...

        @classmethod
        @echo
        def shared(cls, x): ...

        @staticmethod
        @echo
        def alone(x): ...

    model = Model()
    bound = model.method
    assert model.method(1) == bound(x=1) == Model.method(model, 1) == (model, 1)
    assert (model.shared(2), model.alone(3)) == ((Model, 2), (3,))
    assert guardjit.cache_info(bound).hits == 2


def test_it_looks_like_the_function():
    async def plain(x: int, k: float = 1.0) -> str:
        """Its purpose."""

    plain.tag = "kept"
    decorated = guardjit.compile(plain)
    for name in ("__name__", "__qualname__", "__doc__", "__module__", "__code__", "tag"):
        assert getattr(decorated, name) == getattr(plain, name)
    assert decorated.__annotations__ == typing.get_type_hints(decorated) == plain.__annotations__
    assert inspect.signature(decorated) == inspect.signature(plain)
    assert inspect.iscoroutinefunction(decorated) and decorated.__wrapped__ is plain
    assert copy.deepcopy(decorated) is copy.copy(decorated) is weakref.ref(decorated)()
    assert "compiled function" in repr(decorated) and "plain" in repr(decorated)


@pytest.mark.parametrize(
    ("decorate", "error", "advice"),
    [
        (lambda: guardjit.compile("numpy"), TypeError, "by keyword"),
        (lambda: guardjit.compile(np.sin), TypeError, "def or a lambda"),
        (lambda: guardjit.compile(int), TypeError, "methods of the class"),
        (lambda: guardjit.compile(staticmethod(outcome)), TypeError, "below @staticmethod"),
        (lambda: guardjit.compile(echo(outcome)), TypeError, "__wrapped__"),
        (lambda: guardjit.compile(backend="gpu"), ValueError, "'native' or 'numpy'"),
        (lambda: guardjit.compile(dynamic="yes"), TypeError, "True, False or None"),
        (lambda: guardjit.compile(fastmath=1), TypeError, "fastmath must be True or False"),
        (lambda: guardjit.compile(max_entries=0), ValueError, "at least 1"),
        (lambda: guardjit.specialize(None), TypeError, "takes a guardjit.Frame"),
        (lambda: guardjit.specialize(len, max_entries=2.5), TypeError, "must be an int"),
        (lambda: guardjit.auto(after=-1), ValueError, "at least 0"),
        (lambda: guardjit.skip(len), TypeError, "written in Python"),
        (lambda: guardjit.cache_info(3), TypeError, "function, method, code object or frame"),
    ],
)
def test_bad_arguments_say_what_to_do(decorate, error, advice):
    with pytest.raises(error, match=advice):
        decorate()


def test_a_hit_allocates_nothing_and_keeps_reference_counts():
    def compiler(frame):
        x = frame.local("x")
        x.guard_array(), bool(x.size(0) % frame.local("k").integer() == 0)
        frame.forward(x.attr("dtype"))
        return lambda x, k, flag, dtype: None

    decorated, x = guardjit.specialize(compiler)(lambda x, k=2, *, flag=True: None), np.ones(1000)

    def peak_of(function):
        repeats = itertools.repeat(None, 100)
        tracemalloc.start()
        for _ in repeats:
            function(x), function(x, 4), function(flag=False, x=x)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_of(decorated)
    count = sys.getrefcount(x)
    assert peak_of(decorated) <= peak_of(decorated.__wrapped__)
    assert sys.getrefcount(x) == count and guardjit.cache_info(decorated).compiles == 1


@pytest.mark.parametrize(
    ("x", "key", "hits"),
    [
        (np.zeros((5, 4)), Exception(), 1),
        (np.ones((2, 3), np.dtype("f8").newbyteorder("=")), Exception(), 1),
        (np.ones((2, 3), "f4"), Exception(), 0),
        (np.ones((2, 3), order="F"), Exception(), 0),
        (np.ones((2, 6))[:, ::2], Exception(), 0),
        (np.ones(6), Exception(), 0),
        (np.frombuffer(bytes(49), offset=1).reshape(2, 3), Exception(), 0),
        (np.ones((2, 3)).view(np.recarray), Exception(), 0),
        (None, Exception(), 0),
        (np.ones((2, 3)), ValueError(), 0),
    ],
)
def test_a_lone_entry_that_checks_only_its_arguments(x, key, hits):
    def compiler(frame):
        if frame.local("key").guard_type() is Exception and frame.local("x").peek() is first:
            frame.local("x").guard_array()
            return lambda x, key: "first"
        return lambda x, key: "second"

    first, function = np.ones((2, 3)), guardjit.specialize(compiler)(lambda x, key: None)
    assert function(first, Exception()) == "first"
    assert function(x, key) == ("first" if hits else "second")
    assert guardjit.cache_info(function).hits == hits
