"""The reads and guards that only the built-in compiler has."""

import collections
import functools
import types
import weakref

import numpy as np
import pytest

import guardjit
from guardjit.compiler.capture_frame import CannotHold, CaptureFrame


def pair(x, y=None):
    pass


def guarded(x, y=None):
    frame = CaptureFrame.of(pair, x, y)
    return frame, frame.local("x"), frame.local("y")


class Trap:
    """Fails the test if any of its code runs."""

    __slots__ = ("__dict__", "slot")
    inherited = 1

    def __getattribute__(self, name):
        pytest.fail(f"{name} was read through user code")

    __eq__ = __hash__ = __repr__ = __len__ = __getattribute__

    @functools.cached_property
    def cached(self):
        pytest.fail("a descriptor ran")


def test_own_and_type_attributes_run_no_user_code():
    trap = Trap()
    trap.own, trap.slot = 2, 3
    frame, x, _ = guarded(trap)
    assert x.guard_type() is Trap
    assert [x.own_attr(name).guard_value() for name in ("own", "slot")] == [2, 3]
    assert not any(x.own_attr(name).guard_exists() for name in ("inherited", "cached", "other"))
    assert x.type().type_attr("inherited").guard_value() == 1
    assert x.type().type_attr("cached").guard_type() is functools.cached_property
    assert frame.passes(trap, None)
    for name, value in [("own", 9), ("slot", 9), ("inherited", 1), ("cached", 0), ("other", 0)]:
        other = Trap()
        other.own, other.slot = 2, 3
        setattr(other, name, value)
        assert not frame.passes(other, None)
    del trap.slot
    assert not frame.passes(trap, None)


def test_stored_items_ignore_overrides():
    table = collections.defaultdict(int, a=1)
    frame, x, y = guarded(table, collections.namedtuple("P", "u v")(4, 5))
    assert not x.stored_item("b").guard_exists() and list(table) == ["a"]
    assert (y.stored_item(-1).guard_value(), int(y.stored_length())) == (5, 2)
    assert frame.passes({}, [0, 5])
    assert not frame.passes({"b": 0}, [0, 5]) and not frame.passes({}, [5])


def test_keys_are_guarded_in_order():
    frame, x, _ = guarded({"a": 1, 2: 2, Trap: 3})
    assert x.guard_keys() == ("a", 2, Trap)
    assert frame.passes({"a": 0, 2: 0, Trap: 0}, None)
    for keys in [(2, "a", Trap), ("a", 2.0, Trap), ("a", 2), ("a", 2, Trap, 0), ("a", 2, int)]:
        assert not frame.passes(dict.fromkeys(keys), None)


def test_the_parts_of_functions_and_methods():
    def make(k):
        def helper(a=1, *, b=2):
            return k

        return helper

    frame, x, _ = guarded(types.MethodType(make(5), "self"))
    function = x.method_function()
    assert x.method_self().guard_value() == "self"
    assert function.code().guard_identity() is make(0).__code__
    assert function.defaults().guard_value() == (1,)
    assert function.kwdefaults().stored_item("b").guard_value() == 2
    assert function.closure_cell(0).contents().guard_value() == 5
    assert function.globals().peek() is globals()
    assert function.global_("len").guard_identity() is len
    assert not function.global_("nowhere").guard_exists()
    assert frame.passes(types.MethodType(make(5), "self"), None)
    emptied = make(5)
    del emptied.__closure__[0].cell_contents
    for other in (make(6), emptied, pair, len):
        assert not frame.passes(types.MethodType(other, "self"), None)
    assert not frame.passes(make(5), None)


def test_only_compile_wrappers_are_looked_into():
    specialized = guardjit.specialize(lambda frame: None)(pair)
    frame, x, y = guarded(guardjit.compile(pair), specialized)
    assert x.compiled_function().peek() is pair and y.compiled_function() is None
    assert frame.passes(guardjit.compile(pair), 0) and not frame.passes(specialized, 0)


@pytest.mark.parametrize("count", [2, 3, 600])
def test_distinct_objects(count):
    objects = [[] for _ in range(count)]
    frame, x, _ = guarded(objects)
    assert not frame.guard_distinct([x.item(0), x.item(-count)])
    assert frame.guard_distinct(x.item(i) for i in range(count))
    assert frame.passes(objects[::-1], None)
    assert not frame.passes([*objects[:-1], objects[0]], None)
    assert not frame.passes([*objects[:-1], objects[-2]], None)


def test_same_object():
    frame, x, y = guarded(pair, pair)
    assert frame.guard_same(x, y) and frame.passes(len, len) and not frame.passes(len, abs)


def test_strides_the_writeable_flag_and_integer_width():
    frame, x, y = guarded(np.ones((3, 4)), 2**63 - 1)
    assert x.guard_writeable() and x.stride(0) == x.size(1) * 8 and y.guard_fits_int64()
    assert frame.passes(np.ones((2, 9)), -(2**63))
    assert not frame.passes(np.ones((2, 9))[:, :4], 0)
    assert not frame.passes(np.frombuffer(bytes(96)).reshape(3, 4), 0)
    assert not frame.passes(np.ones((2, 9)), 2**63)
    frame, x, _ = guarded(2**63)
    assert not x.guard_fits_int64() and frame.passes(-(2**99), 0) and not frame.passes(5, 0)


@pytest.mark.parametrize("value", [[], {}, types.CellType(), np.frompyfunc(pair, 1, 1)])
def test_a_user_object_is_never_held_strongly(value):
    try:
        weakref.ref(value)
    except TypeError:
        with pytest.raises(CannotHold):
            guarded(value)[1].guard_identity()
    else:
        assert guarded(value)[0]._manager.hold(value)[1]


@pytest.mark.parametrize("value", [np.add, np.sum, np.dtype("f4"), len, np.ndarray.sum, None])
def test_library_objects_can_be_guarded_by_identity(value):
    frame, x, _ = guarded(value)
    assert x.guard_identity() is value and frame.passes(value, 0) and not frame.passes(abs, 0)


def test_rollback_forgets_guards_and_forwards():
    frame, x, y = guarded([1], 2)
    y.guard_value(), y.guard_value()
    mark = frame.mark()
    assert [frame.forward(source) for source in (x.item(0), y, x.item(0))] == [2, 1, 2]
    x.guard_length()
    assert mark.guards == 1 and not frame.passes([], 2)
    frame.rollback(mark)
    assert frame.passes([], 2) and not frame.passes([], 3)
    assert frame.forward(x.item(-1)) == 2
    frame.clear()
    assert frame.passes([], 3)
