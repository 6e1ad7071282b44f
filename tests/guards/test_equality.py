"""`guard_equal`, keys over several sources, forwarded integers, and how values are shown."""

import dataclasses
import gc

import numpy as np
import pytest

import guardjit


def answering(read):
    def compiler(frame):
        found = read(frame)
        return lambda x, y, *forwarded: forwarded or found

    return guardjit.specialize(compiler, max_entries=500)(lambda x, y=None: None)


@dataclasses.dataclass(unsafe_hash=True)
class Tile:
    width: int


def test_equal_values_of_one_type_share_an_entry():
    class Derived(Tile):
        def __eq__(self, other):
            return self.width == other.width

        __hash__ = Tile.__hash__

    function, tile = answering(lambda frame: frame.local("x").guard_equal().width), Tile(1)
    assert [function(x) for x in (tile, Tile(1), Derived(1), Tile(2))] == [1, 1, 1, 2]
    tile.width = 3
    assert [function(tile), function(Tile(1))] == [3, 1]
    assert guardjit.cache_info(function).compiles == 4
    assert guardjit.cache_entries(function)[0].guards[1] == "x == Tile(width=1)"


def test_equal_values_are_found_by_hash():
    class Counted(int):
        comparisons = 0
        __hash__ = int.__hash__

        def __eq__(self, other):
            Counted.comparisons += 1
            return int(self) == int(other)

    function = answering(lambda frame: int(frame.local("x").guard_equal()))
    assert [function(Counted(n)) for n in range(50)] == list(range(50))
    Counted.comparisons = 0
    assert (function(Counted(37)), Counted.comparisons) == (37, 1)


def test_an_object_that_equals_only_itself_is_not_kept_alive():
    class Model:
        pass

    function = answering(lambda frame: frame.local("x").guard_equal() and None)
    function(Model())
    gc.collect()
    assert guardjit.cache_info(function).invalidations == 1


def test_a_key_over_sources_and_integers_or_over_nothing():
    def read(frame):
        x, y = frame.local("x"), frame.local("y")
        overlap = frame.guard_key(np.shares_memory, x, y)
        return overlap, frame.guard_key(max, x.size(0), y.size(0)), frame.guard_key(mode.copy)

    function, x, mode = answering(read), np.ones(9), ["train"]
    assert function(x, x[1:]) == function(x[2:], x) == (True, 9, ["train"])
    assert function(x, x.copy()) == (False, 9, ["train"])
    mode[0] = "test"
    assert function(x, x.copy()) == (False, 9, ["test"])
    assert guardjit.cache_info(function).compiles == 3
    with pytest.raises(KeyError, match="5"):
        answering(lambda frame: frame.guard_key({}.__getitem__, frame.local("x")))(5)
    with pytest.raises(TypeError, match="expected a Source"):
        answering(lambda frame: frame.guard_key(abs, 3))(5)


def test_symbolic_integers_are_forwarded_without_being_fixed():
    function = answering(lambda frame: frame.forward(frame.local("x").integer() << 2 | 1))
    numbers = [1, 1000, -7, 2**62, 2**70, 2**62, 5]
    assert [function(n) for n in numbers] == [(n << 2 | 1,) for n in numbers]
    assert guardjit.cache_info(function).compiles == 3


def test_the_function_is_a_source():
    function = answering(lambda frame: frame.function.attr("__defaults__").guard_value())
    assert function(1) == (None,)
    function.__defaults__ = (4,)
    assert function(1) == (4,)


@pytest.mark.parametrize(
    ("guard", "value", "advice"),
    [
        ("guard_value", Tile(1), "use guard_equal"),
        ("guard_value", np.ones(2), "use guard_array"),
        ("guard_equal", [1], "use guard_length"),
        ("guard_array", np.float32(1), "use guard_value"),
        ("guard_writeable", b"", "use guard_value"),
        ("address", object(), "use guard_identity"),
        ("strides", np.ones(2), r"stride\(axis\)"),
    ],
)
def test_an_error_names_the_guard_that_works(guard, value, advice):
    with pytest.raises(TypeError, match=advice):
        answering(lambda frame: getattr(frame.local("x"), guard)())(value)


def test_calls_during_a_repr_still_reach_their_entries():
    inner = answering(lambda frame: "compiled")

    class Calling:
        def __repr__(self):
            return inner(1)

    function, calling = answering(lambda frame: frame.local("x").guard_identity() and 0), Calling()
    assert guardjit.prepare(function, calling).guards == ("x is compiled",)


def test_objects_are_shown_by_a_safe_repr():
    class Broken:
        def __repr__(self):
            raise ValueError

    class Lines:
        def __repr__(self):
            return "Lines(\n    1)"

    class Calling:
        def __repr__(self):  # This call misses too, and its entry is made with no second `repr`.
            return f"Calling({function(self)})"

    function = answering(lambda frame: frame.local("x").guard_identity() and None)
    objects = [Tile(2), Broken(), Lines(), list(range(10**5)), np.ones(1)]
    for each in objects:
        function(each)
    shown = [entry.guards[0].removeprefix("x is ") for entry in guardjit.cache_entries(function)]
    assert shown[:3] == ["Tile(width=2)", f"<Broken at {id(objects[1]):#x}>", "Lines( 1)"]
    assert len(shown[3]) <= 80 and shown[4].startswith("<ndarray(float64, 1-D")
    assert "another Tile(width=2)" in str(guardjit.why(function, Tile(2)))
    function(calling := Calling())
    assert guardjit.cache_entries(function)[5].guards == (f"x is <Calling at {id(calling):#x}>",)


@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: (1, (x,)), lambda x: [x], lambda x: {"dtype": x}]
)
@pytest.mark.parametrize(
    ("first", "second", "compiles"),
    [
        (None, np.dtype(float), 2),
        (np.dtype("i4"), "int32", 2),
        (0.1, np.float32(0.1), 2),
        (1, 1.0, 1),
        (frozenset([1]), {1}, 1),
    ],
)
def test_parts_of_different_types_match_as_in_a_dict(wrap, first, second, compiles):
    function = answering(lambda frame: repr(frame.local("x").guard_key(wrap)))
    assert wrap(first) == wrap(second)
    for _ in range(2):
        assert function(first) == repr(wrap(first))
        assert function(second) == repr(wrap(second if compiles == 2 else first))
    assert guardjit.cache_info(function).compiles == compiles


@pytest.mark.parametrize(
    ("guard", "nested"),
    [
        (lambda x: x.guard_array().dtype, False),
        (lambda x: x.guard_array().dtype, True),
        (lambda x: x.attr("dtype").guard_value(), True),
        (lambda x: x.attr("dtype").guard_equal(), False),
        (lambda x: x.guard_key(lambda array: (array.dtype,))[0], False),
    ],
)
def test_fields_that_are_renamed_in_place(guard, nested):
    inner = np.dtype([("a", ">f8"), ("b", "i1")], align=True, metadata={"unit": object()})
    array = np.zeros(2, [("pairs", inner, (2,))] if nested else inner)
    renamed = array.dtype["pairs"].base if nested else array.dtype
    function = answering(lambda frame: str(guard(frame.local("x"))))
    for names in [("a", "b"), ("b", "a")]:
        renamed.names = names
        assert [function(array), function(array)] == [str(array.dtype)] * 2
    assert guardjit.cache_info(function).compiles == 2
