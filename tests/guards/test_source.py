"""The public Frame and Source: what each guard tells apart, and what misuse says."""

import collections
import enum
import struct
import sys
import types

import numpy as np
import pytest

import guardjit

LIMIT = 10


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


Point = collections.namedtuple("Point", "x y")


def numbered(read):
    """A function of one argument that returns the number of the compile which serves it."""
    compiles = []

    def compiler(frame):
        read(frame.local("x"))
        number = len(compiles)
        compiles.append(number)
        return lambda x: number

    return guardjit.specialize(compiler, max_entries=500)(lambda x: None)


def assert_told_apart(read, make_values):
    """Each value gets an entry of its own, which an equal copy then hits."""
    function, first = numbered(read), make_values()
    assert [function(value) for value in first] == list(range(len(first)))
    assert [function(value) for value in make_values()] == list(range(len(first)))


def compile_once(compiler, *arguments):
    return guardjit.specialize(compiler)(lambda x: None)(*arguments)


def test_values_match_by_exact_type_and_bits():
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8000000000001))[0]

    def values():
        numbers = [1, True, -1, -2, int("1000"), int("9" * 30), -int("9" * 30), 1.0, 0.0, -0.0]
        numbers += [float("nan"), other_nan, complex(0, 0), complex(0, -0.0), 1 << 20000]
        texts = ["".join("ab"), b"ab", b"", "", "\ud800", None, Ellipsis]
        tuples = [(), (1, 2), (1.0, 2), (1, (2, 0.0)), (1, (2, -0.0)), Point(1, 2), Point(1, 2.0)]
        tuples += [(*range(40), last) for last in (0, 1)] + [(Point, 1), (Level.LOW,)]
        ranges = [range(0), range(1, 1), slice(1, 2), slice(1.0, 2), slice(None)]
        sets = [frozenset([1, 2]), frozenset([1.0, 2]), frozenset([Point]), frozenset([Level.LOW])]
        kinds = [int, np.float32, Point, *Colour, *Level]
        scalars = [kind(1) for kind in (np.int8, np.int64, np.longlong, np.float16, np.longdouble)]
        scalars += [np.float64(0.0), np.float64(-0.0), np.complex128(1j), np.complex128(2j)]
        scalars += [np.True_, np.str_("ab"), np.datetime64(1, "s"), np.datetime64(1, "ms")]
        dtypes = [np.dtype(code) for code in ("f8", ">f8", "l", "q", "U3", "U4", "M8[s]", "M8[D]")]
        dtypes += [np.dtype("f8", metadata={"unit": unit}) for unit in "ms"]
        dtypes += [np.dtype([(name, "f4")]) for name in "ab"]
        return numbers + texts + tuples + ranges + sets + kinds + scalars + dtypes

    assert_told_apart(guardjit.Source.guard_value, values)


@pytest.mark.parametrize("value", [[1], {}, set(), np.ones(2), (1, [2]), bytearray(), len])
def test_a_mutable_value_is_refused_with_advice(value):
    with pytest.raises(TypeError, match=r"immutable.*guard_identity.*guard_key"):
        numbered(guardjit.Source.guard_value)(value)


def test_arrays_differ_by_type_dtype_rank_layout_and_alignment():
    def arrays():
        square = np.ones((4, 4))
        return [
            square,
            square.T,
            square[::2],
            square[0],
            square[0, 0, ...],
            *(square.astype(dtype) for dtype in ("f4", ">f8", "l", "q", "M8[s]", "M8[D]", "O")),
            square.astype(np.dtype("f8", metadata={"unit": "m"})),
            np.frombuffer(bytes(33), offset=1),
            np.ma.array(square),
            square.view(np.recarray),
        ]

    assert_told_apart(guardjit.Source.guard_array, arrays)


def test_arrays_do_not_differ_by_size_or_by_a_copy_of_their_dtype():
    function = numbered(guardjit.Source.guard_array)
    copied = np.ones(9, np.dtype("f8", copy=True))
    assert [function(x) for x in (np.ones(3), np.ones(0), copied)] == [0, 0, 0]
    with pytest.raises(TypeError, match="NumPy array.*list"):
        function([1.0])


def test_types_are_exact():
    child = type("Child", (int,), {})
    assert_told_apart(guardjit.Source.guard_type, lambda: [1, True, child(1), None, child, ""])


def test_identity_of_objects_with_and_without_weak_references():
    objects = [[], [], {}, object(), types.SimpleNamespace(), np.sin, len, None, set(), *Level]
    assert_told_apart(guardjit.Source.guard_identity, lambda: objects)


def test_identity_of_a_method_is_that_of_its_function_and_instance():
    owners = [collections.UserList(), collections.UserList()]
    assert_told_apart(lambda x: x.attr("append").guard_identity(), lambda: owners)


def test_lengths():
    function = numbered(guardjit.Source.guard_length)
    assert [function(x) for x in ([], [1], "a", np.ones((2, 5)), {1: 2}, ())] == [0, 1, 1, 2, 1, 0]


def test_a_key_is_computed_once_for_each_lookup_however_many_entries_there_are():
    calls = []

    def key(value):
        calls.append(value)
        return value % 50

    function = numbered(lambda x: x.guard_key(key))
    assert [function(n) for n in range(50)] == list(range(50))
    calls.clear()
    assert (function(77), function(77.0), calls) == (27, 27, [77, 77.0])


def test_keys_need_not_be_hashable_but_must_compare():
    assert_told_apart(lambda x: x.guard_key(lambda v: v), lambda: [1, [1], 2, [2], {}, "a"])
    with pytest.raises(TypeError, match="cannot compare"):
        numbered(lambda x: x.guard_key(np.ones))(3)
    with pytest.raises(KeyError, match="5"):
        numbered(lambda x: x.guard_key({}.__getitem__))(5)


def test_attributes_follow_changes_to_the_class_and_the_dict():
    class Holder(types.SimpleNamespace):
        pass

    function = guardjit.specialize(
        lambda frame: (lambda seen: lambda x: seen)(frame.local("x").attr("a").guard_value())
    )(lambda x: None)
    holder = Holder(a=1)
    for change in [
        lambda: None,
        lambda: setattr(holder, "a", 2),
        lambda: setattr(Holder, "a", property(lambda self: 3)),
        lambda: delattr(Holder, "a"),
        lambda: (vars(holder).clear(), setattr(Holder, "a", 4)),
        lambda: (delattr(Holder, "a"), setattr(Holder, "__getattr__", lambda self, name: 5)),
    ]:
        change()
        assert [function(holder) for _ in range(3)] == [holder.a] * 3


def test_items_by_index_key_and_source():
    def compiler(frame):
        x = frame.local("x")
        seen = x.item(-1).item("k").item(x.item(0)).item((0, Colour.RED)).guard_value()
        return lambda x: seen

    function = guardjit.specialize(compiler)(lambda x: None)
    inner = [{(0, Colour.RED): 5}, collections.UserDict({(0, Colour.RED): 6})]
    assert [function((n, {"k": inner})) for n in (0, 1, 0)] == [5, 6, 5]
    assert guardjit.cache_info(function).compiles == 2


def test_globals_shadow_builtins(monkeypatch):
    def compiler(frame):
        seen = frame.global_("LIMIT").guard_value(), frame.global_("abs").guard_identity()
        return lambda x: seen

    function = guardjit.specialize(compiler)(lambda x: None)
    assert function(0) == (10, abs)
    monkeypatch.setitem(globals(), "LIMIT", 11)
    monkeypatch.setitem(globals(), "abs", len)
    assert function(0) == (11, len)


def test_a_compiler_that_survives_an_absence_is_guarded_on_it():
    def compiler(frame):
        try:
            seen = frame.local("x").attr("tag").guard_value()
        except AttributeError:
            seen = "none"
        return lambda x: seen

    function = guardjit.specialize(compiler)(lambda x: None)
    tagged = types.SimpleNamespace(tag=3)
    assert [function(x) for x in (1, tagged, "a", tagged)] == ["none", 3, "none", 3]
    assert guardjit.cache_info(function).compiles == 2


def test_an_error_in_a_guard_is_a_miss_but_an_interrupt_is_not():
    class Moody:
        errors = []

        @property
        def tag(self):
            if self.errors:
                raise self.errors.pop()
            return 1

    function = numbered(lambda x: x.attr("tag").guard_value())
    function(Moody())
    Moody.errors.append(ValueError())
    assert (function(Moody()), guardjit.cache_info(function).misses) == (0, 2)
    Moody.errors.append(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        function(Moody())


def test_peek_guards_nothing():
    function = numbered(lambda x: x.attr("real").peek())
    assert [function(1), function("no such attribute")] == [0, 0]


def test_forwarded_values_are_current_and_in_order():
    scale = 1

    def compiler(frame):
        sources = [frame.cell("scale"), frame.local("x").item(0), frame.cell("scale")]
        assert [frame.forward(source) for source in sources] == [1, 2, 3]
        return lambda x, *forwarded: forwarded

    function = guardjit.specialize(compiler)(lambda x: scale)
    for scale in range(3):
        assert function([-scale]) == (scale, -scale, scale)
    assert guardjit.cache_info(function).compiles == 1


def test_very_long_paths_and_programs():
    def read(x):
        for _ in range(5000):
            x = x.item(0)
        x.guard_length()

    ring = []
    ring.append(ring)
    function = numbered(read)
    before = sys.getrefcount(ring)
    assert [function(ring), function(ring)] == [0, 0]
    assert sys.getrefcount(ring) == before


@pytest.mark.parametrize(
    ("misuse", "error", "advice"),
    [
        (lambda frame: frame.local("y"), NameError, "no parameter 'y'.*has x"),
        (lambda frame: frame.global_("x"), NameError, r"use frame.local\('x'\)"),
        (lambda frame: frame.cell("LIMIT"), NameError, "no free variable 'LIMIT'"),
        (lambda frame: frame.local("x").attr("y").guard_type(), AttributeError, "x.y"),
        (lambda frame: frame.local("x").attr(1), TypeError, "must be a str"),
        (lambda frame: frame.local("x").item(3).peek(), IndexError, r"x\[3\]"),
        (lambda frame: frame.local("x").size(0), TypeError, "no shape"),
        (lambda frame: frame.local("x").integer(), TypeError, "use guard_length"),
        (lambda frame: frame.local("x").guard_key(3), TypeError, "takes a function"),
        (lambda frame: bool(frame.local("x")), TypeError, "guard_value"),
        (lambda frame: frame.forward(3), TypeError, "expected a Source"),
        (lambda frame: 42, TypeError, "returned 42: return a callable, or None"),
    ],
)
def test_misuse_says_what_to_do(misuse, error, advice):
    with pytest.raises(error, match=advice):
        compile_once(misuse, [1])


def test_nothing_works_after_its_compile():
    kept = []
    compile_once(lambda f: kept.extend([f, f.local("x"), f.local("x").integer() > 0]), 1)
    frame, source, comparison = kept
    for late in [
        lambda: frame.local("x"),
        source.peek,
        source.guard_value,
        lambda: source.attr("real"),
        lambda: bool(comparison),
        lambda: compile_once(lambda other: other.forward(source), 1),
    ]:
        with pytest.raises(RuntimeError, match="only during the compile"):
            late()
