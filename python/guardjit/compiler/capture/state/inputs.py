"""Turns guarded inputs into graph values and constants, guarding only what is asked for."""

import types
from collections.abc import Hashable, Iterable
from typing import Any, cast

import numpy as np

from guardjit import _cache
from guardjit.compiler import lowering, reasons
from guardjit.compiler.capture.state.hints import Hints, Restart
from guardjit.compiler.capture.state.interface import Feedback
from guardjit.compiler.capture.state.oracle import Oracle
from guardjit.compiler.capture.state.permanence import is_inert, is_permanent
from guardjit.compiler.capture.state.symbols import (
    MISSING,
    Constant,
    GuardedInput,
    Missing,
    Symbol,
    Unknown,
)
from guardjit.compiler.capture_frame import CaptureFrame, CaptureSource
from guardjit.compiler.ir import ops
from guardjit.compiler.ir.building.builder import Builder
from guardjit.compiler.ir.graph import Value
from guardjit.compiler.ir.types import INT, is_array_class, is_supported, scalar_type
from guardjit.compiler.options import Options
from guardjit.compiler.reasons import Decline
from guardjit.guards import values

TINY = 16  # The first compile fixes sizes up to this, which gives straight-line code.
_MOST_VALUES = 8
_LONGEST_SPECIALISED = 256  # A longer string is data, and not worth a compile of its own.

_BY_VALUE = frozenset(
    [bool, str, bytes, range, types.NoneType, types.EllipsisType, types.NotImplementedType]
)
_DESCRIPTORS = (types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType)
_DISPATCHER = type(np.sum)
_LIBRARIES = frozenset(
    ["builtins", "math", "cmath", "_operator", "_functools", "itertools", "_heapq", "_bisect"]
)


def _is_library_function(found: Any) -> bool:
    kind = type(found)
    if type(kind) is not type:
        return False
    if kind in _DESCRIPTORS:
        return values.is_permanent(found)
    if kind is types.BuiltinFunctionType:
        owner = found.__self__
        if type(owner) is type:
            return values.is_permanent(found)
        if found.__module__ in _LIBRARIES:
            return True
    elif kind not in (np.ufunc, _DISPATCHER, types.FunctionType):
        return False
    return lowering.knows(found)


def _has_laden_dtype(found: Any) -> bool:
    return values.carries_objects(found.dtype if is_array_class(type(found)) else found)


def _guard_field_names(dtype: CaptureSource) -> None:
    """Unlike all else about a dtype, they can be assigned to."""
    if dtype.peek().names is not None:
        for name in dtype.attr("names").guard_value():
            if dtype.peek()[name].base.names is not None:
                _guard_field_names(dtype.item(name).attr("base"))


class Sizes:
    """Decides which sizes and other integers a compile fixes."""

    def __init__(self, feedback: Feedback, hints: Hints, start: int, options: Options) -> None:
        self._feedback, self._hints, self._start = feedback, hints, start
        self._dynamic = options.dynamic
        self.fullgraph = options.fullgraph
        self._insists = options.fullgraph or options.dynamic is False

    def may_specialise(self, key: Hashable, value: Hashable) -> bool:
        """Whether to guard on one more value of something, or to break as it keeps changing."""
        return self.is_steady(key, value, _MOST_VALUES) or self._insists

    def may_specialise_string(self, source: CaptureSource) -> bool:
        found = source.peek()
        if len(found) > _LONGEST_SPECIALISED:
            return self._insists
        return self.may_specialise(str(source), hash(found))

    def is_steady(self, key: Hashable, value: Hashable, most: int) -> bool:
        """Whether this is among the first `most` values that compiles have met for something."""
        seen = self._feedback.specialised.setdefault((self._start, key), set())
        if len(seen) < most:
            seen.add(value)
        return value in seen

    def keeps_length(self, source: CaptureSource, length: int, most: int) -> bool:
        """Whether to guard on one more length of a container, or to read it at run time."""
        return self._dynamic is False or self.is_steady(("length", str(source)), length, most)

    def fixes(self, source: CaptureSource, axis: int, size: int) -> bool:
        # Broadcasting, layout and emptiness are all simpler for sizes known to be at least two.
        if size < 2 or self._dynamic is not None:
            return size < 2 or not self._dynamic
        # A size that has changed at one entry point is not fixed at any other.
        feedback, key = self._feedback, (str(source), axis)
        resizes = feedback.resizes.get(self._start, 0)
        if resizes > 1:
            return False
        before = feedback.sizes.setdefault(key, size if size <= TINY else None)
        if before not in (size, None):
            feedback.sizes[key] = None
            if not self._hints.resized:
                self._hints.resized = True
                feedback.resizes[self._start] = resizes + 1
                if resizes:
                    raise Restart
        return before == size

    def free(self, source: CaptureSource, axis: int) -> None:
        """Leave a size open from the next attempt on."""
        self._feedback.sizes[str(source), axis] = None


class Inputs:
    """The guarded inputs of one attempt."""

    def __init__(self, guards: CaptureFrame, hints: Hints, sizes: Sizes) -> None:
        self.guards = guards
        self.oracle = Oracle(sizes.may_specialise)
        self.builder = Builder(self.oracle)
        self.builder.hold = lambda question: guards.root(_cache).guard_key(question)
        self.builder.explain = lambda why: guards.record_once("call", str(why), why.reason.hint)
        self.oracle.examples = self.builder.examples
        self.sizes, self._guarded = sizes, hints.inputs
        self._types: dict[GuardedInput, type] = {}
        self._resolved: dict[GuardedInput, Symbol] = {}
        self._boxed: dict[GuardedInput, Value] = {}
        self.largest_array = 0

    def guarded(self, source: CaptureSource) -> GuardedInput:
        found = self._guarded.get(source)
        if found is None:
            found = self._guarded[source] = GuardedInput(source)
        return found

    def find(self, source: CaptureSource) -> GuardedInput | Missing:
        """What a source gives, or MISSING, under a guard that it is there or is not."""
        return self.guarded(source) if source.guard_exists() else MISSING

    def type_of(self, item: GuardedInput) -> type:
        kind = self._types.get(item)
        if kind is None:
            kind = item.source.guard_type()
            kind = self._types[item] = kind if is_inert(kind) else Unknown
        return kind

    def boxed(self, item: GuardedInput) -> Symbol:
        """The object itself, as an exit passes it on."""
        resolved = self._resolved.get(item, item)
        if resolved is None or type(resolved) is bool or callable(resolved):
            return resolved
        return self.forward(item)

    def forward(self, item: GuardedInput) -> Value:
        value = self._boxed.get(item)
        if value is None:
            position = self.guards.forward(item.source)
            value = self._boxed[item] = self.builder.input(position, item.source.peek())
            self.oracle.sources[value] = item.source
        return value

    def origin(self, value: Value) -> GuardedInput | None:
        """The guarded input that an unboxed value is, if it is one."""
        source = self.oracle.sources.get(value.args[0]) if value.op is ops.UNBOX else None
        return None if source is None else self.guarded(source)

    def free_sizes(self, value: Symbol, axes: Iterable[int]) -> None:
        """If this is an input array, leave those of its sizes open from the next attempt on."""
        for item, resolved in self._resolved.items():
            for axis in axes if resolved is value else ():
                self.sizes.free(item.source, axis)

    def is_numeric(self, item: GuardedInput) -> bool:
        """Whether `resolve` would give a number or an array. This adds no guard."""
        found = item.source.peek()
        if is_array_class(type(found)):
            return is_supported(found.dtype) and not _has_laden_dtype(found)
        return scalar_type(found) is not None

    def resolve(self, item: GuardedInput) -> Symbol:
        """A value for a number or array, a constant if there is one, or else `item`."""
        resolved = self._resolved.get(item, MISSING)
        if resolved is MISSING:
            resolved = self._resolved[item] = self._read(item)
        return resolved

    def _read(self, item: GuardedInput) -> Symbol:
        source = item.source
        found = source.peek()
        kind = type(found)
        if (is_array_class(kind) or issubclass(kind, np.dtype)) and _has_laden_dtype(found):
            self.type_of(item)
            source.guard_key(_has_laden_dtype)  # A guard on the dtype would keep its objects alive.
            raise Decline(reasons.UNKNOWN_ARRAY, f"the dtype of {source} carries other objects")
        if is_array_class(kind):
            return self._array(item)
        if (kind is str or kind is bytes) and not self.sizes.may_specialise_string(source):
            self.type_of(item)
            return item
        if (type(kind) is type and kind in _BY_VALUE) or issubclass(kind, np.dtype):
            return cast(Constant, source.guard_value())
        if is_permanent(found) if issubclass(kind, type) else _is_library_function(found):
            return cast(Constant, source.guard_identity())
        self.type_of(item)
        if kind is slice:
            bounds = [self.guarded(source.attr(name)) for name in ("start", "stop", "step")]
            return slice(*bounds)
        if kind is int and not source.guard_fits_int64():
            raise Decline(reasons.OVERFLOW)
        number = scalar_type(found)
        if number is None:
            return item
        if number.dtype.kind in "mM":  # The class does not tell the unit.
            source.attr("dtype").guard_value()
        boxed = self.forward(item)
        with self.builder.at_entry():
            return self.builder.unbox(boxed, number)

    def _array(self, item: GuardedInput) -> Value:
        builder, source = self.builder, item.source
        example = source.guard_array()
        self._types[item] = type(example)
        self.largest_array = max(self.largest_array, example.size)
        if not self.is_numeric(item):
            raise Decline(reasons.UNKNOWN_ARRAY, f"{source} has dtype {example.dtype}")
        if example.dtype.names is not None:
            _guard_field_names(source.attr("dtype"))
        if type(example) is np.memmap:
            source.attr("_mmap").guard_type()
        fixed = [a for a, size in enumerate(example.shape) if self.sizes.fixes(source, a, size)]
        boxed = self.forward(item)
        with builder.at_entry():
            for axis in range(example.ndim):
                if axis not in fixed and source.size(axis) > 1:
                    builder.ints.assume(builder.scalar(ops.SIZE, (boxed,), INT, axis=axis), 2)
            return builder.arrays.adopt(boxed, example, fixed)

    def close(self) -> None:
        self.builder.close()
        self.oracle.sources.clear()
        self._types.clear()
