"""A path from a frame to a value, which guards can follow again on every later call."""

import enum
import functools
import operator
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, Self, TypeVar

import numpy as np

from guardjit import _cache
from guardjit.guards.advice import wrong_guard
from guardjit.guards.describe import (
    array_condition,
    describe,
    describe_array,
    show,
    type_name,
)
from guardjit.guards.keys import compares_by_identity, copy_key, is_hashable
from guardjit.guards.manager import ABSENT, GuardManager
from guardjit.guards.nodes import Node
from guardjit.guards.symbolic import SymInt
from guardjit.guards.tensors import TensorForm
from guardjit.guards.values import (
    NO_PATTERN,
    fingerprint,
    is_self_contained,
    is_value,
    pattern_of,
    private_dtype,
)

Key = TypeVar("Key")


class Source:
    """Where a compiler found a value. Each `guard_*` method records a guard and returns what it
    guarded. A source that cannot be read at a later call makes that call a miss.
    """

    __module__ = "guardjit"
    __slots__ = ("_manager", "_node")

    # Whether key functions raise only because of their argument. Any other error is an interrupt.
    _keys_are_pure = False

    def __init__(self, manager: GuardManager, node: Node) -> None:
        self._manager = manager
        self._node = node

    def __repr__(self) -> str:
        return f"<Source {self._node.text}>"

    def __str__(self) -> str:
        return self._node.text

    def attr(self, name: str) -> Self:
        """The source of an attribute of this one."""
        return self._named("Attribute", name, f"{self}.{name}")

    def item(self, key: object) -> Self:
        """The source of an item of this one. The key may be a Source too."""
        return self._indexed("Item", key)

    def peek(self) -> Any:
        """The value in this call, with no guard."""
        value = self._manager.value(self._node)
        if value is ABSENT:
            raise self._absence()
        return value

    def guard_type(self) -> type[Any]:
        """Guard the exact type, which is held weakly."""
        kind = type(self._read())
        constant, weak = self._manager.hold(kind)
        op = "TypeIsReferent" if weak else "TypeIs"
        self._check(op, constant, f"type({self})", "is", type_name(kind))
        return kind

    def guard_value(self) -> Any:
        """Guard an immutable value by its exact type and its bits."""
        value = self._read()
        if not is_value(value):
            raise wrong_guard("guard_value", "only immutable values", str(self), value)
        self._guard_value(value)
        return value

    def guard_identity(self) -> Any:
        """Guard that this is the very same object. The entry goes when the object dies."""
        value = self._read()
        if issubclass(type(value), enum.Enum):
            self._guard_value(value)
        elif type(value) is MethodType and self._node.op == "Attribute":
            # Each read makes a new one, which would never be seen again.
            self._child("MethodFunction", f"{self}.__func__").guard_identity()
            self._child("MethodSelf", f"{self}.__self__").guard_identity()
        else:
            constant, weak = self._manager.hold(value)
            shown = self._manager.describe(value)
            self._check("IsReferent" if weak else "Is", constant, str(self), "is", shown)
        return value

    def guard_equal(self) -> Any:
        """Guard a hashable value by its exact type and `==`."""
        value = self._read()
        if not is_hashable(value):
            raise wrong_guard("guard_equal", "only hashable values", str(self), value)
        if compares_by_identity(value):
            return self.guard_identity()  # The same, and it does not keep the object alive.
        self.guard_type()
        return self._guard_key_value(value)

    def guard_length(self) -> int:
        """Guard `len()`."""
        value = self._read()
        return int(self._symbol("Length", f"len({self})", lambda: len(value)))

    def guard_array(self) -> Any:
        """Guard all but the sizes and strides of an ndarray, or of a tensor that supports DLPack.

        That is its exact type, dtype, rank and layout, with an array's alignment or a tensor's
        device.
        """
        array = self._read_array("guard_array")
        if type(array) is not np.ndarray:
            self.guard_type()
        if not issubclass(type(array), np.ndarray):
            self._guard_tensor(array)
            return array
        name, manager = str(self), self._manager
        dtype, form = np.asarray(array).dtype, _cache.array_form(array)
        check = manager.node("Array", name, (self._node,), private_dtype(dtype), form)
        if check not in manager.guards:
            manager.require(check, array_condition(name, array), name, describe_array(array))
        return array

    def guard_writeable(self) -> bool:
        """Guard whether an array or a tensor may be written."""
        array = self._read_array("guard_writeable")
        writeable = self._exported(_cache.is_writeable, array)
        subject = f"{self}.flags.writeable" if type(array) is np.ndarray else f"writeable({self})"
        check = self._manager.node("Writeable", subject, (self._node,), number=writeable)
        condition = subject if writeable else f"not {subject}"
        self._manager.require(check, condition, subject, str(writeable))
        return writeable

    def guard_key(self, fn: Callable[[Any], Key]) -> Key:
        """Guard that `fn(value)`, called at each lookup, stays equal to what it is now.

        A key that could change is copied, and so is the one that is returned.
        """
        if not callable(fn):
            raise TypeError(f"guard_key() takes a function of one value, not {describe(fn)}")
        value = self._read()
        return self._apply(fn)._guard_result(lambda: fn(value))

    def size(self, axis: int) -> SymInt:
        """`shape[axis]`, as a symbolic integer."""
        return self._extent("Size", "shape", axis)

    def stride(self, axis: int) -> SymInt:
        """The step between the elements along an axis, in bytes, as a symbolic integer."""
        return self._extent("Stride", "strides", axis)

    def address(self) -> SymInt:
        """The address of the first element of an array or a tensor, as a symbolic integer."""
        array = self._read_array("address")
        text = f"{self}.ctypes.data" if type(array) is np.ndarray else f"address({self})"
        read = functools.partial(_cache.read_integer, "Address", "", 0)
        return self._symbol("Address", text, lambda: self._exported(read, array))

    def integer(self) -> SymInt:
        """The value, which must be an integer, as a symbolic one."""
        value = self._read()
        if not hasattr(type(value), "__index__"):
            raise wrong_guard("integer", "an integer", str(self), value)
        return self._symbol("Integer", str(self), lambda: operator.index(value))

    def _child(self, op: str, text: str, constant: Any = None, number: int = 0) -> Self:
        node = self._manager.node(op, text, (self._node,), constant, number, constant)
        return type(self)(self._manager, node)

    def _named(self, op: str, name: str, text: str) -> Self:
        if not isinstance(name, str):
            raise TypeError(f"a name must be a str, not {describe(name)}")
        return self._child(op, text, sys.intern(str.__str__(name)))

    def _indexed(self, op: str, key: object) -> Self:
        manager = self._manager
        if is_self_contained(key):
            text = f"{self}[{describe(key)}]"
            node = manager.node(op, text, (self._node,), key, key=fingerprint(key))
        else:
            index = (
                node_of(key, manager) if isinstance(key, Source | SymInt) else self._key_node(key)
            )
            node = manager.node(f"{op}At", f"{self}[{index.text}]", (self._node, index))
        return type(self)(manager, node)

    def _key_node(self, key: object) -> Node:
        # A key need only be equal to one in the container, so nothing else may keep it alive.
        if self._manager.may_hold and not issubclass(type(key), type):
            return self._manager.node("Constant", show(key), constant=key, key=id(key))
        return self._manager.root(key)

    def _apply(self, fn: Callable[[Any], object], text: str = "") -> Self:
        text = text or f"{getattr(fn, '__name__', 'key')}({self})"
        node = self._manager.node("Apply", text, (self._node,), fn, self._keys_are_pure, id(fn))
        return type(self)(self._manager, node)

    def _symbol(self, op: str, text: str, compute: Callable[[], int]) -> SymInt:
        return SymInt(self._manager, self._manager.node(op, text, (self._node,)), compute)

    def _extent(self, op: str, name: str, axis: int) -> SymInt:
        axis, value = operator.index(axis), self._read()

        is_tensor = _cache.is_tensor(value) and type(value) is not np.ndarray

        def compute() -> int:
            if is_tensor and (extent := self._tensor_extent(op, name, axis)) is not None:
                return extent
            extents = getattr(value, name, None)
            if extents is None:
                raise TypeError(f"{self} is {type_name(type(value))}, which has no {name}")
            if not -len(extents) <= axis < len(extents):
                raise IndexError(f"{self} has {len(extents)} axes, so there is no axis {axis}")
            return operator.index(extents[axis])

        # A tensor's own strides count elements.
        text = f"byte_strides({self})" if is_tensor and op == "Stride" else f"{self}.{name}"
        node = self._manager.node(op, f"{text}[{axis}]", (self._node,), name, axis)
        return SymInt(self._manager, node, compute)

    def _tensor_extent(self, op: str, name: str, axis: int) -> int | None:
        """None for the size of a tensor that cannot be exported, which may still have a shape."""
        tensor = self._read()
        try:
            rank = self._exported(TensorForm.of, tensor).rank
        except TypeError:
            if op == "Size":
                return None
            raise
        if not -rank <= axis < rank:
            raise IndexError(f"{self} has {rank} axes, so there is no axis {axis}")
        if (extent := _cache.read_integer(op, name, axis, tensor)) is None:
            raise TypeError(f"the elements of {self} are not whole bytes: use guard_key(fn)")
        return extent

    def _read_array(self, method: str) -> Any:
        array = self._read()
        if not issubclass(type(array), np.ndarray) and not _cache.is_tensor(array):
            takes = "a NumPy array, or a tensor with DLPack's C exchange table"
            raise wrong_guard(method, takes, str(self), array)
        return array

    def _exported(self, read: Callable[[Any], Key | None], array: object) -> Key:
        """What `read` finds in an array or a tensor, whose library may refuse to export it."""
        problem = f"DLPack cannot describe {self}: use guard_key(fn), or attr() for its parts"
        try:
            found = read(array)
        except Exception as error:
            raise TypeError(problem) from error
        if found is None:
            raise TypeError(problem)
        return found

    def _guard_tensor(self, tensor: object) -> None:
        form, name = self._exported(TensorForm.of, tensor), str(self)
        check = self._manager.node("Tensor", name, (self._node,), form.packed())
        expected = f"{type_name(type(tensor))}({form})"
        self._manager.require(check, f"dlpack({name}) == {str(form)!r}", name, expected)
        if form.has_ambiguous_dtype() and is_hashable(getattr(tensor, "dtype", [])):
            self.attr("dtype").guard_equal()

    def _guard_result(self, call_again: Callable[[], Key]) -> Key:
        """Guard the key that this source, a call, gives."""
        key: Key = self._manager.value(self._node)
        if key is ABSENT:
            key = call_again()  # For its own exception.
        return self._guard_key_value(key)

    def _guard_key_value(self, key: Key) -> Key:
        own: Key
        expected, own = _cache.call_deferring_interrupts(copy_key, key, str(self))
        self._check("Equal", expected, str(self), "==", show(key))
        return own

    def _read(self) -> Any:
        """The value, for a guard. A compiler that survives its absence depends on that absence."""
        value = self._manager.value(self._node)
        if value is ABSENT:
            self._manager.require_absent(self._node)
            raise self._absence()
        return value

    def _absence(self) -> Exception:
        read = self._manager.first_absent(self._node)
        if read.op.endswith("Attribute"):
            return AttributeError(f"{read.text} does not exist")
        if read.op in ("Global", "Contents"):
            return NameError(f"name {read.text!r} is not defined")
        sequence = issubclass(type(self._manager.value(read.operands[0])), list | tuple)
        return (IndexError if sequence else KeyError)(f"{read.text} does not exist")

    def _check(self, op: str, constant: object, subject: str, verb: str, expected: str) -> None:
        check = self._manager.node(op, subject, (self._node,), constant)
        self._manager.require(check, f"{subject} {verb} {expected}", subject, expected)

    def _guard_value(self, value: Any) -> None:
        kind, name = type(value), str(self)
        if (pattern := pattern_of(value)) is not NO_PATTERN:
            unique = value is None or kind is bool or issubclass(kind, type | enum.Enum)
            self._check("Value", pattern, name, "is" if unique else "==", describe(value))
            return
        self.guard_type()
        if issubclass(kind, enum.Enum):  # Those made of ints take no weak reference.
            self._named("OwnAttribute", "_value_", f"{self}.value").guard_value()
        elif kind is range or kind is slice:
            for part in ("start", "stop", "step"):
                self.attr(part).guard_value()
        elif issubclass(kind, tuple):
            length = self._symbol("StoredLength", f"len({self})", lambda: tuple.__len__(value))
            for index in range(length):
                self._indexed("StoredItem", index).guard_value()
        else:
            bits = self._apply(fingerprint, name)
            bits._check("Equal", fingerprint(value), name, "==", describe(value))


def node_of(source: Source | SymInt, manager: GuardManager) -> Node:
    """The node of a source or an integer that is given to the compile of `manager`."""
    if not isinstance(source, Source | SymInt):
        raise TypeError(
            "expected a Source, such as frame.global_(name), or a symbolic integer, "
            f"not {describe(source)}; a constant can be closed over instead"
        )
    source._manager.check_open()
    if source._manager is not manager:
        raise ValueError(f"{source!r} belongs to another compile")
    return source._boxed() if isinstance(source, SymInt) else source._node
